"""Commands where Python is held to a locale that knows only ASCII."""

import sys

import pytest

pytestmark = pytest.mark.slow
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": ""}


async def test_a_difference_is_printed_whatever_its_letters(world):
    (world.folder / "approvals.yaml").write_text("admins: UADA\napi_tools: pay")
    cases = "- {name: Zoë, tool: pay, expect: deny}"
    (world.folder / "approvals.test.yaml").write_text(cases, "utf-8")
    code, out, err = await world.cli("test", **ASCII)
    assert (code, err) == (1, "")
    assert r"Zo\xeb: expected deny, got ask" in out


@pytest.mark.skipif(sys.platform == "darwin", reason="Its environment is always UTF-8.")
async def test_a_variable_that_the_locale_cannot_hold_is_named(world):
    (world.folder / ".env").write_text("GREETING=Grüße", "utf-8")
    code, _, err = await world.cli("test", **ASCII)
    assert code == 1
    assert err.startswith("nodgate: GREETING in .env has a character that this locale lacks")
