#!/usr/bin/env bash
# Check that the speed verdict is right as often as it claims, and print the figures of docs/calibration.md.
#
# usage: scripts/speed-intervals.sh simulation              the intervals and verdicts of each design, seeded
#        scripts/speed-intervals.sh self COUNT [FLAG...]     llama.cpp against itself, with further flags of run
#        scripts/speed-intervals.sh slowdown COUNT [FLAG...] the same, with one side paused for 30% of the time
#
# The real servers run the tiny model, and take turns on port $PORT (default 18080).
set -euo pipefail
lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=scripts/lib/common.sh
. "$lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$lib/models.sh"
# shellcheck source=scripts/lib/llamacpp.sh
. "$lib/llamacpp.sh"

port=${PORT:-18080}

set_up() {
	command -v jq >/dev/null || die "counting verdicts needs jq on PATH"
	llamacpp_model=tiny
	llamacpp_setup stock
	server=$(llamacpp_command stock "$port")
	build_inferpair
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
}

# compare_with COUNT PATCHED_COMMAND FLAG... prints each comparison's JSON report.
compare_with() {
	local count=$1 patched=$2 number
	shift 2
	for ((number = 1; number <= count; number++)); do
		say "comparison $number of $count"
		"$inferpair" run --stock "127.0.0.1:$port" --patched "127.0.0.1:$port" --stock-cmd "$server" \
			--patched-cmd "$patched" --prompt-tokens 12 --count 16 --max-tokens 48 --seed "$number" \
			--follow=false --rounding-probe=false --behaviour=false --out "$work/$number" --format json "$@" \
			2>"$work/log" || (($? != 2)) || die "$(tail -n 20 "$work/log")"
	done
}

# summarise counts the outcomes of the speed check alone.
summarise() {
	jq --slurp --raw-output '
		def median: sort | .[length / 2 | floor] | round;
		def speed: [.verdict.checks[] | select(.gate == "throughput" and (.advisory | not)).status]
			| if index("fail") then "fail" elif index("inconclusive") then "inconclusive" else "pass" end;
		(map(speed) | group_by(.) | map("\(length) \(.[0])") | join(", ")),
		"median change: \([.[].comparisons[].throughput_gain_percent] | median)%",
		"median half-width: \([.[].comparisons[].throughput_gain_percent_ci95 | (.[1] - .[0]) / 2] | median)%"'
}

case ${1:-} in
simulation)
	echo '| Design | Intervals that hold the truth |'
	echo '|---|---|'
	go test -C "$repo_root" ./compare/internal/timing -count=1 -run TestSpeedIntervalCoverage -v | grep -o '| .* |$'
	echo
	echo '| Design | Unchanged: fails | Is inconclusive | A loss of 30%: fails | Passes |'
	echo '|---|--:|--:|--:|--:|'
	go test -C "$repo_root" ./compare/internal/timing -count=1 -parallel 1 -run TestSpeedVerdictUnderEachDesign -v | grep -o '| .* |$'
	;;
self)
	set_up
	compare_with "${2:-40}" "$server" --self-check "${@:3}" | summarise
	;;
slowdown)
	set_up
	# The trap lets a paused server take the signal that ends it.
	paused="$server & pid=\$!; trap 'kill -CONT \$pid; exit' TERM"
	paused+="; while sleep 0.035; do kill -STOP \$pid; sleep 0.015; kill -CONT \$pid; done"
	compare_with "${2:-5}" "$paused" "${@:3}" | summarise
	;;
*) usage && exit 2 ;;
esac
