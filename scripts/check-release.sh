#!/usr/bin/env bash
# Check that the last commit can be installed in each way that the docs give, on this machine's platform:
# it makes a valid module zip, and both its release archive and go install give a program whose demo passes
# outside the checkout. Uncommitted changes are not seen.
#
# usage: scripts/check-release.sh
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"
(($# == 0)) || { usage && exit 2; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
os=$(go env GOHOSTOS) arch=$(go env GOHOSTARCH) version=v0.0.0-check
name=inferpair_${version}_${os}_$arch

fail() {
	say "${0##*/}: $*"
	exit 1
}

git clone --quiet "file://$repo_root" "$work/clone"

say "Checking the module zip"
go run -C "$work/clone" ./scripts/modzip . || fail "the tree is not a valid module"

say "Checking the archive"
"$work/clone/scripts/release.sh" --version "$version" --out "$work/dist" "$os/$arch" >/dev/null
sum=$(sha256 <"$work/dist/$name.tar.gz")
[[ $(<"$work/dist/SHA256SUMS") == "${sum%% *}  $name.tar.gz" ]] || fail "SHA256SUMS does not match the archive"
tar -xzf "$work/dist/$name.tar.gz" -C "$work"
[[ $("$work/$name/inferpair" --version) == *"$version"* ]] || fail "the archive's program does not print its version"
if [[ $os == linux ]] && ldd "$work/$name/inferpair" >/dev/null 2>&1; then
	fail "the archive's program is not static"
fi

say "Checking go install"
GOBIN=$work/bin go install -C "$work/clone" ./cmd/inferpair

# With the clone gone, neither program can lean on a file beside its source.
rm -rf "$work/clone"
for program in "$work/$name/inferpair" "$work/bin/inferpair"; do
	say "Running the demo of ${program#"$work"/}"
	empty=$(mktemp -d "$work/empty.XXXXXX")
	if ! (cd "$empty" && "$program" demo --out demo >log 2>&1 && [[ -s demo/report.html ]]); then
		cat "$empty/log" >&2
		fail "the demo did not pass and write its report"
	fi
done
say "The release is sound"
