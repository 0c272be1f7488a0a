#!/bin/sh
# A CI step that deploys once, after approval in Slack:
#
#     RUN_ID=$CI_PIPELINE_ID STARTED_BY=$GITLAB_USER_EMAIL deploy_gate.sh prod "$SHA" ./deploy.sh
#
# It needs NODGATE_URL, NODGATE_TOKEN and CHANNEL. STARTED_BY is the account that started the run,
# which then cannot approve. A commit's author would not do: anyone can set that.
# A retried job has the same RUN_ID, finds the same request, and exits with 6, without deploying.
# The commit would not do as the key: a rollback to one that was deployed before would be skipped.
set -eu
target=$1 commit=$2
shift 2

exec nodgate ask deploy \
    --args "{\"env\": \"$target\", \"commit\": \"$commit\"}" \
    --channel "$CHANNEL" \
    --key "deploy-$target-${RUN_ID:?set it to the ID of this CI run}" \
    --label "deploy-$target" \
    --requester "${STARTED_BY:?set it to the address of who started this run}" \
    -- "$@"
