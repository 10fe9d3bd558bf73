#!/usr/bin/env bash
# Run faults that only the default suite's extra phases show on real llama.cpp, and print each verdict, as
# docs/calibration.md has them. All parts take about an hour of one core. DIR keeps what is finished.
#
# usage: scripts/calibrate-mixed.sh DIR PART...
#
#   mixed      SmolLM2 with 12 slots
#   images     SmolVLM
#   adapters   SmolLM2 with two generated LoRA adapters
#
# Each part begins with a harmless change, whose stock capture is the baseline for its faults. Every flag has its default,
# but for --speed=false.
set -euo pipefail
lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=scripts/lib/common.sh
. "$lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$lib/models.sh"
# shellcheck source=scripts/lib/kernels.sh
. "$lib/kernels.sh"

[[ ${1:--} != -* && $# -gt 1 ]] || { usage && exit 2; }
command -v jq >/dev/null || die "reading the reports needs jq on PATH"
mkdir -p -- "$1"
dir=$(cd -- "$1" && pwd)
shift

gguf() { make_gguf "$@" && gguf_path "$@"; }

# server CHANGE FLAG... prints the command of the part's server, with a change of scripts/kernels or "".
server() {
	shell_words env ${1:+"KERNEL_CHANGE=$1"} "$kernels_bin/llama-server" --device none --fit off --threads 1 --flash-attn on \
		--host 127.0.0.1 --cache-ram 0 "${flags[@]}" "${@:2}" | sed 's/$/ --port {port}/'
}

# take NAME FLAG... is a run. Its exit code is a verdict, so only an error counts.
take() {
	rm -rf "${dir:?}/$1"
	"$inferpair" run --out "$dir/$1" --speed=false "${@:2}" >"$dir/$1.log" 2>&1 || [[ $? == [13] ]]
}

# judge NAME CHANGE FLAG... takes a patched server against the part's stock.
judge() {
	local name=$part-$1 stock=(--stock-cmd "$(server '')")
	[[ -z $baseline ]] || stock=(--baseline "$baseline")
	once "$dir/$name.done" take "$name" "${stock[@]}" --patched-cmd "$(server "${@:2}")"
	baseline=${baseline:-$dir/$name/stock}
	jq -r --arg name "$name" '"| \($name) | \(.verdict.status) | \([.verdict.checks[] | select(.status != "pass") |
		select(.advisory | not) | "\(.gate) \(.level // "")"] | unique | join(", ")) | \([.findings[].kind] | join(", ")) |"' "$dir/$name/report.json"
}

change() { judge "$1" "$1"; }

build_inferpair
build_kernels
echo '| Patch | Verdict | Checks that object | Findings |'
echo '|---|---|---|---|'
for part; do
	baseline=''
	case $part in
	mixed)
		flags=(--model "$(gguf smollm2 q8_0)" --parallel 12 --ctx-size 24576)
		for name in norm-backwards large-batch-deep large-batch-long long-cached-prefix; do change "$name"; done
		judge no-slot-reuse '' --slot-prompt-similarity 0
		;;
	images)
		flags=(--model "$(gguf smolvlm q8_0)" --mmproj "$(gguf projector q8_0)" --parallel 4 --ctx-size 4096)
		for name in vision-bf16 vision-last-tile; do change "$name"; done
		;;
	adapters)
		flags=(--model "$(gguf smollm2 q8_0)" --lora "$(gguf adapter1 f16),$(gguf adapter2 f16)" --parallel 4 --ctx-size 4096)
		for name in products-bf16 adapter-scale; do change "$name"; done
		;;
	*) die "unknown part '$part'; run without arguments for help" ;;
	esac
done
