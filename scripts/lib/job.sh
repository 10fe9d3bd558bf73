# shellcheck shell=bash
# The options and the final step that the comparison scripts share. Source common.sh first.
: "${cache_dir:?source common.sh first}"

port=18080
out=''
commands_only=false
run_flags=()

# parse_options HANDLER ARGUMENT... reads the shared options. HANDLER gets each other word with the next one, and
# sets $taken to how many of them it used; what it leaves goes to inferpair run.
parse_options() {
	local handler=$1 taken
	shift
	while (($#)); do
		taken=1
		case $1 in
		-h | --help) usage && exit ;;
		--out=* | --port=* | --server=* | --gguf=* | --weights=* | --threads=* | --vllm=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
		--out) need_value "$@" && out=$2 taken=2 ;;
		--port) need_value "$@" && port=$2 taken=2 ;;
		--commands) commands_only=true ;;
		*)
			taken=0
			"$handler" "$@"
			if ((taken == 0)); then run_flags+=("$1") && taken=1; fi
			;;
		esac
		shift "$taken"
	done
}

# default_flag FLAG VALUE gives inferpair run a flag unless the user has.
default_flag() {
	local word
	for word in ${run_flags[@]+"${run_flags[@]}"}; do
		[[ ${word%%=*} == "$1" ]] && return
	done
	run_flags+=("$1" "$2")
}

# label_sides STOCK PATCHED names the sides in reports.
label_sides() {
	default_flag --stock-label "$1"
	default_flag --patched-label "$2"
}

# label_pair PAIR STOCK_WEIGHTS [NEWER_BUILD] names the sides by what differs.
label_pair() {
	case $1 in
	flash-attention) label_sides flash-off flash-on ;;
	builds) label_sides build-6999 "${3:-build-9222}" ;;
	kv-*) label_sides kv-f16 "$1" ;;
	weights-*) label_sides "$2" "${1#weights-}" ;;
	esac
}

# run_job NAME STOCK_COMMAND PATCHED_COMMAND replaces the script with inferpair run. The commands have {port}.
run_job() {
	local inferpair
	if $commands_only; then
		printf '%s\n' "${2//\{port\}/$port}" "${3//\{port\}/$port}"
		exit
	fi
	# Sized for a CPU; inferpair's own defaults suit a GPU.
	default_flag --max-tokens 32
	[[ $2 != "$3" ]] || run_flags+=(--self-check)
	build_inferpair
	exec "$inferpair" run --stock-cmd "$2" --patched-cmd "$3" \
		--out "${out:-$cache_dir/runs/$1-$(date +%Y%m%d-%H%M%S)}" ${run_flags[@]+"${run_flags[@]}"}
}
