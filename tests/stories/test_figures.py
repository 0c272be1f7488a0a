"""The figures count what the trail holds, for admins alone, and no longer than the trail lasts."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from bot.audit import counting
from bot.queries import stats
from bot.queries.figures import add_up, read_span
from bot.text.dates import DateError
from handlers.views import charts
from handlers.views import stats_page as views
from handlers.views.blocks import Renderer
from nodgate.sandbox.blocks import checked_blocks, checked_view
from nodgate.sandbox.errors import ViolationError
from store import audit, figures
from store.records.tallies import Tally
from tests.api.kit import Api, session
from tests.formats import dumps
from tests.support.trail import report_of

POLICY = """
admins: [UADA]
api_tools: [Read, credit]
defaults: {approvers: "@oncall", remind: never, expire: 1h}
rules:
  - {name: reading, tool: Read, action: allow, quiet: true}
  - {name: frozen, tool: credit, when: args.amount > 999, action: deny}
  - name: small
    tool: credit
    when: args.amount < 50
    action: allow
    limits: {sum: args.amount, max: 100, per: 7d}
"""
NOW = datetime(2027, 3, 31, 10, 20, tzinfo=ZoneInfo("Europe/Berlin"))


async def count_all(store):
    while await counting.count_page(store):
        pass


async def everything(store):
    return await stats.gather(store, None, datetime(2000, 1, 1, tzinfo=UTC), None)


@pytest.mark.slow
async def test_an_admin_gets_the_figures_in_slack_and_in_the_terminal(world):
    async with session() as http:
        api = Api(world, http)
        await api.start(POLICY)
        for key, amount in enumerate((30, 5000, 70)):
            await api.ask(f"r{key}", tool="credit", arguments={"amount": amount})
        for key in "ab":
            await api.ask(key, tool="Read")
    approved, denied = await world.ask(name="a"), await world.ask(name="b")
    await world.advance(minutes=10)
    await world.press("ben", approved, "Approve")
    await world.advance(minutes=20)
    await world.press("cy", denied, "Deny")
    await world.advance(hours=1)
    await world.ask(name="c")

    for shown in ((await world.command("ada", "stats")).shown, (await world.home("ada")).shown):
        assert "4 asked: 1 approved, 1 denied, 1 expired, 1 pending." in shown
        assert "3 allowed, 1 refused without asking." in shown
        assert "Waits: median 20m" in shown
        assert "credit: 1 expired, 1 allowed, 1 refused" in shown
        assert "reading: 2 allowed" in shown
        assert "@cy: 1 denied · median 30m" in shown
        assert "small: ███░░░░░░░ 30 used of 100 of args.amount in 7d" in shown
        assert "\nApproved: " in shown
    assert "No requests." in (await world.command("ada", "Report  March 2024")).shown
    assert "cannot tell when “soon”" in (await world.command("ada", "summary soon")).shown
    assert "Only an admin" in (await world.command("ben", "stats")).shown
    assert "Figures" not in (await world.home("ben")).shown

    world.slack.fail("response_url", "invalid_blocks", status=404)
    assert "█ Approved ▓ Denied" in (await world.command("ada", "stats 7d")).shown
    world.slack.fail(
        "views.publish",
        "invalid_arguments",
        times=None,
        when=lambda call: any(one["type"] == charts.CHART for one in call["view"]["blocks"]),
    )
    assert "█ Approved ▓ Denied" in (await world.home("ada")).shown

    printed = json.loads((await world.cli("stats", "--json", "since", "yesterday"))[1])
    assert (printed["asked"], printed["allowed"], printed["limits"][0]["used"]) == (4, 3, 30)
    assert [one["name"] for one in printed["approvers"]] == ["Ben", "Cy"]
    assert "Ben (UBEN)" in (await world.cli("stats"))[1]

    await world.kill()
    await count_all(world.store)
    counted = await everything(world.store)
    await figures.reset(world.store)
    assert (await everything(world.store)).total.counts == counted.total.counts
    await count_all(world.store)
    while await counting.forget(world.store, before=world.store.clock() - timedelta(minutes=30)):
        pass
    assert (await everything(world.store)).total.counts == {"pending": 1}


@pytest.mark.parametrize("dump", sorted(dumps.FOLDER.glob("format-*.json")), ids=lambda p: p.stem)
async def test_earlier_formats_are_counted_as_the_report_lists_them(
    world, redis_server, dump, capsys, monkeypatch
):
    with redis_server.client() as redis:
        await dumps.restore(world, redis, dump)
    await figures.reset(world.store)  # A later format's dump has its counts.
    uncounted = await everything(world.store)
    rows, _ = await report_of(world, capsys)
    read = audit.read
    monkeypatch.setattr(audit, "PAGE", 3)
    monkeypatch.setattr(audit, "read", lambda *args, **options: read(*args, **options, count=3))
    assert (await stats.gather(world.store, None, uncounted.since, None, most_pages=1)).is_behind
    await asyncio.gather(count_all(world.store), count_all(world.store))  # As two replicas would.
    total = (await everything(world.store)).total
    assert total.counts == uncounted.total.counts
    assert total.counts.total() == len(rows) > 10
    by_hand = [row for row in rows if row["decision"] == "approved" and row["how"] == "vote"]
    assert total.counts["approved"] == len(by_hand) > 0


@pytest.mark.parametrize(
    ("typed", "since", "until"),
    [
        ("", "03-01 10:15", None),
        ("last month", "02-01 00:00", "03-01 00:00"),
        ("for the last 2 hours", "03-31 08:15", None),
        ("Week", "03-29 00:00", None),
        ("since February", "02-01 00:00", None),
        ("yesterday", "03-30 00:00", "03-31 00:00"),
        ("2027-03-28", "03-28 00:00", "03-29 00:00"),
        ("3000d", "01-12 10:15", None),
    ],
)
def test_any_period_with_any_names_can_be_drawn(typed, since, until):
    span = read_span(typed, now=NOW)
    assert [edge and f"{edge:%m-%d %H:%M}" for edge in span] == [since, until]
    first, vote = span[0].timestamp(), ("UBEN", "approved", 5)
    tallies = [
        (Tally(first + n, f"<!channel>{n}" + "😀" * 99, f"{n}" * 99, "approved", 5, (vote,)), 9999)
        for n in range(-1, 50)
    ]
    found = add_up(tallies, *span, NOW)
    assert found.total.asked == sum(step.asked for step in found.steps.values()) == 50 * 9999
    drawn = views.as_message(found, Renderer())
    checked_blocks(drawn["blocks"])
    checked_blocks(charts.in_text(drawn)["blocks"])


@pytest.mark.parametrize("typed", ["2031-01", "0001-01-01", "9999-12-31", "01/02/2027"])
def test_a_doubtful_period_is_refused(typed):
    with pytest.raises(DateError):
        read_span(typed, now=NOW)


@pytest.mark.parametrize(
    ("blocks", "problem"),
    [
        ([charts.bars("t", "ab", {"x": [1, 2]})] * 3, "3 charts"),
        ([charts.bars("t", "aa", {"x": [1, 2]})], "repeats a category"),
        ([charts.bars("t", ["a" * 21], {"x": [1]})], "the limit is 20"),
        ([charts.bars("t", "a", {"x": ["1"]})], "must be a number"),
    ],
)
def test_the_sandbox_refuses_the_charts_that_slack_does(blocks, problem):
    with pytest.raises(ViolationError, match=problem):
        checked_blocks(blocks)
    title = {"type": "plain_text", "text": "t"}
    with pytest.raises(ViolationError, match="must be one of"):
        checked_view({"type": "modal", "title": title, "blocks": blocks}, "modal")
