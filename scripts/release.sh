#!/usr/bin/env bash
# Build static release archives and their checksums.
#
# usage: scripts/release.sh [--version VERSION] [--out DIR] [OS/ARCH...]
#
#   --version VERSION  what inferpair --version prints (default: from git describe)
#   --out DIR          where the archives and SHA256SUMS go (default: dist in the checkout)
#   OS/ARCH            default: linux/amd64 linux/arm64 darwin/arm64
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

version='' out=$repo_root/dist targets=()
while (($# > 0)); do
	case $1 in
	--version) need_value "$@" && version=$2 && shift ;;
	--out) need_value "$@" && out=$2 && shift ;;
	-h | --help) usage && exit ;;
	[a-z]*/[a-z0-9]*) targets+=("$1") ;;
	*) die "unknown argument '$1'; see --help" ;;
	esac
	shift
done
((${#targets[@]} > 0)) || targets=(linux/amd64 linux/arm64 darwin/arm64)
[[ -n $version ]] || version=$(git -C "$repo_root" describe --tags --always --dirty) || die "this is no git checkout; give --version"
[[ $version =~ ^[A-Za-z0-9][A-Za-z0-9._+-]*$ ]] || die "the version '$version' cannot be part of a file name; give --version"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out"
export CGO_ENABLED=0
shopt -s nocaseglob

# add_licences DIR copies the notices that must accompany the code linked in.
add_licences() {
	local modules module source file
	modules=$(go list -C "$repo_root" -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/inferpair | sort -u)
	while read -r module source; do
		for file in "$source"/{LICENSE,LICENCE,COPYING,NOTICE}*; do
			[[ -f $file ]] || continue
			mkdir -p "$1/$module"
			cat "$file" >"$1/$module/${file##*/}"
		done
	done <<<"$modules"$'\n'"go $(go env GOROOT)"
}

# pack NAME writes an archive. With GNU tar the same commit always gives the same bytes.
pack() {
	local options=(-C "$stage")
	if [[ $(tar --version) == *GNU* ]]; then
		options+=(--sort=name --owner=0 --group=0 --numeric-owner '--mode=go=u,go-w' "--mtime=@$(git -C "$repo_root" log -1 --format=%ct 2>/dev/null || echo 0)")
	fi
	tar -cf - "${options[@]}" "$1" | gzip -n
}

sums=
for target in "${targets[@]}"; do
	export GOOS=${target%/*} GOARCH=${target#*/}
	name=inferpair_${version}_${GOOS}_$GOARCH
	say "Building $name"
	go build -C "$repo_root" -trimpath -ldflags "-s -w -X main.version=$version" -o "$stage/$name/inferpair" ./cmd/inferpair
	cp -R "$repo_root/README.md" "$repo_root/docs" "$stage/$name"
	add_licences "$stage/$name/licences"
	pack "$name" >"$out/$name.tar.gz"
	sum=$(sha256 <"$out/$name.tar.gz")
	sums+="${sum%% *}  $name.tar.gz"$'\n'
done
printf '%s' "$sums" | tee "$out/SHA256SUMS"
