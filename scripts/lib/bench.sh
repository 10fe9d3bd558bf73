# shellcheck shell=bash
# The models and servers of the benches on real kernels. Source common.sh, models.sh and kernels.sh first, and set
# $dir and $first_port before calling these.
# shellcheck disable=SC2034,SC2154 # the variables are shared with the caller
: "${kernels_bin:?source kernels.sh first}"

# choose_model KEY sets the model's name, type, backend, port and the tokens of an answer. Granite gets fewer, being slower.
# It also sets what both sides have besides: the server's variables and flags, and the flags of the workload.
choose_model() {
	backend=cpu base_variables=() base_flags=() workload=()
	model=smollm2 type=q8_0 port=$first_port tokens=64
	case $1 in
	s8) ;;
	s4) type=q4_0 port=$((first_port + 1)) ;;
	s16) type=f16 port=$((first_port + 2)) ;;
	g8) model=granite port=$((first_port + 3)) tokens=32 ;;
	g4) model=granite type=q4_0 port=$((first_port + 4)) tokens=32 ;;
	c8) port=$((first_port + 5)) backend=${cuda_backend:-cuda} ;;
	c4) type=q4_0 port=$((first_port + 6)) backend=${cuda_backend:-cuda} ;;
	c16) type=f16 port=$((first_port + 7)) backend=${cuda_backend:-cuda} ;;
	chat) port=$((first_port + 8)) workload=(--api chat) ;;
	fp8) port=$((first_port + 9)) base_variables=(KERNEL_BASE=activations-fp8) ;;
	cache) port=$((first_port + 10)) base_flags=(--cache-type-k q8_0 --cache-type-v q8_0) ;;
	long) port=$((first_port + 11)) base_flags=(--flash-attn off) workload=(--prompt-tokens 210 --count 16) ;;
	*) die "unknown model '$1'; choose from s8, s4, s16, g8, g4, c8, c4, c16, chat, fp8, cache and long" ;;
	esac
	folder=$dir/$1
}

# llama PROGRAM CHANGE FLAGS ARGUMENT... prints the command line of a program of the build, with a change or "".
llama() {
	local program=$1 change=$2 flags=$3 variables=() words=() device=none type=$type
	shift 3
	case $flags in
	-) variables=(${change:+"KERNEL_CHANGE=$change"}) ;;
	weights*) type=${flags#* } && make_gguf "$model" "$type" ;;
	-*) read -ra words <<<"$flags" ;;
	*) read -ra variables <<<"$flags" ;;
	esac
	# With a device named, a server that finds no GPU stops instead of running on the CPU.
	[[ $backend == cpu ]] || device=CUDA0
	# Huge pages make a model of this size a tenth faster.
	shell_words env "${base_variables[@]}" "${variables[@]}" GLIBC_TUNABLES=glibc.malloc.hugetlb=1 "$kernels_bin/$program" \
		--model "$(gguf_path "$model" "$type")" --device "$device" --fit off --load-mode none --threads 1 --flash-attn on \
		"${base_flags[@]}" "$@" "${words[@]}"
}

server() {
	llama llama-server "$1" "$2" --alias model --host 127.0.0.1 --port "$port" \
		--parallel 4 --ctx-size 2048 --cache-ram 0
}

copy_capture() {
	rm -rf "$2.part" && mkdir -p "${2%/*}" && cp -r "$1" "$2.part" && mv "$2.part" "$2"
}
