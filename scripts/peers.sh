#!/usr/bin/env bash
# Install other load tools from their makers' packages, under $INFERPAIR_CACHE (default ~/.cache/inferpair),
# and print each one's name and program, separated by a tab.
#
# usage: scripts/peers.sh [guidellm] [aiperf] [vllm]     (default: all three)
#
# vllm is the build of scripts/vllm.sh; its load tool is `vllm bench serve`. To keep the tools off the network, run
# them with the tokenizer folder, which is printed last; give vllm VLLM_NO_USAGE_STATS=1, and aiperf
# --no-gpu-telemetry.
set -euo pipefail
lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=scripts/lib/common.sh
. "$lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$lib/models.sh"
# shellcheck source=scripts/lib/vllm.sh
. "$lib/vllm.sh"

guidellm_version=0.8.1
aiperf_version=0.13.0

(($#)) || set -- guidellm aiperf vllm
for peer; do
	case $peer in
	-h | --help) usage && exit ;;
	guidellm)
		prefix=$cache_dir/guidellm-$guidellm_version
		# guidellm needs PyTorch, and PyPI's comes with gigabytes of CUDA libraries.
		conda_env "$prefix" "python=$python_version" 'pytorch=2.13.0=cpu*'
		once "$prefix/.pip-done" pip_install "$prefix" "guidellm==$guidellm_version"
		;;
	aiperf)
		prefix=$cache_dir/aiperf-$aiperf_version
		python_env "$prefix" "aiperf==$aiperf_version"
		;;
	vllm)
		prefix=$vllm_prefix
		vllm_setup
		;;
	*) die "unknown tool '$peer'; choose guidellm, aiperf or vllm" ;;
	esac
	printf '%s\t%s\n' "$peer" "$prefix/bin/$peer"
done
fetch_trained_model
printf 'tokenizer\t%s\n' "$trained_model_dir"
