"""A plan or a diff that a caller attaches is read whole, and is part of what is approved."""

import asyncio
import base64
import hashlib
import json
from datetime import timedelta

import pytest

from bot.requests import attachments
from nodgate.client import Client
from store.records.attachments import AttachedTexts
from tests.api.kit import GATES, TOKENS, ended
from tests.support.recipes import recipe
from tests.support.world import id_of

SUMMARY = "Plan: 2999 to add, 0 to change, 1 to destroy."
PLAN = "".join(f'  + resource "bucket" "größe_{n:04}" {{ region = "eu" }}\n' for n in range(3000))
PLAN += f"\n{SUMMARY}\n"
KEY = ["-----BEGIN PRIVATE KEY-----", "MIIE" + "vQ" * 30, "c3Vw" * 16, "-----END PRIVATE KEY-----"]


def attach(content, name="plan.txt"):
    if isinstance(content, str):
        return [{"name": name, "text": content}]
    return [{"name": name, "base64": base64.b64encode(content).decode()}]


@pytest.mark.parametrize(
    ("saved", "guess"),
    [
        ("größe €5\nend".encode(), ""),
        ("größe €5\r\nend\r\n".encode("utf-8-sig"), ""),
        ("größe €5\r\nend\r\n".encode("utf-16"), ""),
        ("\x1b[1;32mgröße\x1b[0m €5\nend\n".encode(), ""),
        ("größe €5\r\nend\r\n".encode("cp1252"), "windows-1252"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved, guess):
    [file] = attachments.read([("plan.txt", saved)])
    assert (file.text, file.attachment.lines) == ("größe €5\nend", 2)
    assert file.attachment.guess == guess


async def test_a_long_plan_is_read_whole_before_the_yes(api, world):
    await api.start(retention=timedelta(days=2))
    request = await api.ask(attachments=attach(PLAN))
    card = await api.card(request)
    assert f"plan.txt · {SUMMARY} · 3,002 lines" in card.shown
    assert SUMMARY in card.text
    assert len((await world.request(card)).model_dump_json(exclude_defaults=True)) < 3000

    await world.press("ben", card, "Approve")
    first = world.slack.modal("ben").shown
    await world.press("ben", world.slack.modal("ben"), "Next page")
    read = first + world.slack.modal("ben").shown
    assert all(f"größe_{n:04}" in read for n in range(3000))
    assert (await api.read(request))["status"] == "pending"
    await world.submit("ben", {})
    assert (await api.read(request))["status"] == "approved"

    [opened] = await world.events("request.opened")
    [named] = opened.details["shown"]["attachments"]
    assert named["sha256"] == hashlib.sha256(PLAN.encode()).hexdigest()
    for _ in range(2):
        await world.advance(days=3)
    assert await world.store.get(AttachedTexts, request["id"]) is None


async def test_a_key_holds_for_the_same_attachment_and_no_grant_covers_one(api, world):
    await api.start(GATES)

    async def ask(key, **fields):
        return await api.ask(key, tool="Bash", session="s", requester="UANA", **fields)

    first = await ask("first", attachments=attach("keep the database"))
    assert (await ask("first", attachments=attach(b"keep the database"))).code == 200
    for other in (attach("drop the database"), []):
        assert (await ask("first", attachments=other)).error == (409, "conflict", "attachments")
    grant = "Approve for 1h in this session"
    assert grant not in (await api.card(first)).buttons
    await world.press("ben", await api.card(await ask("bare")), grant)
    assert (await ask("again"))["status"] == "approved"
    assert (await ask("unread", attachments=attach("drop it all")))["status"] == "pending"
    assert (await api.read(first))["status"] == "pending"


async def test_a_diff_leads_with_its_files_and_no_secret_of_it_is_stored(api, world):
    await api.start()
    removed = [*KEY, "DE89370400440532", "https://ci:hunter2hunter2@db", *["x = 1"] * 200]
    header = f"--- a/keys.py\n+++ /dev/null\n@@ -1,{len(removed)} +0,0 @@\n"
    diff = header + "".join(f"-{line}\n" for line in removed)
    arguments = {"iban": "DE89370400440532"}
    card = await api.card(await api.ask(arguments=arguments, attachments=attach(diff, "a.diff")))
    assert "a.diff · 1 file, -206 · 209 lines\nkeys.py (deleted) -206" in card.shown
    await world.press("ben", card, "Show all")
    stored = str(await world.store.get(AttachedTexts, id_of(card)))
    for text in (stored, world.slack.modal("ben").shown):
        assert text.count("x = 1") == 200
        assert not [secret for secret in ("vQvQ", "c3Vw", "DE89", "hunter2") if secret in text]


async def test_what_cannot_be_shown_is_refused_with_its_cause(api):
    await api.start()
    for sent, cause in (
        (attach(b"PK\x03\x04\0\0\xff", "tfplan"), "tfplan is not text"),
        (attach("x" * 1_000_001), "1,000 kB"),
        (attach("x") * 6, "at most 5"),
        ([{"name": "a", "base64": "no base64!"}], "base64"),
        ([{"name": "a"}], "text or base64"),
    ):
        answer = await api.ask(attachments=sent)
        assert answer.error == (422, "invalid", "attachments")
        assert cause in answer["error"]["message"]


async def test_the_client_attaches_text_bytes_and_files(api, world):
    client = Client((await api.start()).url, TOKENS["ci"], channel="COPS")
    (path := world.folder / "c").write_text("größe c", encoding="utf-16")
    given = {"a.txt": "größe a", "b.txt": "größe b".encode(), "c.txt": path}
    await asyncio.to_thread(client.approval("deploy", key="k", attachments=given).open)
    card = await api.card()
    assert all(f"{name}.txt · 1 line\ngröße {name}" in card.shown for name in "abc")
    assert "Show all" not in card.buttons


async def test_nothing_runs_if_an_attached_file_is_deleted_while_it_waits(api, world, job):
    await api.start()
    (plan := world.folder / "plan.txt").write_text("keep")
    ask = ("nodgate", "ask", "deploy", "--channel", "COPS", "--attach", "plan.txt")
    asking = await job(*ask, "--", "echo", "deployed")
    card = await api.card()
    plan.unlink()
    await world.press("ben", card, "Approve")
    code, out, err = await ended(asking)
    assert (code, out) == (4, "")
    assert "plan.txt changed after it was attached" in err


@pytest.mark.slow
async def test_the_recipe_runs_only_while_the_file_is_what_was_read(api, world, job):
    await api.start()
    plan, script = world.folder / "plan.txt", world.folder / "deploy.sh"
    script.write_text("#!/bin/sh\necho deployed")
    script.chmod(0o755)
    line = recipe("docs/reference/ci.md", "--attach plan.txt", {"C024BE91L": "COPS"})
    for number, (later, expected) in enumerate([("keep", (0, "deployed\n")), ("drop", (4, ""))], 1):
        plan.write_text("keep", encoding="utf-16")
        asking = await job("sh", "-c", line, CI_PIPELINE_ID=str(number))
        await world.until(lambda number=number: len(api.cards()) == number)
        plan.write_text(later, encoding="utf-16")
        await world.press("ben", api.cards()[-1], "Approve")
        assert (await ended(asking))[:2] == expected
    _, out, _ = await world.cli("show", id_of(api.cards()[-1]), "--json")
    shown = json.loads(out)
    assert (shown["status"], shown["attachments"][0]["text"]) == ("not_run", "keep")
