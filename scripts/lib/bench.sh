# shellcheck shell=bash
# The models and servers of the benches on real kernels. Source common.sh, models.sh and kernels.sh first, and set
# $dir and $first_port before calling these.
# shellcheck disable=SC2034,SC2154 # the variables are shared with the caller
: "${kernels_bin:?source kernels.sh first}"

# choose_model KEY sets the model's name, type, port and the tokens of an answer. Granite gets fewer, being slower.
choose_model() {
	case $1 in
	s8) model=smollm2 type=q8_0 port=$first_port tokens=64 ;;
	s4) model=smollm2 type=q4_0 port=$((first_port + 1)) tokens=64 ;;
	s16) model=smollm2 type=f16 port=$((first_port + 2)) tokens=64 ;;
	g8) model=granite type=q8_0 port=$((first_port + 3)) tokens=32 ;;
	g4) model=granite type=q4_0 port=$((first_port + 4)) tokens=32 ;;
	*) die "unknown model '$1'; choose from s8, s4, s16, g8 and g4" ;;
	esac
	folder=$dir/$1
}

# llama PROGRAM CHANGE FLAGS ARGUMENT... prints the command line of a program of the build, with a change or "".
llama() {
	local program=$1 change=$2 flags=$3 words=()
	shift 3
	[[ $flags == - ]] || read -ra words <<<"$flags"
	[[ $flags == - && -n $change ]] && change=KERNEL_CHANGE=$change || change=''
	# Huge pages make a model of this size a tenth faster.
	shell_words env ${change:+"$change"} GLIBC_TUNABLES=glibc.malloc.hugetlb=1 "$kernels_bin/$program" \
		--model "$(gguf_path "$model" "$type")" --load-mode none --threads 1 --flash-attn on "$@" "${words[@]}"
}

server() {
	llama llama-server "$1" "$2" --alias model --host 127.0.0.1 --port "$port" \
		--parallel 4 --ctx-size 2048 --cache-ram 0
}

copy_capture() {
	rm -rf "$2.part" && mkdir -p "${2%/*}" && cp -r "$1" "$2.part" && mv "$2.part" "$2"
}
