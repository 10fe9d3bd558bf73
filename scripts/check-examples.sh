#!/usr/bin/env bash
# Check the example workflow with actionlint. It is laid out as in a user's repository, because actionlint
# checks a local action's inputs only when it finds the action.
#
# usage: scripts/check-examples.sh    (actionlint must be on PATH)
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

git init --quiet "$work"
mkdir -p "$work/.github/workflows" "$work/inferpair"
cp -R "$root/.github" "$work/inferpair"
cp "$root/docs/examples/github-workflow.yml" "$work/.github/workflows"
cd "$work"
actionlint
