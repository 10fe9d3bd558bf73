#!/usr/bin/env bash
# Compare two real llama.cpp servers on the CPU. Installs llama.cpp from conda-forge and converts
# SmolLM2-135M-Instruct on first use, under $INFERPAIR_CACHE (default ~/.cache/inferpair).
#
# usage: scripts/llamacpp.sh [PAIR] [OPTION...] [FLAG OF inferpair run...]
#
#   PAIR                       stock                 patched
#   flash-attention (default)  flash attention off   on
#   self                       build 9222            the same again
#   builds                     build 6999            build 9222
#   kv-q8_0, kv-q4_0           F16 KV cache          quantised KV cache
#   weights-q8_0, weights-q4_0 F16 weights           quantised weights
#
#   --tiny          use a 5 MB model with random weights: fast, but its text is nonsense
#   --server FILE   use this llama-server in place of build 9222
#   --gguf FILE     use this model
#   --weights TYPE  f32, f16, q8_0 or q4_0 (default f32, or f16 as stock of a weights pair)
#   --threads N     threads of each server (default: all cores but one)
#   --port N        loopback port for set-up and --commands (default 18080)
#   --out DIR       where captures and reports go (default: a new folder under $INFERPAIR_CACHE/runs)
#   --commands      set up, print the two server commands and stop
#
# Unless told otherwise it passes --max-tokens 32. The exit code is that of inferpair run.
set -euo pipefail
lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=scripts/lib/common.sh
. "$lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$lib/models.sh"
# shellcheck source=scripts/lib/llamacpp.sh
. "$lib/llamacpp.sh"
# shellcheck source=scripts/lib/job.sh
. "$lib/job.sh"

own_option() {
	case $1 in
	--tiny) llamacpp_model=tiny taken=1 ;;
	--server) need_value "$@" && llamacpp_server=$2 taken=2 ;;
	--gguf) need_value "$@" && llamacpp_gguf=$2 taken=2 ;;
	--weights) need_value "$@" && llamacpp_weights=$2 taken=2 ;;
	--threads) need_value "$@" && llamacpp_threads=$2 taken=2 ;;
	esac
}

pair=flash-attention
if [[ ${1:--} != -* ]]; then pair=$1 && shift; fi
[[ $pair != weights-* ]] || llamacpp_weights=f16
llamacpp_alias=$(basename "${llamacpp_gguf:-$llamacpp_model}")
parse_options own_option "$@"
variants=$(llamacpp_pair "$pair")
read -r stock patched <<<"$variants"

require_free_port "$port"
for variant in "$stock" "$patched"; do
	llamacpp_setup "$variant"
	llamacpp_check_text "$variant" "$port"
done
label_pair "$pair" "$llamacpp_weights" "${llamacpp_server:+own-build}"
run_job "llamacpp-$pair" "$(llamacpp_command "$stock" '{port}')" "$(llamacpp_command "$patched" '{port}')"
