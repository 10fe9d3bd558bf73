#!/usr/bin/env bash
# Measure inferpair beside other load tools and a bare client, and print the tables of docs/performance.md.
# Needs Linux, taskset and two idle cores. The tools and llama.cpp are installed once, as scripts/peers.sh says.
#
# usage: scripts/benchmark.sh [--peers "vllm aiperf guidellm" | --no-peers] [--port PORT] [--keep] [ROW...]
#
#   clients     CPU per token and timing error of every tool
#   logprobs    CPU per token with logprobs recorded, against the bare client
#   streams     4,096 streams at once
#   scale       capture and compare of 1 and 10 million tokens a side
#   limit       refusing a file of too many requests, in each format
#   lateness    how late requests are sent at 1,000 a second
#   agreement   TTFT and throughput against `vllm bench serve` on a real llama-server at --port (default 18070)
#   goodput     TTFT and goodput at a fixed rate against aiperf, on that server
#
# The default is all rows. --no-peers installs nothing, and so leaves out the other tools and the last two rows.
# --keep keeps the captures and logs. A missed target is shown in the table; only a row that cannot run is an error.
set -euo pipefail
scripts=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=scripts/lib/common.sh
. "$scripts/lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$scripts/lib/models.sh"
# shellcheck source=scripts/lib/llamacpp.sh
. "$scripts/lib/llamacpp.sh"

peers=(vllm aiperf guidellm) port=18070 rows=() options=()
while (($#)); do
	case $1 in
	-h | --help) usage && exit ;;
	--peers) need_value "$@" && read -ra peers <<<"$2" && shift ;;
	--no-peers) peers=() ;;
	--port) need_value "$@" && port=$2 && shift ;;
	--keep) options+=(-keep) ;;
	clients | logprobs | streams | scale | limit | lateness | agreement | goodput) rows+=("$1") ;;
	*) die "unknown argument '$1'; see --help" ;;
	esac
	shift
done
((${#rows[@]})) || rows=(clients logprobs streams scale limit lateness ${peers[0]:+agreement goodput})
chosen() { [[ " ${rows[*]} " == *" $1 "* ]]; }
on_llama() { chosen agreement || chosen goodput; }
if on_llama && ((${#peers[@]} == 0)); then die "the agreement and goodput rows need a peer; leave out --no-peers"; fi

command -v taskset >/dev/null || die "pinning to cores needs Linux and its taskset"
cores=()
for range in $(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status | tr , ' '); do
	mapfile -t -O "${#cores[@]}" cores < <(seq "${range%-*}" "${range#*-}")
done
((${#cores[@]} >= 2)) || die "the server and the client each need a core, and only one is allowed here"
client_cpu=${cores[0]} server_cpu=${cores[-1]}

build_inferpair
CGO_ENABLED=0 go build -C "$repo_root" -o "$cache_dir/bin/benchmark" ./scripts/benchmark || die "the benchmark does not build"

if ! chosen clients; then
	peers=()
	if chosen agreement; then peers+=(vllm); fi
	if chosen goodput; then peers+=(aiperf); fi
fi
if ((${#peers[@]})); then
	installed=$("$scripts/peers.sh" "${peers[@]}")
	while IFS=$'\t' read -r name path; do
		if [[ $name == tokenizer ]]; then options+=(-tokenizer "$path"); else options+=(-peer "$name=$path"); fi
	done <<<"$installed"
fi

benchmark=(taskset --cpu-list "$server_cpu" "$cache_dir/bin/benchmark" -inferpair "$(realpath "$(command -v "$inferpair")")"
	-client-cpu "$client_cpu" -server-cpu "$server_cpu" "${options[@]}")
on_llama || exec "${benchmark[@]}" "${rows[@]}"

llamacpp_weights=q8_0 llamacpp_threads=1 llamacpp_slots=1
llamacpp_setup stock
require_free_port "$port"
log=$(mktemp)
trap 'rm -f "$log"' EXIT
with_server "taskset --cpu-list $server_cpu $(llamacpp_command stock "$port") $(shell_words --log-file "$log")" \
	"http://127.0.0.1:$port/health" "${benchmark[@]}" -llama-url "http://127.0.0.1:$port" -llama-log "$log" "${rows[@]}"
