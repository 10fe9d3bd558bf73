#!/usr/bin/env bash
# The steps of action.yml that keep one pull-request comment up to date. It always exits 0: the gate alone decides.
set -euo pipefail

[[ -n $PULL_NUMBER ]] || exit 0

# The token reaches curl through a pipe, so that no program has it in its arguments or its environment.
token=$INPUT_TOKEN
unset INPUT_TOKEN

finish() {
	(($? == 0)) || echo "::warning title=inferpair::The pull-request comment was not updated, so an earlier one may be" \
		"out of date. It needs curl, jq and a token with pull-requests: write, which a fork's pull request lacks." >&2
	rm -rf -- "${work:-}"
	exit 0
}
trap finish EXIT
work=$(mktemp -d "$RUNNER_TEMP/inferpair-comment.XXXXXX")

# api URL [CURL FLAGS] leaves the response in $work/response.
api() {
	curl --disable --silent --show-error --fail --max-time 30 --retry 2 --output "$work/response" \
		--header @<(printf 'Authorization: Bearer %s\n' "$token") \
		--header 'Accept: application/vnd.github+json' --header 'Content-Type: application/json' --url "$@"
}

repository=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY
key=$(jq -rn --arg key "$INPUT_COMMENT_KEY" '$key | @uri')
marker="<!-- inferpair comment: $key -->"

# A slow job must not put an earlier commit's verdict over a later one's.
api "$repository/pulls/$PULL_NUMBER"
newest=$(jq -er .head.sha "$work/response")
if [[ $newest != "$PULL_HEAD" ]]; then
	echo "The pull request has a newer commit, so the comment is left to that commit's job."
	exit 0
fi

{
	echo "$marker"
	echo "Gate \`$key\` on commit $PULL_HEAD," \
		"in [this run]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID)."
	echo
	case $VERDICT in
	running) echo "**inferpair has no verdict on this commit yet.**" ;;
	pass | fail | inconclusive) cat -- "$OUT/report.pr.md" ;;
	*) echo "**inferpair judged nothing.** The run's log gives the reason." ;;
	esac
} >"$work/body"
jq -Rs '{body: .}' "$work/body" >"$work/request"

# Anyone can write the marker, so the author must match too. REST's /user refuses the tokens of workflows and apps.
api "${GITHUB_API_URL%/v3}/graphql" --data '{"query": "{viewer {login}}"}'
author=$(jq -er .data.viewer.login "$work/response")

own='' page=0 listed=100
while ((listed == 100)); do
	page=$((page + 1))
	api "$repository/issues/$PULL_NUMBER/comments?per_page=100&page=$page"
	listed=$(jq -e length "$work/response")
	own+=" $(jq --arg author "$author" --arg marker "$marker" \
		'.[] | select(.user.login == $author and (.body // "" | startswith($marker))) | .id | numbers' "$work/response")"
done

# Two jobs that began together may each have made a comment, and neither may keep an old verdict.
for id in $own; do
	api "$repository/issues/comments/$id" --request PATCH --data-binary "@$work/request"
done
# A new comment waits for the verdict, since only its first text is sent to subscribers.
if [[ $own != *[0-9]* && $VERDICT != running ]]; then
	api "$repository/issues/$PULL_NUMBER/comments" --data-binary "@$work/request"
fi
