"""What a request may carry besides its call: a session, a purpose, a link, or no channel."""

import asyncio

from tests.api.kit import GATES
from tests.support.world import id_of

PUSH = {"tool": "Bash", "arguments": {"command": "git push"}}
LS = {"tool": "Read", "arguments": {}}


async def test_api_tools_may_be_patterns(api):
    await api.start(GATES)
    assert (await api.ask("a", tool="git_commit"))["status"] == "pending"
    assert (await api.ask("b", tool="gitcommit")).error == (422, "invalid", "tool")


async def test_a_sessions_cards_share_a_thread_even_when_asked_at_once(api, world):
    await api.start(GATES)
    mine = {"session": "s 1", "requester": "UANA"}
    ours = await asyncio.gather(*(api.ask(key, **PUSH, **mine) for key in "abc"))
    others = [
        await api.ask("d", **PUSH, **mine | {"session": "s 2"}),
        await api.ask("e", **PUSH, **mine | {"requester": "UZED"}),
        await api.ask("f", **PUSH, **mine, caller="other"),
    ]
    await world.settle()
    await world.restart()
    ours.append(await api.ask("g", **PUSH, **mine))
    await world.settle()
    threads = {id_of(card): card.thread_ts or card.ts for card in api.cards()}
    assert len({threads[request["id"]] for request in ours}) == 1
    assert len({threads[request["id"]] for request in (ours[0], *others)}) == 4

    await world.press("ben", await api.card(ours[-1]), "Approve")
    await api.report(ours[-1], "running")
    await api.report(ours[-1], "failed")
    await world.settle()
    (note,) = [one for one in world.slack.all_messages() if "Its card has the" in one.shown]
    assert note.thread_ts == threads[ours[0]["id"]]


async def test_a_session_whose_first_card_was_deleted_starts_a_new_thread(api, world):
    await api.start(GATES)
    mine = {"session": "s", "requester": "UANA"}
    world.slack.delete(await api.card(await api.ask("a", **PUSH, **mine)))
    await world.settle()
    for key in "bc":
        await api.ask(key, **PUSH, **mine)
        await world.settle()
    second, third = api.cards()
    assert third.thread_ts == second.ts


async def test_an_approval_that_a_pause_holds_stays_in_its_requesters_lists(api, world):
    await api.start()
    await world.command("ada", "pause")
    request = await api.approved(requester="UANA")
    assert "Cancel" in (await world.home("ana")).buttons
    await world.press("ana", await world.command("ana"), "Cancel")
    assert (await api.read(request))["status"] == "cancelled"


async def test_an_approval_in_advance_covers_its_session_and_no_other(api, world):
    await api.start(GATES)
    mine = {"session": "s", "requester": "UANA"}
    card = await api.card(await api.ask("a", **PUSH, **mine))
    (label,) = [label for label in card.buttons if label.startswith("Approve for 1h")]
    await world.press("ben", card, label)
    assert (await api.ask("b", **PUSH, **mine))["decision"]["how"] == "grant"
    strangers = [{"session": "t"}, {"session": None}, {"requester": "UZED"}, {"caller": "other"}]
    for number, change in enumerate(strangers):
        assert (await api.ask(f"k{number}", **PUSH, **mine | change))["status"] == "pending"
    await world.advance(hours=1)
    assert (await api.ask("c", **PUSH, **mine))["status"] == "pending"


async def test_the_card_shows_the_purpose_as_text_and_the_link_with_its_url(api, world):
    await api.start()
    link = "https://ci.example.com/runs/7?attempt=2&x=a%20b#step:3"
    card = await api.card(await api.ask(purpose="<!channel> *ship* it", link=link))
    assert "@channel *ship* it" in card.shown
    assert "broadcast" not in str(card.layout())
    assert link in card.shown
    assert link in card.links
    misleading = ("javascript:alert(1)", "https://ci.example.com@evil.example", "https://a/b|c", "")
    for bad in (*misleading, "https://a/?key=xoxb-123456789012-123456789012-abcdefghijklmnop"):
        assert (await api.ask("bad", link=bad)).error == (422, "invalid", "link"), bad


async def test_without_a_channel_the_card_goes_to_the_requesters_dm(api, world):
    await api.start()
    assert (await api.ask(channel=None)).error == (422, "invalid", "channel")
    fields = {"channel": None, "requester": "ana@example.com", "session": "s"}
    assert [(await api.ask(key, **fields)).code for key in "aab"] == [201, 200, 201]
    await world.settle()
    first, second = [
        one for one in world.slack.all_messages() if one.channel == world.dm_cards("ana")[0].channel
    ]
    assert (api.cards(), second.thread_ts) == ([], first.ts)
    await world.press("ben", world.dm_cards("ben")[0], "Approve")
    assert "Approved" in first.shown


async def test_a_quiet_call_is_audited_and_troubles_nobody(api, world):
    await api.start(GATES, open_requests=1)
    await api.ask("a", **PUSH)
    assert (await api.ask("b", **PUSH)).code == 429
    await api.call("POST", f"/v1/requests/{id_of(await api.card())}/cancel")
    await api.ask("c", **PUSH)
    await world.settle()
    before = len(world.slack.all_messages())
    for key, ending in (("silent", None), ("failed", "failed"), ("lost", "unknown")):
        quiet = await api.ask(key, **LS, session="s")
        assert (await api.report(quiet, "running", timeout=60)).code == 200
        if ending:
            assert (await api.report(quiet, ending))["status"] == ending
    await world.advance(minutes=2)
    assert (await api.ask("silent", **LS))["status"] == "unknown"
    assert len(world.slack.all_messages()) == before
    assert [event.tool for event in await world.events("request.unknown")] == ["Read"] * 2
