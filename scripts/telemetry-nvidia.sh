#!/usr/bin/env bash
# Check inferpair's NVIDIA telemetry on an otherwise idle GPU 0 with 12 GiB free. It changes no GPU setting.
#
# usage: scripts/telemetry-nvidia.sh [OUT_DIR [PORT]]
#
# The reference engine is captured twice. In its process group a PyTorch process holds 8 GiB and loads the
# GPU in bursts. During the second capture an unrelated process holds 2 GiB more. Energy must agree with
# NVML's own counter, VRAM with NVML's figures, and the comparison must warn of the other process.
# Needs a python3 with torch and nvidia-ml-py. The exit code is 1 if a figure is off.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

[[ ${1:-} != -* ]] || { usage && exit; }
python3 -c 'import torch, pynvml' || die "python3 needs the packages torch and nvidia-ml-py"
require_free_port "${2:-18096}"
build_inferpair
exec python3 "$repo_root/scripts/telemetry-nvidia.py" "$inferpair" "${1:-$(mktemp -d)}" "${2:-18096}"
