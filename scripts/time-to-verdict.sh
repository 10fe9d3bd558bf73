#!/usr/bin/env bash
# Count the server starts and tokens that a verdict takes on real llama.cpp, and price them for a server that starts in
# 4 minutes and gives 60 tokens/s a stream. Prints the first table of docs/performance.md, in about an hour.
# DIR keeps what is finished. Other work on the machine leaves speed in doubt, which adds runs.
#
# usage: scripts/time-to-verdict.sh DIR [JOB...]
#
#   JOB  faulty, locate, again-faulty, again-mended, harmless, turns or quick (default: all, in that order).
#        The second to fourth go on from the ones before them
#
# $FAULT and $HARMLESS name other changes of scripts/kernels/changes.tsv, and $PORT another port than 18180.
set -euo pipefail
lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=scripts/lib/common.sh
. "$lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$lib/models.sh"
# shellcheck source=scripts/lib/kernels.sh
. "$lib/kernels.sh"
# shellcheck source=scripts/lib/bench.sh
. "$lib/bench.sh"

[[ ${1:--} != -* ]] || { usage && exit 2; }
command -v jq >/dev/null || die "reading the reports needs jq on PATH"
mkdir -p -- "$1"
dir=$(cd -- "$1" && pwd) first_port=${PORT:-18180} fault=${FAULT:-skipped-keys} harmless=${HARMLESS:-norm-backwards}
shift
(($#)) || set -- faulty locate again-faulty again-mended harmless turns quick
start_s=240 tokens_s=60 prefill_s=5000

# tallied CHANGE prints a server's command. The counts are the server's own: its log, and its counters as it is about
# to be stopped.
tallied() { echo "exec $(port='{port}' server "$1" -) --metrics >>$(shell_words "$dir/tally") 2>&1"; }

read_counters() { echo "curl -s --noproxy '*' 127.0.0.1:{port}/metrics >>$(shell_words "$dir/tally")"; }

# counted JOB ARGUMENT... runs inferpair. Its exit code is a verdict, so only an error counts.
counted() {
	local job=$1
	shift
	rm -f "$dir/tally"
	"$inferpair" "$@" >"$dir/$job.log" 2>&1 || [[ $? == [13] ]] || die "inferpair failed; see $dir/$job.log"
	mv "$dir/tally" "$dir/$job.tally"
}

# take JOB FOLDER FLAG... is a run, after its dry run.
take() {
	local job=$1 flags=(--out "$dir/$2" "${@:3}")
	"$inferpair" run "${flags[@]}" --dry-run --format json >"$dir/$job.dry"
	counted "$job" run "${flags[@]}"
	jq -r .verdict.status "$dir/$2/report.json" >"$dir/$job.verdict"
}

# take_run JOB CHANGE FLAG...
take_run() {
	rm -rf "${dir:?}/$1"
	take "$1" "$1" --stock-cmd "$(tallied '')" --patched-cmd "$(tallied "$2")" --stop-cmd "$(read_counters)" "${@:3}"
}

take_faulty() { take_run faulty "$fault"; }

take_again-faulty() { take again-faulty faulty --again; }

take_again-mended() { take again-mended faulty --again --patched-cmd "$(tallied "$harmless")"; }

take_harmless() { take_run harmless "$harmless"; }

take_turns() { take_run turns "$harmless" --stock "127.0.0.1:$port" --patched "127.0.0.1:$port"; }

take_quick() { take_run quick "$harmless" --quick; }

take_locate() { counted locate locate --yes "$dir/faulty"; }

# row JOB prints what the servers counted. One decode step gives each stream a token, so the steps set the time.
row() {
	local verdict='' forecast='' course=usual
	[[ $1 != *faulty ]] || course=early_failure
	if [[ $1 != locate ]]; then
		verdict=$(<"$dir/$1.verdict")
		forecast=$(jq -r --arg name "$course" '.courses[] | select(.name == $name)
			| "\(.starts), \(.requests), \(.prompt_tokens), \(.output_tokens)"' "$dir/$1.dry")
	fi
	awk -v job="$1" -v verdict="$verdict" -v forecast="$forecast" -v start_s=$start_s -v tokens_s=$tokens_s \
		-v prefill_s=$prefill_s '
		$1 == "llamacpp:n_decode_total" { starts++; steps += $2 }
		$1 == "llamacpp:prompt_tokens_total" { prompt += $2 }
		$1 == "llamacpp:tokens_predicted_total" { output += $2 }
		/launch_slot_.*processing task/ { requests++ }
		END { printf "| %s | %s | %d | %d | %d | %d | %d | %.1f | %s |\n", job, verdict, starts, requests, prompt, output,
			steps, (starts * start_s + steps / tokens_s + prompt / prefill_s) / 60, forecast }' "$dir/$1.tally"
}

build_inferpair
build_kernels
choose_model s8
make_gguf "$model" "$type"
require_free_port "$port"
for job; do
	declare -F "take_$job" >/dev/null || die "there is no job '$job'; run without arguments for help"
	once "$dir/$job.done" "take_$job"
done
echo '| Job | Verdict | Starts | Requests | Prompt tokens | Output tokens | Decode steps | Minutes | --dry-run |'
echo '|---|---|--:|--:|--:|--:|--:|--:|---|'
for job; do row "$job"; done
