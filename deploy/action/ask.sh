#!/usr/bin/env bash
# Calls `nodgate ask` with the action's inputs.
set -euo pipefail

# GitHub does not enforce `required`, and a secret that is not set arrives empty.
for input in url:NODGATE_URL token:NODGATE_TOKEN tool:GATE_TOOL run:GATE_RUN; do
  variable=${input#*:}
  if [ -z "${!variable}" ]; then
    echo "::error::The input \"${input%:*}\" is empty. If it is a secret, check that it is set."
    exit 1
  fi
done

# A re-run keeps its run ID, so it finds the same request. A new run of an old commit asks anew.
step=$(
  printf '%s\0' "$GITHUB_REPOSITORY" "$GITHUB_JOB" "$GITHUB_ACTION" "$GATE_MATRIX" \
    "$GATE_TOOL" "$GATE_ARGS" "$GATE_RUN" | openssl dgst -sha256 -r | cut -c1-16
)
options=(
  "--key=${GATE_KEY:-github-$GITHUB_RUN_ID-$step}"
  "--args=$GATE_ARGS"
  "--session=$GITHUB_REPOSITORY/$GITHUB_RUN_ID"
  "--purpose=${GATE_PURPOSE:-$GITHUB_WORKFLOW in $GITHUB_REPOSITORY, at ${GITHUB_SHA:0:7}}"
  "--link=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
)
if [ -n "$GATE_CHANNEL" ]; then options+=("--channel=$GATE_CHANNEL"); fi
if [ -n "$GATE_REQUESTER" ]; then
  options+=("--requester=$GATE_REQUESTER")
else
  echo '::notice::No "requester" is given, so an author who is an approver can approve this.'
fi

# With exec, the Ctrl-C of a cancelled job reaches nodgate, which withdraws the card.
exec "$RUNNER_TEMP/nodgate/bin/nodgate" ask "${options[@]}" "$GATE_TOOL" -- \
  env -u NODGATE_TOKEN bash --noprofile --norc -eo pipefail -c "$GATE_RUN"
