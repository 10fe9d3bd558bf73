#!/usr/bin/env bash
# Judge real llama.cpp variants against one stock capture of SmolLM2-135M-Instruct, and print the table
# of docs/calibration.md. About half an hour on one core. Finished captures in DIR are kept, so running
# it again only judges them again.
#
# usage: scripts/calibrate-llamacpp.sh DIR [PORT]
set -euo pipefail
lib=$(dirname "${BASH_SOURCE[0]}")/lib
# shellcheck source=scripts/lib/common.sh
. "$lib/common.sh"
# shellcheck source=scripts/lib/models.sh
. "$lib/models.sh"
# shellcheck source=scripts/lib/llamacpp.sh
. "$lib/llamacpp.sh"

[[ ${1:--} != -* ]] || { usage && exit 2; }
dir=$1 port=${2:-18080}
command -v jq >/dev/null || die "the table needs jq on PATH"
variants=(stock no-flash-attention build-6999 kv-q4_0 weights-q4_0)
build_inferpair

# capture VARIANT NAME FLAG...
capture() {
	llamacpp_setup "$1"
	mkdir -p "$dir"
	once "$dir/$2.done" take_capture "$@"
}

take_capture() {
	local variant=$1 name=$2
	shift 2
	"$inferpair" capture --url "127.0.0.1:$port" --cmd "$(llamacpp_command "$variant" "$port")" --starts 1 \
		--label "$name" --out "$dir/$name" --resume --follow --follow-budget 8 "$@"
}

capture stock baseline --count 24 --max-tokens 24 --concurrency 1,4 --runs 2 --warmup 0
for variant in "${variants[@]}"; do
	capture "$variant" "$variant" --baseline "$dir/baseline"
done

echo '| Patched | Concurrency | Numerics | Identical | Mean prefix | Observed KL | Noise | Largest flip | Gross prompts |'
echo '|---|---|---|---|---|---|---|---|---|'
for variant in "${variants[@]}"; do
	# The exit code is the verdict, which the table shows.
	{ "$inferpair" compare "$dir/baseline" "$dir/$variant" --format json || (($? != 2)); } | jq --raw-output --arg name "$variant" '
		def short: if . == null then "none" elif . == 0 then 0 else pow(10; 1 - (log10 | floor)) as $scale | (. * $scale | round) / $scale end;
		.comparisons | to_entries[] | .key as $level | .value | .evidence as $evidence
		| ($evidence.views | max_by(.slices[0].all.observed_kl.positions) | .slices[0].all.noise) as $noise
		| [$name, $level, .numerics, "\(.identical_tokens_and_logprobs_requests) of \($evidence.usable_pairs)",
			(.common_generated_prefix_tokens.mean | short), (.observed_kl.mean | short), ($noise | short),
			([$evidence.views[].flip_margin_nats.max] | max | short), ([$evidence.views[].gross_events.request_ids[]] | unique | length)]
		| "| " + (map(tostring) | join(" | ")) + " |"'
done
