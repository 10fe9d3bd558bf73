#!/usr/bin/env bash
# Check that the speed verdict is right as often as it claims, and print the figures of docs/calibration.md.
#
# usage: scripts/speed-intervals.sh simulation       coverage of the intervals in seeded simulation
#        scripts/speed-intervals.sh self [COUNT]     llama.cpp against itself, 40 times by default
#        scripts/speed-intervals.sh slowdown [COUNT] llama.cpp against itself paused a fifth of the time, with --max-runs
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
		"$inferpair" run --stock "127.0.0.1:$port" --patched "127.0.0.1:$port" --stock-cmd "$server" --patched-cmd "$patched" \
			--prompt-tokens 12 --count 16 --max-tokens 24 --concurrency 1,4 --seed "$number" --out "$work/$number" --format json "$@" \
			2>"$work/log" || (($? != 2)) || die "$(tail -n 20 "$work/log")"
	done
}

case ${1:-} in
simulation)
	echo '| Design | Intervals that hold the truth |'
	echo '|---|---|'
	go test -C "$repo_root" ./compare -count=1 -run TestSpeedIntervalCoverage -v | grep -o '| .* |$'
	;;
self)
	set_up
	compare_with "${2:-40}" "$server" --self-check | jq --slurp --raw-output '
		[.[].comparisons[].throughput_gain_percent_ci95] as $intervals
		| (map(.verdict.status) | group_by(.) | map("\(length) \(.[0])") | join(", ")),
		"\($intervals | map(select(.[0] > 0 or .[1] < 0)) | length) of \($intervals | length) throughput intervals exclude 0",
		"median half-width: \($intervals | map((.[1] - .[0]) / 2) | sort | .[length / 2 | floor] | round)%"'
	;;
slowdown)
	set_up
	# The trap lets a paused server take the signal that ends it.
	paused="$server & pid=\$!; trap 'kill -CONT \$pid; exit' TERM; while sleep 0.04; do kill -STOP \$pid; sleep 0.009; kill -CONT \$pid; done"
	compare_with "${2:-5}" "$paused" --max-runs 32 | jq --raw-output '
		"\(.verdict.status) after \(.patched.schedule.runs) runs a side; numerics \(.verdict.numerics); throughput "
		+ ([.comparisons[].throughput_gain_percent | "\(round)%"] | join(" and "))'
	;;
*) usage && exit 2 ;;
esac
