#!/usr/bin/env bash
# The step of action.yml that runs the gate. Its exit code is inferpair's.
set -euo pipefail

# finish CODE ends the step. Only a pass leaves it green.
finish() {
	local verdict=error
	case $1 in
	0) verdict=pass ;;
	1) verdict=fail ;;
	3) verdict=inconclusive ;;
	esac
	printf 'verdict=%s\nexit-code=%s\n' "$verdict" "$1" >>"$GITHUB_OUTPUT"
	if [[ $verdict == error ]]; then
		echo "**inferpair judged nothing** (exit code $1). The step's log gives the reason." >>"$GITHUB_STEP_SUMMARY"
	else
		cat "$out/report.md" >>"$GITHUB_STEP_SUMMARY"
	fi
	[[ $verdict == pass ]] || echo "::error title=inferpair::The verdict is: $verdict. See the job summary."
	exit "$1"
}

refuse() {
	echo "inferpair action: $1" >&2
	finish 2
}

random_hex() { od -An "-N$1" -tx1 /dev/urandom | tr -d ' \n'; }

# add FLAG VALUE adds a flag to the next command, unless the input was left empty.
add() { [[ -z $2 ]] || flags+=("$1=$2"); }

# add_lines TEXT adds each line as one argument, without shell quoting or expansion.
add_lines() {
	local line
	while read -r line; do
		[[ -z $line ]] || flags+=("$line")
	done <<<"${1//$'\r'/}"
}

# invoke runs inferpair with the flags gathered and sets status.
invoke() {
	local token
	# The output quotes prompts and servers, whose text the runner must not take for workflow commands.
	token=$(random_hex 16)
	echo "::stop-commands::$token"
	# A cancelled job signals only this shell, and inferpair must hear of it to stop its servers.
	trap 'kill -TERM "${!:-}" || true; wait; printf "\n::%s::\n" "$token"; finish 130' INT TERM
	"$binary" "${flags[@]}" 2>&1 &
	status=0
	wait $! || status=$?
	trap - INT TERM
	printf '\n::%s::\n' "$token"
}

judged() { [[ $status == [013] ]]; }

[[ -z $INPUT_BASELINE || -z $INPUT_STOCK$INPUT_STOCK_CMD ]] || refuse "give either baseline or a stock server, not both"
out=${INPUT_OUT:-$(mktemp -d "$RUNNER_TEMP/inferpair.XXXXXX")}
[[ $out != -* ]] || out=./$out # so that no program takes it for a flag
[[ $out$INPUT_ARTIFACT != *[$'\n\r']* ]] || refuse "out and artifact must each be one line"
# What an earlier job left would be published as this one's result.
[[ ! -e $out || -z $(ls -A -- "$out") ]] || refuse "out is not empty: remove it first, or name a new folder"
# An artifact's name must be unique in a workflow run, which may have several gates.
printf 'out=%s\nartifact=%s\n' "$out" "${INPUT_ARTIFACT//\*/$(random_hex 4)}" >>"$GITHUB_OUTPUT"

binary=$INPUT_BINARY
if [[ -z $binary ]]; then
	binary=$(mktemp -d "$RUNNER_TEMP/inferpair-bin.XXXXXX")/inferpair
	CGO_ENABLED=0 go build -C "$GITHUB_ACTION_PATH/../../.." -o "$binary" ./cmd/inferpair ||
		refuse "cannot build inferpair: install Go before this step, or set binary"
fi

if [[ -z $INPUT_BASELINE ]]; then
	flags=(run "--out=$out")
	add --config "$INPUT_CONFIG"
	add --stock "$INPUT_STOCK"
	add --stock-cmd "$INPUT_STOCK_CMD"
	add --patched "$INPUT_PATCHED"
	add --patched-cmd "$INPUT_PATCHED_CMD"
	add_lines "$INPUT_CAPTURE_FLAGS"
	add_lines "$INPUT_GATE_FLAGS"
	invoke
else
	flags=(capture --side=patched "--baseline=$INPUT_BASELINE" "--out=$out/patched")
	add --config "$INPUT_CONFIG"
	add --url "$INPUT_PATCHED"
	add --cmd "$INPUT_PATCHED_CMD"
	add_lines "$INPUT_CAPTURE_FLAGS"
	invoke
	# A server that died under load leaves a capture that is still judged.
	judged || finish "$status"
	flags=(compare "--out=$out")
	add --config "$INPUT_CONFIG"
	add_lines "$INPUT_GATE_FLAGS"
	flags+=(-- "$INPUT_BASELINE" "$out/patched")
	invoke
fi

if judged && [[ ! -s $out/report.md ]]; then
	refuse "inferpair exited with $status but wrote no report: check the flags"
fi
finish "$status"
