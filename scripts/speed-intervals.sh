#!/usr/bin/env bash
# Check that the speed verdict is right as often as it claims, and print the figures of docs/calibration.md.
#
# usage: scripts/speed-intervals.sh simulation                 the intervals and verdicts of each design, seeded
#        scripts/speed-intervals.sh DIR JOB COUNT [FLAG...]    so many runs on llama.cpp, with further flags of run
#
#   JOB  unchanged; slower, by about 12%; faster, by about 10%; slower-batch, whose steps take 40% longer in a full batch;
#        or baseline, which sets an unchanged server against stock's captures of DIR/unchanged
#
# DIR keeps what is finished. $MODEL is smollm2-q8_0 unless it names another, such as tiny-f32.
# $SLOTS is the servers' full batch, 4 by default.
set -euo pipefail
lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=scripts/lib/common.sh
. "$lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$lib/models.sh"
# shellcheck source=scripts/lib/kernels.sh
. "$lib/kernels.sh"

if [[ ${1:-} == simulation ]]; then
	echo '| Design | Intervals that hold the truth |'
	echo '|---|---|'
	go test -C "$repo_root" ./compare/internal/timing -count=1 -run 'Test.*IntervalCoverage' -v | grep -o '| .* |$'
	echo
	echo '| Design | Unchanged: fails | Is inconclusive | A loss of 30%: fails | Passes |'
	echo '|---|--:|--:|--:|--:|'
	go test -C "$repo_root" ./compare -count=1 -parallel 1 -run TestSpeedVerdictUnderEachDesign -v | grep -o '| .* |$'
	exit
fi
(($# >= 3)) || { usage && exit 2; }
command -v jq >/dev/null || die "counting verdicts needs jq on PATH"
dir=$1 job=$2 count=$3 model=${MODEL:-smollm2-q8_0} slots=${SLOTS:-4}
shift 3

# server [VARIABLE...] prints a command. The variables stretch the time of the kernels, which is most of a step's.
server() {
	shell_words env "$@" "$kernels_bin/llama-server" --model "$(gguf_path "${model%-*}" "${model#*-}")" --device none \
		--fit off --threads 1 --flash-attn on --host 127.0.0.1 --parallel "$slots" --ctx-size $((slots * 1024)) --cache-ram 0
}

# compare NUMBER FLAG... takes one run. Its exit code is a verdict, so only an error counts.
compare() {
	local number=$1 out=$dir/$job/$1 stock=() patched=() from=()
	shift
	case $job in
	unchanged | baseline) ;;
	slower) patched=(KERNEL_TIME_FACTOR=1.15) ;;
	faster) stock=(KERNEL_TIME_FACTOR=1.11) ;;
	slower-batch) patched=(KERNEL_TIME_FACTOR=1.4 "KERNEL_SLOW_BATCH=$slots") ;;
	*) die "there is no job '$job'; run without arguments for help" ;;
	esac
	from=(--stock-cmd "$(server "${stock[@]}") --port {port}" --seed "$number")
	[[ $job != baseline ]] || from=(--baseline "$dir/unchanged/$number/stock")
	rm -rf "$out"
	"$inferpair" run "${from[@]}" --patched-cmd "$(server "${patched[@]}") --port {port}" --self-check --out "$out" \
		--extra-phases=false "$@" >"$out.log" 2>&1 || [[ $? == [13] ]] || die "inferpair failed; see $out.log"
}

build_inferpair
build_kernels
make_gguf "${model%-*}" "${model#*-}"
mkdir -p "$dir/$job"
for ((number = 1; number <= count; number++)); do
	[[ -f $dir/$job/$number/report.json ]] || compare "$number" "$@"
done
jq --slurp --raw-output '
	def median: sort | .[length / 2 | floor] * 10 | round / 10;
	def counts: group_by(.) | map("\(length) \(.[0])") | join(", ");
	"verdicts: \(map(.verdict.status) | counts)",
	"speed, by level: \(map([.comparisons[].speed] | join("/")) | counts)",
	"median change: \([.[].comparisons[].throughput_gain_percent] | median)%",
	"median half-width: \([.[].comparisons[].throughput_gain_percent_ci95 | (.[1] - .[0]) / 2] | median)%"' \
	"$dir/$job"/*/report.json
