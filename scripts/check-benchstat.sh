#!/usr/bin/env bash
# Checks that the real benchstat reads inferpair's benchfmt, with every run as one sample.
# Usage: scripts/check-benchstat.sh [DIR]
# DIR is the --out of a finished run or demo. Without it, the demo is run.
set -euo pipefail

benchstat=golang.org/x/perf/cmd/benchstat@v0.0.0-20260908200009-22c9c6c9d4da
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
  echo "check-benchstat: $*" >&2
  exit 1
}

inferpair=${INFERPAIR_BIN:-$work/inferpair}
[[ -n ${INFERPAIR_BIN:-} ]] || go build -C "$root" -o "$inferpair" ./cmd/inferpair
GOBIN=$work go install "$benchstat"

# Any verdict will do: 1 is a fail and 3 is inconclusive.
judged() { "$inferpair" "$@" || [[ $? == [13] ]]; }

captures=${1:-$work/demo}
[[ $# -gt 0 ]] || judged demo --out "$captures" >/dev/null
judged compare "$captures/stock" "$captures/patched" --format benchfmt >"$work/runs.txt"

"$work/benchstat" -col side "$work/runs.txt" >"$work/table.txt" 2>"$work/complaints.txt"
cat "$work/table.txt"
# benchstat reports a line that it cannot read on stderr, and still exits 0.
[[ ! -s $work/complaints.txt ]] || fail "benchstat complained: $(cat "$work/complaints.txt")"
for unit in tokens/s e2e-sec ttft-sec tpot-sec; do
  grep -q "$unit.*$unit.*vs base" "$work/table.txt" || fail "benchstat did not compare the sides in $unit"
done

# Every run must count as one sample of its level.
levels=$(grep -o '^Benchmark[^ ]*' "$work/runs.txt" | sort -u | wc -l)
runs=$(($(grep -c '^Benchmark' "$work/runs.txt") / levels / 2))
rows=$("$work/benchstat" -col side -filter '.unit:"tokens/s"' "$work/runs.txt" | grep -c "^Serve/.* n=$runs)" || true)
((rows == levels)) || fail "want $levels levels of $runs runs a side, benchstat shows $rows"
echo "check-benchstat: benchstat compared $levels levels of $runs runs a side"
