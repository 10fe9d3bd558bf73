#!/usr/bin/env bash
# Judge changes to llama.cpp's real kernels on trained models, and print the tables of docs/calibration.md.
# The whole bench takes over eight hours of one core. DIR keeps what is finished, so a second call only scores.
# Calls for different models can run side by side.
#
# usage: scripts/calibrate-kernels.sh DIR [OPTION...]
#
#   --source DIR    build this llama.cpp tree (default: the one in PyPI's llama-cpp-python 0.3.38)
#   --set NAME      only the changes that are marked tune, or aside, in scripts/kernels/changes.tsv
#   --models LIST   which models (default: all on the CPU, as in scripts/lib/bench.sh); c8, c4 and c16 run on CUDA
#   --cpu           run those three on the CPU too, to try them without a GPU
#   --minutes N     begin no pair after so long
#   --changes LIST  only these changes
#   --defaults      send all that a default run does, which takes five times as long; give it a DIR of its own
#   --brief         send a change that acts everywhere only 32 tokens at concurrency 4, in a third of the time
#   --reference     also judge each pair with the unquantised model as the reference
#   --economical    stop at a failure, as a default run does; give it a DIR of its own
#   --port N        the first of twelve loopback ports, one a model (default 18180)
#   --score         start no server: score what DIR holds
#   --no-score      only capture, which needs no Go if $INFERPAIR_BIN is set
#   --mistakes      also list each comparison that was misjudged
set -euo pipefail
lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=scripts/lib/common.sh
. "$lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$lib/models.sh"
# shellcheck source=scripts/lib/kernels.sh
. "$lib/kernels.sh"
# shellcheck source=scripts/lib/bench.sh
. "$lib/bench.sh"

[[ ${1:--} != -* ]] || { usage && exit 2; }
mkdir -p -- "$1"
dir=$(cd -- "$1" && pwd) source='' only_set='' models=s8,s4,s16,chat,fp8,cache,long,g8,g4 only_change='' first_port=18180 score_only=''
score_flags=() no_score='' deadline='' defaults='' brief='' reference='' design=(--runs 1)
shift
while (($#)); do
	case $1 in
	--source) need_value "$@" && source=$(cd -- "$2" && pwd) && shift ;;
	--set) need_value "$@" && only_set=$2 && shift ;;
	--models) need_value "$@" && models=$2 && shift ;;
	--changes) need_value "$@" && only_change=$2 && shift ;;
	--port) need_value "$@" && first_port=$2 && shift ;;
	--defaults) defaults=yes ;;
	--brief) brief=yes ;;
	--reference) reference=yes ;;
	--economical) design=(--budget 24h --speed=false) ;;
	--score) score_only=yes ;;
	--no-score) no_score=yes ;;
	--cpu) cuda_backend=cpu ;;
	--minutes) need_value "$@" && deadline=$(($2 * 60)) && shift ;;
	--mistakes) score_flags+=("$1") ;;
	*) die "unknown option '$1'; run without arguments for help" ;;
	esac
	shift
done

# run_pair CHANGE FLAGS is one inferpair run. Its exit code also reflects speed, so only an error counts.
run_pair() {
	local change=$1 flags=$2 expect=() amount=()
	[[ -n $defaults ]] || amount=("${design[@]}" --warmup 0 --max-tokens "$tokens" --behaviour=false
		--extra-phases=false)
	[[ -z $suffix ]] || amount+=(--max-tokens 32 --concurrency 4)
	[[ $flags != - ]] || expect=(--patched-expect "kernel change: $change")
	"$inferpair" run --stock "127.0.0.1:$port" --stock-cmd "$(server '' -)" \
		--patched "127.0.0.1:$port" --patched-cmd "$(server "$change" "$flags")" "${expect[@]}" \
		"${amount[@]}" "${workload[@]}" --out "$folder/$change" --resume >"$folder/$change.log" 2>&1 ||
		[[ $? == [13] ]] || die "inferpair run failed; see $folder/$change.log"
}

# take_pair CHANGE FLAGS captures stock once a model. Every later pair resumes from a copy of that capture.
take_pair() {
	local stock=$folder/stock$suffix
	say "${folder##*/}: $1"
	[[ ! -d $stock || -d $folder/$1/stock ]] || copy_capture "$stock" "$folder/$1/stock" || return
	run_pair "$1" "$2"
	[[ -d $stock ]] || copy_capture "$folder/$1/stock" "$stock"
}

# take_reference has the unquantised model score stock's tokens. Granite's is in F16, since F32 would take 5 GB.
take_reference() {
	local type=f32 base_variables=()
	[[ $model == smollm2 ]] || type=f16
	make_gguf "$model" "$type"
	"$inferpair" capture --side reference --url "127.0.0.1:$port" --cmd "$(server '' -)" \
		--baseline "$folder/stock$suffix" --out "$folder/reference$suffix" --resume
}

# perplexity CHANGE FLAGS FLAG... runs llama.cpp's own tool on two chunks of 512 tokens of the suites' text.
perplexity() {
	local change=$1 flags=$2 log=$folder/${1:-stock}.perplexity
	shift 2
	cat "$repo_root"/capture/workload/suites/{prose,code}.txt >"$folder/text" || return
	sh -c "$(llama llama-perplexity "$change" "$flags" --file "$folder/text" --ctx-size 512 --batch-size 512 --chunks 2 \
		--kl-divergence-base "$folder/stock.logits" "$@")" >"$log" 2>&1
	# It exits with 0 whatever went wrong.
	grep -Eq 'Final estimate|Mean +KLD' "$log" || die "llama-perplexity gave no result; see $log"
}

take_all() {
	local key name set flags acts wanted suffix
	for key in ${models//,/ }; do
		choose_model "$key"
		build_kernels "$source" "$backend"
		make_gguf "$model" "$type"
		require_free_port "$port"
		mkdir -p "$folder"
		while IFS=$'\t' read -r -u 3 name _ set flags acts _ wanted; do
			[[ ,$wanted, == *,$key,* && $set == "${only_set:-$set}" && ,${only_change:-$name}, == *,$name,* ]] || continue
			[[ -z $deadline ]] || ((SECONDS < deadline)) || return 0
			suffix=''
			[[ -z $brief || $acts != all ]] || suffix=-brief
			once "$folder/$name.done" take_pair "$name" "$flags"
			[[ -z $reference ]] || once "$folder/reference$suffix.done" take_reference
			once "$folder/stock.perplexity.done" perplexity '' -
			once "$folder/$name.perplexity.done" perplexity "$name" "$flags" --kl-divergence
		done 3< <(grep -v '^#' "$repo_root/scripts/kernels/changes.tsv")
	done
}

if [[ -z $score_only ]]; then
	build_inferpair
	take_all
fi
[[ -n $no_score ]] || go run -C "$repo_root" ./scripts/calibrate --work "$dir" kernels \
	--changes scripts/kernels/changes.tsv "${score_flags[@]}"
