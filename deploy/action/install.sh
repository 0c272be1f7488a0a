# shellcheck shell=bash
# Installs the nodgate beside this action in $RUNNER_TEMP/nodgate.
set -euo pipefail
home=$RUNNER_TEMP/nodgate
source=$GITHUB_ACTION_PATH/../..
if [ -x "$home/bin/nodgate" ]; then exit 0; fi

# Nobody has approved the checkout yet. So leave its folder, where Python, pyenv and pip look for
# code and settings, and drop whatever in the environment leads back into it.
workspace=${GITHUB_WORKSPACE%/}
IFS=: read -ra folders <<<"$PATH"
path=
for folder in "${folders[@]}"; do
  if [[ $folder == /* && $folder/ != "$workspace"/* ]]; then path+=${path:+:}$folder; fi
done
for name in $(compgen -e); do
  if [[ $name == PYTHON* || ${!name} =~ "$workspace"($|[/:\ ]) ]]; then unset "$name"; fi
done
export PATH=$path
mkdir -p "$home"
cd "$home"

if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
  echo "::error::nodgate needs Python 3.11 or later. Add actions/setup-python before this step."
  exit 1
fi
python3 -m venv "$home"
"$home/bin/pip" install --quiet --constraint "$source/requirements-run.txt" "$source"
