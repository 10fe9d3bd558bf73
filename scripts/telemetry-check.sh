#!/usr/bin/env bash
# Check inferpair's telemetry against real programs, on Linux.
#
# usage: scripts/telemetry-check.sh node-exporter|host-memory [PORT]
#
#   node-exporter  a real node_exporter reads each AMD fixture tree and must agree with direct reading.
#                  It is $INFERPAIR_NODE_EXPORTER, or else Debian's package, unpacked and not installed.
#   host-memory    captures a real llama-server on loopback PORT (default 18095). Its peak memory and CPU
#                  time must agree with what the kernel's own accounts show. Needs jq.
#
# The exit code is 0 if the figures agree and 1 if they do not.
set -euo pipefail
lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=scripts/lib/common.sh
. "$lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$lib/models.sh"
# shellcheck source=scripts/lib/llamacpp.sh
. "$lib/llamacpp.sh"

unpack_node_exporter() (
	command -v apt-get >/dev/null || die "set INFERPAIR_NODE_EXPORTER to a node_exporter binary"
	mkdir -p "$1"
	cd "$1"
	rm -f ./*.deb
	apt-get download prometheus-node-exporter && dpkg --extract ./*.deb .
)

check_node_exporter() {
	local dir=$cache_dir/node-exporter
	if [[ -z ${INFERPAIR_NODE_EXPORTER:-} ]]; then
		once "$dir/.done" unpack_node_exporter "$dir"
		export INFERPAIR_NODE_EXPORTER=$dir/usr/bin/prometheus-node-exporter
	fi
	"$INFERPAIR_NODE_EXPORTER" --version
	go test -C "$repo_root" ./telemetry -count 1 -run '^TestRealNodeExporter$' -v
}

cpu_ticks() { sed 's/.*) //' "/proc/$1/stat" | awk '{ print $12 + $13 }'; }

# measure_server PORT DIR reads VmHWM, the kernel's high-water mark, which inferpair does not use.
measure_server() {
	local server before
	server=$(<"$2/pid")
	before=$(cpu_ticks "$server")
	"$inferpair" capture --url "http://127.0.0.1:$1" --label llama --out "$2/capture" \
		--concurrency 4 --runs 4 --max-tokens 32 --warmup 0 --extra-phases=false >&2
	"$inferpair" show "$2/capture" --format json | jq --raw-output \
		--argjson kib "$(awk '$1 == "VmHWM:" { print $2 }' "/proc/$server/status")" \
		--argjson ticks "$(($(cpu_ticks "$server") - before))" --argjson hz "$(getconf CLK_TCK)" '
		def mib: . / 104857.6 | round / 10;
		.settings["llama-c4"] | (.peak_host_memory_bytes // 0) as $bytes | (.host_cpu_s // 0) as $cpu |
		"peak memory: \($bytes | mib) MiB sampled, \($kib * 1024 | mib) MiB by VmHWM",
		"CPU time: \($cpu * 100 | round / 100) s in the timed runs, \($ticks / $hz) s over the whole capture",
		if ($bytes / $kib / 1024 - 1 | fabs) < 0.03 and $cpu <= $ticks / $hz + 0.02 and $cpu > 0.8 * $ticks / $hz
		then "they agree" else "they differ\n" | halt_error(1) end'
}

check_host_memory() {
	command -v jq >/dev/null || die "host-memory needs jq"
	require_free_port "$1"
	llamacpp_model=tiny
	llamacpp_setup stock
	build_inferpair
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	with_server "$(shell_words sh -c "echo \$\$ >\"\$0\"; exec $(llamacpp_command stock "$1")" "$work/pid")" \
		"http://127.0.0.1:$1/health" measure_server "$1" "$work"
}

case ${1:-} in
node-exporter) check_node_exporter ;;
host-memory) check_host_memory "${2:-18095}" ;;
-h | --help) usage ;;
*) die "say which check to run: node-exporter or host-memory; see --help" ;;
esac
