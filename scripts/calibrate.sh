#!/bin/sh
# Scores the numerics verdict on the reference engine's zoo, and prints the tables of docs/calibration.md.
# Captures already in FOLDER are kept, so a second call only scores. Further arguments go to the score step.
set -eu

if [ $# -lt 2 ]; then
	echo "usage: scripts/calibrate.sh tune|report FOLDER [--economical] [--mistakes] [--patch NAME]" >&2
	exit 2
fi
seeds=$1
mkdir -p -- "$2"
work=$(cd -- "$2" && pwd)
shift 2
economical=false
[ "${1:-}" != --economical ] || { economical=true && shift; }

cd -- "$(dirname -- "$0")/.."
go build -o "$work/bin/" ./cmd/inferpair ./scripts/calibrate
"$work/bin/calibrate" --inferpair "$work/bin/inferpair" --set "$seeds" --work "$work" --economical=$economical capture
"$work/bin/calibrate" --inferpair "$work/bin/inferpair" --set "$seeds" --work "$work" score "$@"
