"""People find what was decided, for as long as the audit trail has it."""

import csv
import io
import re
from datetime import timedelta

import pytest

from nodgate.commands import show
from store import audit_index
from store.change import Change
from store.errors import NodgateError
from store.records.events import AuditEvent
from tests.formats import dumps
from tests.formats.record import POLICY as FORMAT_1_POLICY
from tests.support.trail import followed, history, report_of
from tests.support.world import POLICY, id_of

IBAN = "DE89370400440532013000"
PAYING = (
    POLICY
    + """
rules:
  - tool: pay
    approvers: ["@finance"]
    redact: [iban]
"""
)


def ids(shown):
    return re.findall(r" · ([A-Z0-9]{6}) · asked by", shown.shown)


async def decided(world, who, label="Approve", tool="delete_branch", **arguments):
    card = await world.ask(tool, **arguments)
    await world.press(who, card, label)
    return id_of(card)


async def denied_by_rule(store, requests):
    change, now = Change(), store.clock()
    for id, name in requests:
        shown = {"shown": {"arguments": {"name": name}}}
        about = {"at": now, "request": id, "tool": "delete_branch"}
        change.events += [
            AuditEvent(event="request.opened", by="UANA", details=shown, **about),
            AuditEvent(event="request.denied", details={"how": "rule"}, **about),
        ]
    await store.commit(change)


async def test_a_retired_request_is_found_by_word_person_tool_and_time(world):
    await world.start(PAYING)
    paid = await decided(world, "fin", tool="pay", to="Jürgen", amount=2400, iban=IBAN)
    await followed(world)
    await world.advance(days=40)
    denied = await decided(world, "ben", "Deny", name="dark-mode")
    await world.ask(name="still-waiting")

    assert ids(await world.command("ana", f"show {paid}")) == [paid]
    everything = await history(world, "ana")
    assert ids(everything) == [denied, paid]
    assert "Approved by Fin" in everything.shown
    assert "Denied by Ben" in everything.shown
    assert IBAN not in everything.shown
    for search, found in {
        "JURGEN 2,400.00": [paid],
        "@fin": [paid],
        "ben denied": [denied],
        "delete_branch": [denied],
        "pay done": [paid],
        paid.lower(): [paid],
        "last 7 days": [denied],
        "before yesterday": [paid],
        IBAN: [],
        "masked": [],
    }.items():
        assert ids(await history(world, "ana", search)) == found, search
    assert "“pay” involving @fin" in (await history(world, "ana", "pay by @fin")).shown
    assert "Write it as 2027-01-02" in (await history(world, "ana", "since 01/02/2027")).shown


async def test_people_see_what_they_could_answer_at_the_time(world):
    world.slack.groups["finance"].members[:] = ["fin"]
    await world.start(POLICY + "rules: [{tool: pay, approvers: [UBEN], silent: ['@finance']}]")
    paid = await decided(world, "ben", tool="pay", to="acme", amount=1)
    deleted = await decided(world, "ben")
    await followed(world)
    world.slack.groups["finance"].members[:] = ["fay"]
    await world.advance(days=40)

    assert ids(await history(world, "ada")) == [deleted, paid]
    assert ids(await history(world, "cy")) == [deleted]
    assert world.slack.dms("fin") == []
    assert ids(await history(world, "fin")) == [paid]
    for outsider in ("fay", "lead", "zed"):
        assert ids(await history(world, outsider, "acme")) == []
        assert ids(await history(world, outsider)) == []


async def test_pages_reach_every_request_once_while_new_ones_arrive(world):
    await world.start()
    await world.start()
    await denied_by_rule(world.store, [(f"A{n:05}", f"b{n % 40}") for n in range(600)])
    page = await history(world, "ana", "b7")
    await denied_by_rule(world.store, [("LATEST", "b7")])
    await followed(world)
    pages = [ids(page)]
    while "Older" in page.buttons:
        await world.press("ana", page, "Older")
        page = world.slack.ephemerals("ana")[-1]
        pages.append(ids(page))
    assert [id for one in pages for id in one] == [f"A{n:05}" for n in range(567, 0, -40)]
    await world.press("ana", page, "Newer")
    assert ids(world.slack.ephemerals("ana")[-1]) == pages[-2]

    await world.press("ana", await world.home("ana"), "History")
    assert ids(world.slack.modal("ana"))[:2] == ["LATEST", "A00599"]
    await world.press("ana", world.slack.modal("ana"), "Older")
    assert ids(world.slack.modal("ana"))[0] == "A00594"


async def test_six_huge_requests_fit_on_a_page(world):
    await world.start()
    await denied_by_rule(world.store, [(f"A{n:05}", "😀 <!here> " * 9000) for n in range(6)])
    assert len(ids(await history(world, "ana"))) == 6


