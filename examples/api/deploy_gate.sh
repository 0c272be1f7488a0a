#!/bin/sh
# A CI step that deploys once, after approval in Slack:
#
#     RUN_ID=$CI_PIPELINE_ID deploy_gate.sh prod "$SHA" ./deploy.sh
#
# It needs NODGATE_URL, NODGATE_TOKEN and CHANNEL; AUTHOR is the e-mail address of who pushed.
# A retried job has the same RUN_ID, finds the same request, and does not deploy again. The commit
# would not do as the key: a rollback to one that was deployed before would be skipped.
set -eu
target=$1 commit=$2
shift 2

exec nodgate ask deploy \
    --args "{\"env\": \"$target\", \"commit\": \"$commit\"}" \
    --channel "$CHANNEL" \
    --key "deploy-$target-${RUN_ID:?set it to the ID of this CI run}" \
    ${AUTHOR:+--requester "$AUTHOR"} \
    -- "$@"
