"""A name that is given twice on the command line is refused, since one value would be lost."""

import pytest
from typer.testing import CliRunner

from nodgate.cli.app import app
from nodgate.commands.explain import print_explanation
from nodgate.settings import Settings
from store.errors import NodgateError


@pytest.mark.parametrize("args", ['{"env": "a", "env": "b"}', '{"to": [{"env": 1, "env": 1}]}'])
def test_explain_refuses_arguments_that_the_api_would_refuse(args, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "approvals.yaml").write_text("admins: UADA\napi_tools: deploy\n")
    with pytest.raises(NodgateError, match="env: This name is given twice"):
        print_explanation(Settings(), "deploy", args, "", "")


def test_ask_refuses_a_detail_that_would_hide_an_earlier_one():
    details = ("--detail", "region=eu", "--detail", "region=us")
    result = CliRunner().invoke(app, ["ask", "deploy", *details], env={"NODGATE_URL": ""})
    assert (result.exit_code, "each NAME once" in result.output) == (2, True)
