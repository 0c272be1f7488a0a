"""`show` says why each person was asked, as things stood at the time."""

import json

import pytest

from tests.support.world import id_of

POLICY = """
admins: [UADA]
rules:
  - name: branches
    tool: delete_branch
    approvers: ["@oncall", UFIN]
    remind: never
    escalate: [{after: 30m, to: ULEAD}]
"""


@pytest.mark.slow
async def test_show_says_why_each_person_was_asked(world):
    await world.start(POLICY)
    await world.command("cy", "away for a week with @zed")
    id = id_of(await world.ask())
    await world.command("ada", f"escalate {id} @fay")
    await world.advance(hours=2)
    await world.command("ada", f"override {id} deny not today")
    await world.command("cy", "back")
    shown = (await world.command("ana", f"show {id}")).shown
    assert shown.split("Why they were asked\n")[1].split("\nHistory")[0].splitlines() == [
        "@fin: named by branches",
        "@ben: in @oncall, named by branches",
        "@zed: standing in for @cy (in @oncall, named by branches)",
        "@fay: added by an admin",
        "@lead: named by branches on rung 1 of its ladder",
        "@ada: an admin, and it went up to the admins",
    ]
    _, out, _ = await world.cli("show", id)
    assert "Zed (UZED) standing in for Cy (UCY) (in @oncall," in " ".join(out.split())
    code, out, err = await world.cli("show", id, "--json", SLACK_BOT_TOKEN="")
    assert (code, json.loads(out)["names"]["UANA"]) == (0, "Ana")
    assert "SLACK_BOT_TOKEN is not set" in err
