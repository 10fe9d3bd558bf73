#!/usr/bin/env bash
# Run the behaviour stage on real llama.cpp, and print its outcome for each pair, as docs/calibration.md counts them.
# All parts take about two hours of one core. DIR keeps what is finished, so a second call only judges again.
#
# usage: scripts/calibrate-behaviour.sh DIR PART... [OPTION...]
#
#   harmless      each harmless change of scripts/kernels/changes.tsv
#   settings      servers started with a setting that changes what users receive, and a harmless one under reasoning
#   sampler       a sampler whose temperature is off by a factor, or whose top-p or penalties are wrong, under several seeds
#
#   --models LIST   for harmless, only these of s8,s4,s16,g8,g4
#   --port N        the first of five loopback ports, one a model (default 18280)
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

[[ ${1:--} != -* && $# -gt 1 ]] || { usage && exit 2; }
mkdir -p -- "$1"
dir=$(cd -- "$1" && pwd) models=s8,s4,s16,g8,g4 first_port=18280 parts=()
shift
while (($#)); do
	case $1 in
	harmless | settings | sampler) parts+=("$1") ;;
	--models) need_value "$@" && models=$2 && shift ;;
	--port) need_value "$@" && first_port=$2 && shift ;;
	*) die "unknown part or option '$1'; run without arguments for help" ;;
	esac
	shift
done

# use_model KEY also sets the chat template. SmolLM2's own has no tools, and Qwen's has the same turns.
use_model() {
	choose_model "$1"
	make_gguf "$model" "$type"
	require_free_port "$port"
	template=''
	[[ $model != smollm2 ]] || use_template Qwen-Qwen2.5-7B-Instruct
}

use_template() { template=$(shell_words --chat-template-file "$kernels_dir/source/models/templates/$1.jinja"); }

# take_pair NAME COMMAND SEED has a workload that is only large enough to give the stage its margin. The first pair
# of a folder captures stock, and the others resume from a copy of that.
take_pair() {
	say "$folder: $1"
	[[ ! -d $folder/stock || -d $folder/$1/stock ]] || copy_capture "$folder/stock" "$folder/$1/stock" || return
	"$inferpair" run --stock "127.0.0.1:$port" --stock-cmd "$(server '' -) $template" \
		--patched "127.0.0.1:$port" --patched-cmd "$2 $template" --seed "$3" \
		--count 8 --max-tokens 8 --concurrency 4 --runs 1 --warmup 0 --extra-prompts 0 \
		--out "$folder/$1" --resume >"$folder/$1.log" 2>&1 || (($? != 2)) ||
		die "inferpair run failed; see $folder/$1.log"
	[[ -d $folder/stock ]] || copy_capture "$folder/$1/stock" "$folder/stock"
}

# judge_pair NAME COMMAND [SEED] prints a line for the pair. The exit code would also reflect the small workload.
judge_pair() {
	mkdir -p "$folder"
	once "$folder/$1.done" take_pair "$1" "$2" "${3:-1}"
	printf '%s\t%s\t%s\n' "${folder#"$dir"/}" "$1" \
		"$("$inferpair" compare "$folder/$1" --format markdown | sed -n 's|.*<b>Behaviour:</b> ||p')"
}

harmless() {
	local key name label flags wanted
	for key in ${models//,/ }; do
		use_model "$key"
		while IFS=$'\t' read -r -u 3 name label _ flags _ _ wanted; do
			[[ $label != harmless || ,$wanted, != *,$key,* ]] || judge_pair "$name" "$(server "$name" "$flags")"
		done 3< <(grep -v '^#' "$repo_root/scripts/kernels/changes.tsv")
	done
}

settings() {
	use_model s8
	judge_pair only-temperature "$(server '' '--samplers temperature')"
	judge_pair never-ends "$(server '' --ignore-eos)"
	judge_pair backend-sampling "$(server '' --backend-sampling)"
	# This model is near a tie between calling a tool and describing it, and calls it without flash attention.
	folder=$dir/tools template+=' --flash-attn off'
	judge_pair unparsed-tools "$(server '' --skip-chat-parsing)"
	folder=$dir/reasoning && use_template deepseek-ai-DeepSeek-R1-Distill-Qwen-32B
	judge_pair no-flash-attention "$(server '' '--flash-attn off')"
	judge_pair unparsed-reasoning "$(server '' '--reasoning-format none')"
}

sampler() {
	local seed fault
	use_model s8
	for seed in 2 3 4; do
		folder=$dir/seed-$seed
		for fault in TEMPERATURE_FACTOR=1.1 TOP_P_IGNORED_FROM=0.9 PENALTY_SIGN_LOST=1; do
			judge_pair "$fault" "env $fault $(server '' -)" "$seed"
		done
	done
}

build_inferpair
build_kernels ''
for part in "${parts[@]}"; do "$part"; done
