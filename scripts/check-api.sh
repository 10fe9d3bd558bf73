#!/usr/bin/env bash
# Check with apidiff that a program written against the last release still compiles against the working tree.
# It needs that release's commit in the clone's history.
#
# usage: scripts/check-api.sh [COMMIT]
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"
if (($# > 1)) || [[ ${1:-} == -* ]]; then usage && exit 2; fi

# Each release keeps the names of the one before, so the latest stands for them all.
release=${1:-5ef564e9e111945897c9c1b8299b6cf0e28d1364}
apidiff=golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f

cd "$repo_root"
git cat-file -e "$release^{commit}" 2>/dev/null || git fetch --quiet --depth 1 origin "$release" ||
	die "the release $release is not in this clone; fetch the whole history"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/release"
git archive "$release" | tar -x -C "$work/release"

GOBIN=$cache_dir/bin once "$cache_dir/apidiff-done" go install "$apidiff"
module=$(go list -m)
run_apidiff() { "$cache_dir/bin/apidiff" -m "$@" 2> >(grep -v '^Ignoring internal package' >&2); }
(cd "$work/release" && run_apidiff -w "$work/release.api" "$module")
run_apidiff -incompatible "$work/release.api" "$module" >"$work/changes"
# The fixtures are for this project's own tests, and promise nothing.
if grep '^- ' "$work/changes" | grep -v '^- \./fixtures/' >&2; then
	say "${0##*/}: these changes break programs written against the release"
	exit 1
fi
say "The exported API keeps all of the release's"
