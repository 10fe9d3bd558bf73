#!/usr/bin/env bash
# Compare vLLM in float32 (stock) with vLLM in bfloat16 (patched), on the CPU, with SmolLM2-135M-Instruct.
# The first use builds vLLM from its source release, under $INFERPAIR_CACHE (default ~/.cache/inferpair).
#
# usage: scripts/vllm.sh [OPTION...] [FLAG OF inferpair run...]
#
#   --vllm FILE   use this vllm program and build none
#   --threads N   threads of each server (default: all cores but one)
#   --replay      start the servers with trace replay, so that they can be forced; several times slower in this build
#   --port N      loopback port for set-up and --commands (default 18080)
#   --out DIR     where captures and reports go (default: a new folder under $INFERPAIR_CACHE/runs)
#   --commands    set up, print the two server commands and stop
#
# Unless told otherwise it passes --max-tokens 32. The exit code is that of inferpair run.
set -euo pipefail
lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=scripts/lib/common.sh
. "$lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$lib/models.sh"
# shellcheck source=scripts/lib/vllm.sh
. "$lib/vllm.sh"
# shellcheck source=scripts/lib/job.sh
. "$lib/job.sh"

own_option() {
	case $1 in
	--vllm) need_value "$@" && vllm_program=$2 taken=2 ;;
	--replay) vllm_replay=yes taken=1 ;;
	--threads) need_value "$@" && vllm_threads=$2 taken=2 ;;
	esac
}

parse_options own_option "$@"
require_free_port "$port"
if [[ -z $vllm_program ]]; then
	vllm_setup
elif ! command -v "$vllm_program" >/dev/null; then
	die "$vllm_program is not a program; give the path of vllm"
fi
fetch_trained_model
label_sides float32 bfloat16
run_job vllm "$(vllm_command float32 '{port}')" "$(vllm_command bfloat16 '{port}')"
