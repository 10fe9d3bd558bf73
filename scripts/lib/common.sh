# shellcheck shell=bash
# What every set-up script shares: the cache, package installs, downloads and servers on loopback.
# Progress goes to stderr, so that stdout carries only results.

repo_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache_dir=${INFERPAIR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/inferpair}
[[ $cache_dir == /* ]] || cache_dir=$PWD/$cache_dir

uv_version=0.12.21
python_version=3.11

export HF_HUB_DISABLE_TELEMETRY=1 DO_NOT_TRACK=1

say() { printf '%s\n' "$*" >&2; }

# die exits with inferpair's own code for a set-up error.
die() {
	say "${0##*/}: $*"
	exit 2
}

# usage prints the comment that opens the running script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

# need_value OPTION [VALUE...] stops when an option is the last word.
need_value() { (($# >= 2)) || die "$1 needs a value; see --help"; }

# shell_words prints its arguments as one command line for sh -c.
shell_words() {
	local word line='' escaped_quote="'\\''"
	for word; do
		[[ $word =~ ^[A-Za-z0-9_./:=,+@%-]+$ ]] || word="'${word//\'/$escaped_quote}'"
		line+=${line:+ }$word
	done
	printf '%s\n' "$line"
}

# once STAMP COMMAND... runs COMMAND unless the same words have already succeeded, so that an interrupted
# step is done again and a changed pin takes effect.
once() {
	local stamp=$1
	shift
	[[ -f $stamp && $(<"$stamp") == "$*" ]] && return
	"$@" >&2 || die "this step failed, for the reason above; run again to retry it: $*"
	printf '%s\n' "$*" >"$stamp"
}

# conda_env PREFIX SPEC... installs packages of conda-forge, and of no other channel, in PREFIX.
conda_env() { once "$1/.conda-done" conda_create "$@"; }

conda_create() {
	local prefix=$1 tool
	shift
	[[ $prefix != *[\'\"]* ]] || die "conda's programs cannot run from a path with a quote in it; set INFERPAIR_CACHE to another folder"
	for tool in micromamba mamba conda; do
		command -v "$tool" >/dev/null || continue
		say "Installing $* from conda-forge"
		rm -rf "$prefix"
		"$tool" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
		return
	done
	die "installing $1 needs micromamba, mamba or conda on PATH; see https://mamba.readthedocs.io for micromamba"
}

# pip_install PREFIX ARGUMENT... installs Python packages in an environment of conda_env.
pip_install() {
	local prefix=$1 uv=$cache_dir/uv-$uv_version
	shift
	conda_env "$uv" "uv=$uv_version"
	say "Installing $*"
	"$uv/bin/uv" pip install --quiet --system-certs --python "$prefix/bin/python" "$@"
}

# python_env PREFIX REQUIREMENT... makes a Python of its own with those packages.
python_env() {
	conda_env "$1" "python=$python_version"
	once "$1/.pip-done" pip_install "$@"
}

# download URL FILE SHA256 fetches FILE unless it is there. A partial or altered download never gets the name.
download() {
	local url=$1 file=$2 want=$3 got
	[[ -f $file ]] && return
	say "Downloading $url"
	mkdir -p "${file%/*}"
	curl --fail --silent --show-error --location --retry 3 --output "$file.part" "$url" ||
		die "cannot download $url; put that file at $file and run again"
	got=$(sha256 <"$file.part")
	[[ ${got%% *} == "$want" ]] || die "$url has SHA-256 ${got%% *}, not the pinned $want; it was left as $file.part"
	mv "$file.part" "$file"
}

sha256() {
	if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi
}

cpu_count() { getconf _NPROCESSORS_ONLN; }

# spare_cpu_count leaves a core to inferpair, so that it does not slow the server that it times.
spare_cpu_count() { echo $(($(cpu_count) > 1 ? $(cpu_count) - 1 : 1)); }

# build_inferpair sets $inferpair to $INFERPAIR_BIN, or else to a build of this checkout.
build_inferpair() {
	inferpair=${INFERPAIR_BIN:-$cache_dir/bin/inferpair}
	[[ -n ${INFERPAIR_BIN:-} ]] && return
	command -v go >/dev/null || die "building inferpair needs Go on PATH; or set INFERPAIR_BIN to a built one"
	CGO_ENABLED=0 go build -C "$repo_root" -o "$inferpair" ./cmd/inferpair || die "inferpair does not build"
}

# require_free_port PORT keeps a script from talking to a server that it did not start.
require_free_port() {
	if [[ ! $1 =~ ^[1-9][0-9]{0,4}$ ]] || (($1 > 65535)); then die "the port must be from 1 to 65535, not '$1'"; fi
	if (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; then
		die "something already listens on 127.0.0.1:$1; stop it or choose another --port"
	fi
}

# with_server SERVER_COMMAND READY_URL COMMAND... runs COMMAND while the server is up.
with_server() (
	local server=$1 ready_url=$2 log pid deadline=$((SECONDS + 600))
	shift 2
	log=$(mktemp)
	sh -c "exec $server" >"$log" 2>&1 </dev/null &
	pid=$!
	trap 'kill "$pid" 2>/dev/null || true; wait "$pid" || true; rm -f "$log"' EXIT
	until curl --fail --silent --noproxy '*' --max-time 5 --output /dev/null "$ready_url"; do
		if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then
			tail -n 20 "$log" >&2
			die "the server did not become ready; its last output is above: $server"
		fi
		sleep 0.2
	done
	"$@"
)
