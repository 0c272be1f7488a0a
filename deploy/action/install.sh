#!/usr/bin/env bash
# Puts a nodgate in $RUNNER_TEMP/nodgate/bin: the job's own, or else the one beside this action.
set -euo pipefail
home=$RUNNER_TEMP/nodgate

if [ -x "$home/bin/nodgate" ]; then exit 0; fi
if own=$(command -v nodgate); then
  mkdir -p "$home/bin"
  ln -sf "$own" "$home/bin/nodgate"
  exit 0
fi
if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
  echo "::error::nodgate needs Python 3.11 or later. Add actions/setup-python before this step."
  exit 1
fi
source=$(cd "$GITHUB_ACTION_PATH/../.." && pwd)
python3 -m venv "$home"
"$home/bin/pip" install --quiet --constraint "$source/requirements-run.txt" "$source"
