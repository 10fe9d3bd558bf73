#!/usr/bin/env bash
# Judge one commit of a server against a stored baseline, for git bisect run.
#
# usage: bisect.sh [--build COMMAND] BASELINE [FLAG OF inferpair capture...] [-- FLAG OF inferpair compare...]
#
#   --build COMMAND  builds the commit, by sh -c; a commit that does not build is skipped
#
# Exits 0 (good) on a pass, 1 (bad) on a fail and 125 (skip) when the commit could not be judged.
# Anything else, such as Ctrl-C, ends the bisection. $INFERPAIR_BIN names the program if it is not on PATH.
set -uo pipefail

readonly skip=125 abort=128
inferpair=${INFERPAIR_BIN:-inferpair}

# end CODE MESSAGE
end() {
	echo "bisect.sh: $2" >&2
	exit "$1"
}

trap 'end 130 interrupted' INT TERM HUP

build=
if [[ ${1:-} == --build && $# -ge 2 ]]; then
	build=$2
	shift 2
fi
if [[ ${1:--} == -* ]]; then
	# Not 0 even for --help: git would take that for a good commit.
	sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
	exit "$abort"
fi
baseline=$1
shift
capture=(capture --side patched --baseline "$baseline")
while (($# > 0)) && [[ $1 != -- ]]; do
	capture+=("$1")
	shift
done
(($# == 0)) || shift

# These would spoil every commit alike, so skipping would only waste the builds.
command -v "$inferpair" >/dev/null || end "$abort" "cannot find $inferpair: put it on PATH or set INFERPAIR_BIN"
"$inferpair" show "$baseline" >/dev/null || end "$abort" "cannot use the baseline $baseline"

if [[ -n $build ]]; then
	sh -c "$build"
	case $? in
	0) ;;
	130 | 143) end 130 "the build was interrupted" ;;
	*) end "$skip" "skipping a commit that does not build" ;;
	esac
fi

out=$(mktemp -d "${TMPDIR:-/tmp}/inferpair-$(git rev-parse --short HEAD).XXXXXX") || end "$abort" "cannot make a folder for the capture"
"$inferpair" "${capture[@]}" --out "$out/patched"
status=$?
# A server that died under load leaves a capture that is still judged.
case $status in
0 | 1 | 3)
	"$inferpair" compare --out "$out" "$@" "$baseline" "$out/patched"
	status=$?
	;;
esac

case $status in
0) end 0 "good; see $out" ;;
1) end 1 "bad; see $out" ;;
2 | 3) end "$skip" "skipping a commit that could not be judged; see $out" ;;
*) end "$((status > abort ? status : abort))" "inferpair ended with status $status" ;;
esac