async def test_a_report_has_a_row_for_each_request_with_the_names_of_the_time(world, capsys):
    world.slack.person("fin").name = "Jürgen; =Fin"
    await world.start(PAYING)
    small = await decided(world, "fay", "Deny", tool="pay", to="=1+1", amount=5, iban=IBAN)
    large = await world.ask("pay", to="Zoë\u202e", amount=2400)
    await world.advance(hours=5)
    cut = world.store.clock().isoformat()
    await world.press("fin", large, "Approve")
    await followed(world)
    world.slack.person("fin").name = "Renamed"
    await world.advance(days=40)
    waiting = id_of(await world.ask())

    rows, _ = await report_of(world, capsys)
    assert [(row["id"], row["outcome"]) for row in rows] == [
        (small, "denied"),
        (id_of(large), "done"),
        (waiting, "pending"),
    ]
    assert rows[0]["arguments"]["iban"] == "[masked]"
    assert (await report_of(world, capsys, until=cut))[0] == rows[:2]
    assert [row["id"] for row in (await report_of(world, capsys, since=cut))[0]] == [waiting]

    text, warnings = await report_of(world, capsys, where="args.amount > 1000", format="csv")
    [row] = csv.DictReader(io.StringIO(text.encode().decode("utf-8-sig")))
    assert (text[0], warnings) == ("\ufeff", "")
    assert row["approvers"] == row["decided_by"] == "Jürgen, =Fin (UFIN)"
    assert (row["requesters"], row["decision"], row["how"]) == ("Ana (UANA)", "approved", "vote")
    assert '"to": "Zoë\\u202e"' in row["arguments"]
    assert row["rule"]
    assert row["policy"]

    assert small in (await report_of(world, capsys, where=f'args.iban == "{IBAN}"'))[1]
    assert 'argument "amuont"' in (await report_of(world, capsys, where="args.amuont > 1"))[1]
    with pytest.raises(NodgateError, match=r"--where.*Did you mean args\.amount"):
        await report_of(world, capsys, where="amount > 1")
    with pytest.raises(NodgateError, match="--where cannot read facts"):
        await report_of(world, capsys, where='"rm" in facts.programs')


async def test_who_had_a_request_and_who_covered_is_on_record(world, capsys):
    await world.start()
    await world.command("cy", "away until Monday @zed")
    id = await decided(world, "zed")
    assert "Approved by Zed (covering for Cy)" in (await history(world, "zed")).shown
    assert "Zed (UZED) for Cy (UCY)" in (await report_of(world, capsys, format="csv"))[0]
    await show.show(world.store, id=id, as_json=False)
    shown = capsys.readouterr().out
    assert re.search(r"request.opened .*UANA.*UBEN.*UZED.* \(away: .*UCY", shown)
    assert re.search(r"request.voted .*UZED\S* for .*UCY", shown)


async def test_an_id_that_comes_round_again_is_another_request(world, capsys):
    await denied_by_rule(world.store, [("SAME22", "first"), ("SAME22", "second")])
    unindexed, _ = await report_of(world, capsys)
    await world.start()
    await followed(world)
    await world.kill()
    await denied_by_rule(world.store, [("SAME22", "third")])
    rows, _ = await report_of(world, capsys)
    assert [row["arguments"]["name"] for row in unindexed] == ["first", "second"]
    assert [row["arguments"]["name"] for row in rows] == ["first", "second", "third"]


async def test_what_the_first_release_recorded_is_found(world, redis_server, capsys):
    with redis_server.client() as redis:
        await dumps.restore(world, redis, dumps.FOLDER / "format-1.json")
    opened = await world.events("request.opened")
    [granted, *_] = await world.events("request.granted")
    rows, _ = await report_of(world, capsys)
    assert [row["id"] for row in rows] == [event.request for event in opened]

    await world.start(FORMAT_1_POLICY)
    for who in ("ana", "ben", "ada"):
        assert ids(await history(world, who, "granted")) == [granted.request]
    assert ids(await history(world, "fay", "granted")) == []


@pytest.mark.slow
async def test_the_index_forgets_the_words_of_what_retention_deletes(world, redis_server):
    await world.start(audit_retention=timedelta(days=90))
    await decided(world, "ben", name="forgettable")
    await followed(world)
    between = (await world.store.load()).now
    kept = await decided(world, "ben", name="lasting")
    await followed(world)

    update = await audit_index.IndexUpdate.begin(world.store)
    assert await update.forget(before=between)
    await update.commit(last=update.last)
    assert ids(await history(world, "cy")) == [kept]
    with redis_server.client() as redis:
        terms = redis.hkeys(f"{world.store.prefix}audit:segment:0")
    assert "lasting" in terms
    assert "forgettable" not in terms


async def test_a_name_is_not_lost_to_a_look_up_that_fails(world):
    await world.start()
    card = await world.ask()
    await world.advance(minutes=11)
    world.slack.fail("users.info", status=500, times=8, when=lambda a: a["user"] == "UADA")
    await world.command("ada", f"override {id_of(card)} deny not today")
    assert id_of(card) in (await history(world, "ana", "Ada")).shown
