#!/bin/sh
# A CI step that deploys once, after approval in Slack:
#
#     deploy_gate.sh prod "$SHA" ./deploy.sh
#
# It needs NODGATE_URL, NODGATE_TOKEN and CHANNEL; AUTHOR is the e-mail address of who pushed.
# A retried job finds the same request by its key, and does not deploy again.
set -eu
target=$1 commit=$2
shift 2

exec nodgate ask deploy \
    --args "{\"env\": \"$target\", \"commit\": \"$commit\"}" \
    --channel "$CHANNEL" \
    --key "deploy-$target-$commit" \
    ${AUTHOR:+--requester "$AUTHOR"} \
    --wait -- "$@"
