#!/usr/bin/env bash
# Compare two real Ollama servers on the CPU, with SmolLM2-135M-Instruct. Installs Ollama from conda-forge on
# first use, under $INFERPAIR_CACHE (default ~/.cache/inferpair); an Ollama that you already run is left alone.
#
# usage: scripts/ollama.sh [PAIR] [OPTION...] [FLAG OF inferpair run...]
#
#   PAIR                       stock                 patched
#   flash-attention (default)  flash attention off   on
#   self                       Ollama                the same again
#   kv-q4_0                    F16 KV cache          Q4_0 KV cache
#   weights-q4_0               F32 weights           Q4_0 weights
#
#   --server F   build Ollama 0.40.4 in place of conda-forge's 0.24.0, and have it run the llama-server F
#   --port N     loopback port for set-up and --commands (default 18080)
#   --out DIR    where captures and reports go (default: a new folder under $INFERPAIR_CACHE/runs)
#   --commands   set up, print the two server commands and stop
#
# Unless told otherwise it passes --max-tokens 32. The exit code is that of inferpair run.
set -euo pipefail
lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=scripts/lib/common.sh
. "$lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$lib/models.sh"
# shellcheck source=scripts/lib/ollama.sh
. "$lib/ollama.sh"
# shellcheck source=scripts/lib/job.sh
. "$lib/job.sh"

own_option() {
	if [[ $1 == --server ]]; then need_value "$@" && ollama_wrap "$2" && taken=2; fi
}

pair=flash-attention
if [[ ${1:--} != -* ]]; then pair=$1 && shift; fi
parse_options own_option "$@"
variants=$(ollama_pair "$pair")
read -r stock patched <<<"$variants"

require_free_port "$port"
ollama_setup "$stock" "$port"
ollama_setup "$patched" "$port"
label_pair "$pair" f32
run_job "ollama-$pair" "$(ollama_command "$stock" '{port}')" "$(ollama_command "$patched" '{port}')"
