"""The environment holds the hook's token, so no command that prints it is read-only."""

import pytest

from tests.unit.test_commands import READ_ONLY, run


@pytest.mark.parametrize(
    "command",
    [
        "jq -n env",
        "jq -n '$ENV.NODGATE_TOKEN'",
        "jq -rn '\"\\(env)\"'",
        "jq -n --arg a b env",
        "jq -n --argjson a 1 '.|env'",
        "jq -n 'import \"keys\" as $k; $k'",
        "echo env | xargs jq -n",
        "gh api user --jq env.GH_TOKEN",
        "gh pr list --json number -q '$ENV'",
        "ps -o pid,environ",
        "cat /proc/self/environ",
        "head -c 999 < /proc/1/task/1/environ",
    ],
)
def test_printing_the_environment_asks(command):
    assert run(READ_ONLY, command).action == "ask"


@pytest.mark.parametrize(
    "command",
    [
        "jq '.spec.env[] | .environment' a.json",
        "jq -r --arg name env '.[$name]' data/*.json",
        "cat a.json | jq",
        "gh pr view 7 --json title --jq .title",
        "ps -o pid,etime -p 1",
        "cat /proc/cpuinfo",
    ],
)
def test_what_only_looks_like_it_passes(command):
    assert run(READ_ONLY, command).action == "allow"
