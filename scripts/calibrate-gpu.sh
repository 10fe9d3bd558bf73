#!/usr/bin/env bash
# Run the bench of scripts/calibrate-kernels.sh on an NVIDIA GPU, on a machine that has no network.
#
# usage: scripts/calibrate-gpu.sh STEP KIT [DIR] [OPTION...]
#
#   pack KIT       with a network and Go: put inferpair, llama.cpp's source and SmolLM2 in KIT, in files of up to 56 MiB
#   build KIT      on the GPU's machine: build llama.cpp, which needs only KIT/tools.tar.xz, nvcc, cmake and a C++ compiler
#   run KIT DIR    capture pairs into DIR for --minutes 6, and go on from there when called again. It needs all of KIT,
#                  and a python3 with numpy, pyyaml and tqdm. Further options are those of calibrate-kernels.sh
#
# With --cpu, build and run use no GPU. Score DIR on any machine with scripts/calibrate-kernels.sh DIR --score.
set -euo pipefail
lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=scripts/lib/common.sh
. "$lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$lib/models.sh"
# shellcheck source=scripts/lib/kernels.sh
. "$lib/kernels.sh"

[[ ${1:-} =~ ^(pack|build|run)$ && ${2:--} != -* ]] || { usage && exit 2; }
step=$1 kit=$2 tools=$cache_dir/gpu-tools
shift 2

pack() {
	local staged=$cache_dir/gpu-kit
	rm -rf "$staged" && mkdir -p "$kit" "$staged/llama.cpp"
	CGO_ENABLED=0 GOOS=linux go build -C "$repo_root" -ldflags='-s -w' -o "$staged/inferpair" ./cmd/inferpair
	unpack_kernel_package "$staged/llama.cpp"
	tar -c -C "$staged" --exclude ./llama.cpp/docs --exclude './llama.cpp/models/*.gguf*' . | xz -3 >"$kit/tools.tar.xz"
	fetch_trained_model
	tar -c -C "$cache_dir" "${trained_model_dir##*/}" | gzip -1 | split -d -b 56M - "$kit/model.tar.gz."
	rm -rf "$staged"
}

build() {
	local backend=cuda
	[[ ${1:-} != --cpu ]] || backend=cpu
	mkdir -p "$tools"
	tar -xJf "$kit/tools.tar.xz" -C "$tools"
	# Unlike make, Ninja compiles the rest of llama.cpp while the slowest kernels are still being built.
	! command -v ninja >/dev/null || export CMAKE_GENERATOR=Ninja
	build_kernels "$tools/llama.cpp" "$backend"
}

# run takes one pair at a time. Servers that share a card take turns on it, and a change that reads a tensor in every
# layer then waits for its turn at each.
run() {
	local dir=$1
	shift
	[[ -x $kernels_bin/llama-server ]] || die "llama.cpp is not built; run the step build first"
	[[ -d $trained_model_dir ]] || cat "$kit"/model.tar.gz.* | tar -xz -C "$cache_dir"
	export INFERPAIR_BIN=$tools/inferpair GGUF_PYTHON=python3 PYTHONPATH=$tools/llama.cpp/gguf-py
	exec "$lib/../calibrate-kernels.sh" "$dir" --source "$tools/llama.cpp" --models c8,c16,c4 --minutes 6 --no-score "$@"
}

[[ $step != run || ${1:--} != -* ]] || die "run needs a folder for the captures; run without arguments for help"
"$step" "$@"
