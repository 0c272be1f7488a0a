"""Clearing a queue from `/approvals`, Home and One by one."""

import re

from bot.queries import lists
from tests.support.world import POLICY, call, id_of

ALONE = "admins: UADA\ndefaults: {approvers: UBEN, expire: 30d, remind: never}"


def ids_in(shown):
    return re.findall(r"^([A-Z0-9]{6}) · ", shown, re.M)


def outline(view):
    """The kind of each block and its number of lines, which together make its height."""
    return [(block.kind, len(block.children)) for block in view.layout()]


async def ask_many(world, count, who="ana", name="b"):
    calls = (call("delete_branch", name=f"{name}{n}") for n in range(count))
    said = await world.say(who, " ".join(calls))
    return [id_of(card) for card in world.cards(said)]


async def pages(world, who, view, label):
    seen = [ids_in(view.shown)]
    while "This is the last page." not in view.shown:
        await world.press(who, view, label)
        seen.append(ids_in(view.shown))
    return seen


async def test_a_decided_row_keeps_its_place_on_its_page(world):
    await world.start(ALONE)
    ids = await ask_many(world, 14)
    page = await world.command("ben")
    assert "Pending requests: 14" in page.shown
    forwards = await pages(world, "ben", page, "Next page")
    assert ([id for some in forwards for id in some], len(forwards)) == (ids, 3)
    await world.press("ben", page, "Previous page")
    rows, before, told = ids_in(page.shown), outline(page), len(world.slack.ephemerals("ben"))
    await world.advance(seconds=1)
    assert rows[-1] == forwards[1][-1]

    await world.press("ben", page, "Approve")
    assert (ids_in(page.shown), outline(page)) == (rows, before)
    assert page.buttons[:3] == ["👍 Approved", "Approve", "Deny"]
    await world.press("ben", page, page.buttons[0])
    assert "Pending requests: 13" in page.shown
    assert len(await world.events("request.approved")) == 1
    assert len(world.slack.ephemerals("ben")) == told

    own = await world.command("ana")
    rows = ids_in(own.shown)
    await world.press("ana", own, "Cancel")
    assert (ids_in(own.shown), own.buttons[0]) == (rows, "⚪ Cancelled")


async def test_home_reaches_each_request_once_and_follows_changes(world):
    await world.start(ALONE)
    ids = await ask_many(world, 12)
    home = await world.home("ben")
    assert "Waiting for you: 12" in home.shown
    assert await pages(world, "ben", home, "Next page") == [ids[:5], ids[5:10], ids[10:]]

    await world.command("ana", f"cancel {ids[10]}")
    new = id_of(await world.ask())
    await world.until(lambda: "⚪ Cancelled" in home.buttons and new in home.shown)
    assert ids_in(home.shown) == [*ids[10:], new]

    await world.command("ada", f"escalate {new}")
    assert ids_in((await world.home("ada")).shown) == [new]


async def test_a_home_is_sent_only_when_it_differs_and_only_for_a_while(world):
    await world.start(ALONE)
    await world.home("fin")
    await world.advance(minutes=31)
    await world.home("zed")
    home = await world.home("ben")
    await world.ask(who="fin")
    await world.until(lambda: "Waiting for you: 1" in home.shown)
    await world.settle()
    sent = [one.args["user_id"] for one in world.slack.calls if one.method == "views.publish"]
    assert (sent.count("UFIN"), sent.count("UZED")) == (1, 1)


async def test_one_by_one_shows_its_bundle_alone_and_stays_true(world):
    await world.start(ALONE)
    await world.ask(who="zed")
    ids = await ask_many(world, 6)
    [summary] = [dm for dm in world.slack.dms("ben") if "One by one" in dm.buttons]
    await world.press("ben", summary, "One by one")
    modal = world.slack.modal("ben")
    await world.press("ben", modal, "Deny", nth=1)
    assert (ids_in(modal.shown), "Still waiting: 5" in modal.shown) == (ids, True)
    await world.press("ben", summary, "Approve all")
    await world.until(lambda: set(modal.buttons) == {"✅ Done", "🚫 Denied"})
    assert len(world.effects) == 5


async def test_what_is_approved_during_a_pause_can_still_be_cancelled(world):
    await world.start()
    card = await world.ask()
    await world.command("ada", "pause deploy freeze")
    await world.press("ben", card, "Approve")
    home, own = await world.home("ana"), await world.command("ana")
    assert ids_in(home.shown) == ids_in(own.shown) == [id_of(card)]
    others = [await world.command("ada", text) for text in ("", "all", "grants")]
    assert all("Gated tools are paused" in view.shown for view in (home, own, *others))
    await world.press("ana", own, "Cancel")
    await world.command("ada", "resume")
    assert world.effects == []


async def test_a_form_names_its_request_and_refuses_before_anyone_types(world):
    await world.start(POLICY + "  edit: true")
    card = await world.ask()
    for label in ("Deny with reason…", "Edit and approve…"):
        await world.press("zed", card, label)
        refusal = world.slack.modal("zed")
        assert ("not among those" in refusal.shown, "submit" in refusal.content) == (True, False)
        await world.slack.close_modal("zed")
    assert [event.by for event in await world.events("action.refused")] == ["UZED"] * 2
    await world.press("ben", card, "Deny with reason…")
    assert f"Delete branch: old\n{id_of(card)}" in world.slack.modal("ben").shown


async def test_nobodys_own_copy_has_a_button_that_must_refuse_them(world):
    await world.start(POLICY + "  quorum: 2")
    said = await world.say("ana", call("delete_branch", name="old"), channel="dm")
    [own], [bens], [cys] = world.cards(said), world.dm_cards("ben"), world.dm_cards("cy")
    assert (own.buttons, "Asked in a DM" in bens.shown, bens.links) == (["Cancel"], True, [])
    assert "because you are in @oncall" in bens.shown
    await world.press("ben", bens, "Approve")
    assert bens.buttons == ["Deny", "Deny with reason…"]
    await world.command("ada", f"reassign {id_of(own)} @zed")
    assert cys.buttons == []


async def test_a_revoked_grant_keeps_its_row_and_everyone_concerned_hears(world):
    await world.start(POLICY + "  grant: 1h")
    cards = [await world.ask(), await world.ask()]
    for card in cards:
        await world.press("ben", card, "Approve for 1h in this thread")
    page = await world.command("ada", "grants")
    assert "delete_branch for @ana in #ops" in page.shown
    await world.press("ada", page, "Revoke")
    assert page.buttons == ["⚪ Ended", "Revoke"]
    told = [world.thread(cards[0])[-1], world.slack.dms("ben")[-1], world.slack.dms("ana")[-1]]
    assert all(f"Ada revoked grant {id_of(cards[0])}" in message.shown for message in told)


async def test_a_list_too_long_to_count_says_so_and_skips_nothing(world, monkeypatch):
    monkeypatch.setattr(lists, "MOST_READ", 3)
    await world.start()
    await ask_many(world, 13, who="ben")
    [wanted] = await ask_many(world, 1)
    home = await world.home("ben")
    assert "Waiting for you: about" in home.shown
    await world.press("ben", home, "Next page")
    assert ids_in(home.shown.partition("Asked by you")[0]) == [wanted]
