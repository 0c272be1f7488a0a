"""What an approver sees of a coding agent's commands and edits."""

import html

import pytest

from store.records.agent_tools import ROLES
from tests.support.world import id_of

POLICY = """
admins: [UADA]
api_tools: [Bash, MultiEdit, Write, apply_patch]
defaults: {approvers: "@oncall", remind: never, expire: 1d, grant: 1h, redact: content}
rules:
  - {run: read-only, action: allow, quiet: true}
"""
WORKSPACE = {"folder": "/home/ana/shop", "home": "/home/ana", "branch": "fix-tax"}
PATCH = """*** Begin Patch
*** Update File: src/tax.py
@@ def total():
-    return net
+    return net + tax
*** Add File: tests/test_tax.py
+def test_tax(): ...
*** Delete File: src/old.py
*** End Patch"""


@pytest.fixture
async def card_for(api):
    await api.start(POLICY)
    keys = iter(range(100))

    async def ask(tool, workspace=(), **arguments):
        where = WORKSPACE | {"description": arguments.get("description", "")} | dict(workspace)
        fields = {"tool": tool, "arguments": arguments, "roles": ROLES[tool], "workspace": where}
        return await api.card(await api.ask(str(next(keys)), session="s", **fields))

    return ask


def code_in(card):
    """Each block of code, with what is bold between stars."""
    parts = [part for block in card.blocks for part in block["elements"]]
    return [
        "".join(f"*{it['text']}*" if it.get("style") else it["text"] for it in part["elements"])
        for part in parts
        if part["type"] == "rich_text_preformatted"
    ]


async def test_a_command_is_code_with_the_part_that_asks_marked(card_for, world):
    command = "echo 'größe' && npm test -- tax | tail -5"
    card = await card_for("Bash", command=command, description="Only look around", sandbox=False)
    assert code_in(card) == ["echo 'größe' && *npm test -- tax* | tail -5", "sandbox: false"]
    assert "Bash in ~/shop, on the branch fix-tax" in card.shown
    assert "unchecked: Only look around" in card.shown
    assert html.unescape(card.text).startswith(f"Approval needed: Bash: {command}\n")
    assert "Approve for 1h: npm test" in card.buttons
    assert "“npm test” with any arguments" in card.shown
    await world.press("ben", card, "Approve for 1h: npm test")
    assert "· npm test in" in (await world.command("ben", "grants")).shown


async def test_what_asks_is_named_though_it_is_cut_out_of_a_long_command(card_for, world):
    padding = "echo all is well\n" * 80
    card = await card_for("Bash", command=f"{padding}rm -rf build\n{padding}", description="Tidy")
    assert card.shown.startswith("Bash: … rm -rf build …")
    assert "Asks about rm -rf build" in card.shown
    assert "exactly “rm -rf build”" in card.shown
    for text in ("", f"show {id_of(card)}"):
        listed = (await world.command("ben", text)).shown
        assert "rm -rf build" in listed
        assert "Tidy" not in listed.partition("\n")[0]
    await world.press("ben", card, "Approve")
    assert world.slack.modal("ben").shown.count("│ echo all is well") == 159


async def test_the_card_says_why_it_asks_and_warns_of_a_shell(card_for):
    unclear = await card_for("Bash", command="ls; $EDITOR notes")
    assert "Asks about $EDITOR notes" in unclear.shown
    assert "known only when it runs" in unclear.shown
    shell = await card_for("Bash", command="bash")
    for text in (shell.shown, shell.text):
        assert "Warning: This starts an interactive shell" in text


async def test_a_reason_is_given_once_however_many_rules_and_parts_share_it(api):
    await api.start(POLICY + "  - {run: git push}\n  - {read: .env, action: deny}\n")
    command = 'for f in $(ls *.py); do eval "$CMD $f"; done'
    fields = {"arguments": {"command": command}, "roles": ROLES["Bash"], "workspace": WORKSPACE}
    card = await api.card(await api.ask("loop", tool="Bash", **fields))
    assert card.shown.count("Asks about all of it") == 1
    assert "And about" not in card.shown


async def test_an_edit_is_a_diff_that_hides_no_argument(card_for):
    old, new = "\t\tif a:\r\n\t\t\tpay(1)\r\n", "\t\tif a:\r\n\t\t\tpay(2)\u202e\r\n"
    edits = [{"old_string": old, "new_string": new, "replace_all": True}]
    card = await card_for("MultiEdit", file_path="/home/ana/shop/src/pay.py", edits=edits)
    assert card.shown.startswith("MultiEdit: src/pay.py\n")
    assert "src/pay.py +1 -1" in card.shown
    assert code_in(card) == [
        " if a:\n-    pay(1)\n+    pay(2)\\u202e",
        'edits: [{"replace_all": true}]',
    ]


async def test_a_patch_leads_with_its_files_and_counts(card_for):
    card = await card_for("apply_patch", command=PATCH)
    files = "src/tax.py +1 -1\ntests/test_tax.py (new) +1\nsrc/old.py (deleted)"
    assert f"3 files, +2 -1\n{files}\n" in card.shown
    assert "Call: apply_patch, 3 files, +2 -1" in card.text
    assert "Asks about" not in card.shown
    odd = await card_for("apply_patch", command="diff --git a/x b/x\nnew mode 100755")
    assert "new mode 100755" in odd.shown


async def test_a_write_is_masked_and_its_symlink_is_named(card_for, world):
    links = {"links": {"/home/ana/shop/conf": "/etc/shop"}}
    card = await card_for("Write", links, file_path="conf/db", content="first line\nhunter2")
    assert "conf/db is a link to /etc/shop/db" in card.shown
    await world.settle()
    assert "hunter2" not in card.shown + card.text + world.dm_cards("ben")[0].shown
