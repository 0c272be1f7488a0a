"""Commands and searches in people's own words, and the forms that open where words fail."""

import re
from itertools import product

import pytest

from handlers.inbound.commands import WORDS
from tests.stories.test_commands import ids_in
from tests.stories.test_history import decided, denied_by_rule, ids
from tests.support.trail import followed, history
from tests.support.world import POLICY, call, id_of

TWO_STAGES = "admins: UADA\ndefaults: {stages: [{approvers: UBEN}, {approvers: UCY}]}"


async def form_for(world, who, text):
    assert (await world.slack.command(who, f"/approvals {text}")).acked
    return world.slack.modal(who)


async def test_history_finds_what_people_ask_for_and_only_what_they_may_see(world):
    await world.start()
    monitor = await decided(world, "ben", tool="pay", to="monitor expense", amount=199.5)
    laptop = await decided(world, "cy", "Deny", tool="pay", to="laptops for 12,30", amount=1200.5)
    card = await world.ask(who="ben", name="shipping")
    await world.press("cy", card, "Approve")
    for search, found in {
        "expenses": [monitor],
        "laptop": [laptop],
        "shipped": [id_of(card)],
        "approved by Ben": [monitor],
        "Cy\u2019s denials": [laptop],
        "asked by ben": [id_of(card)],
        "decided by @cy": [id_of(card), laptop],
        "rejected": [laptop],
        "what did Cy decline today?": [laptop],
        "199,50": [monitor],
        "€1.200,50": [laptop],
        "12,30": [laptop],
        "who approved the monitor?": [monitor],
    }.items():
        page = await history(world, "ada", search)
        assert (ids(page), "No exact match" in page.shown) == (found, False), search
    assert ids(await world.command("ben", "find approved by me")) == [monitor]

    page = await world.command("ada", "search approved pricey monitors")
    assert (ids(page)[0], laptop in page.shown) == (monitor, False)
    assert "Nothing has “pricey”" in page.shown
    assert "at other times" in (await history(world, "ada", "monitor last year")).shown
    for search in ("monitors pricey", "monitor last year", "approved by ben"):
        assert "No decided requests" in (await history(world, "zed", search)).shown
    own = await world.ask(who="zed", name="mine")
    await world.command("zed", f"cancel {id_of(own)}")
    assert "Nothing has “monitor”" in (await history(world, "zed", "mine monitor")).shown


async def test_the_best_matches_have_pages(world):
    await world.start()
    await denied_by_rule(world.store, [(f"A{n:05}", "old " + "tree" * (n == 1)) for n in range(9)])
    await denied_by_rule(world.store, [(f"B{n:05}", "new") for n in range(3)])
    page = await history(world, "ana", "old trees gone")
    assert ids(page) == ["A00001"]
    page = await history(world, "ana", "old gone")
    await world.press("ana", page, "More")
    assert (ids(page), "Better" in page.buttons) == (["A00002", "A00001", "A00000"], True)


async def test_homes_history_has_a_box_filters_and_links_that_outlast_the_request(world):
    await world.start()
    card = await world.ask(name="alpha")
    await world.press("ben", card, "Approve")
    denied = await decided(world, "cy", "Deny", name="beta")
    await world.say("ana", call("delete_branch", name="private"), channel="dm")
    await world.press("ben", world.dm_cards("ben")[-1], "Approve")
    await followed(world)
    await world.advance(days=40)

    await world.press("ben", await world.home("ben"), "History")
    modal = world.slack.modal("ben")
    assert (len(ids(modal)), len(modal.links)) == (3, 2)
    await world.submit("ben", {"Search": "alpha"})
    assert (ids(modal), card.thread_ts.replace(".", "") in modal.links[0]) == ([id_of(card)], True)
    await world.press("ben", modal, "Filters…")
    filters = {"Outcome": "Denied", "Person": "cy", "Their part": "Decided", "from": "2020-01-01"}
    await world.submit("ben", filters | {"Search": ""})
    assert (ids(modal), "No exact" in modal.shown) == ([denied], False)
    await world.press("ana", await history(world, "ana", "decided by @cy"), "Search and filter…")
    await world.submit("ana", {})
    assert ids(world.slack.modal("ana")) == [denied]


async def test_a_cover_is_credited_to_the_delegate(world):
    await world.start(TWO_STAGES)
    await world.command("ben", "away until Monday @zed")
    card = await world.ask()
    for who in ("zed", "cy"):
        await world.press(who, card, "Approve")
    assert "Approved by Zed (covering for Ben), Cy ·" in (await history(world, "ana")).shown


async def test_a_revocation_is_in_its_requests_history(world):
    await world.start(POLICY + "rules: [{tool: delete_branch, grant: 1h}]")
    card = await world.ask()
    await world.press("ben", card, next(one for one in card.buttons if "for 1h" in one))
    await form_for(world, "ben", "revoke the branch one")
    await world.submit("ben", {})
    assert "advance revoked by @ben" in (await world.command("ana", id_of(card).lower())).shown


@pytest.mark.slow
async def test_previous_page_leads_back_to_the_oldest(world):
    await world.start()
    who = "ada"
    made = [id_of(await world.ask(name=f"{n}" + "é" * 40 * (n % 3))) for n in range(11)]
    page, seen = await world.command(who), []
    for label, end in (("Next page", "last"), ("Previous page", "first")):
        seen = ids_in(page.shown)
        for _ in made:
            if f"is the {end} page" not in page.shown:
                await world.press(who, page, label)
                seen += ids_in(page.shown)
        assert set(seen) == set(made)
    assert ids_in(page.shown)[0] == made[0]


async def test_no_command_ends_in_a_usage_line_or_acts_on_a_guess(world):
    await world.start()
    card = await world.ask()
    before, odd = card.shown, ("", "blah, blah ~: @nobody 13/13", "x" * 3000)
    words = [*(set(WORDS) - {"pause"}), "cancl", "overide", "frobnicate"]
    for who, word, rest in [*product(["ada"], words, odd), *product(["zed"], words, odd[1:2])]:
        told = len(world.slack.ephemerals(who))
        if await form_for(world, who, f"{word} {rest}"):
            await world.slack.close_modal(who)
        else:
            await world.settle()
            [answer] = world.slack.ephemerals(who)[told:]
            assert not re.match("Nothing was done|Write it|I could not", answer.shown), word
            assert "deployments" not in answer.shown
    assert "Nothing has changed" not in (await form_for(world, "ana", f"cancl {id_of(card)}")).shown
    assert card.shown == before


async def test_a_request_is_picked_by_its_words_among_ones_own(world):
    await world.start()
    monitor, laptop = await world.ask(name="monitor"), await world.ask(name="laptop")
    await world.ask(who="zed", name="laptop-of-zed")
    assert id_of(monitor) in (await world.command("ana", "show monitors")).shown
    assert "no request for you to cancel" in (await world.command("fin", "cancel laptop")).shown
    assert "Only an admin" in (await world.command("ben", f"override {id_of(laptop)}")).shown
    form = await form_for(world, "ana", "cancel the laptop, found one")
    assert ("zed" in str(form.content), "Cancelled" in laptop.shown) == (False, False)
    await world.submit("ana", {})
    assert ("found one" in laptop.shown, "Cancelled" in monitor.shown) == (True, False)
    assert "is cancelled" in world.told("ana")
    assert not any("cancelled" in dm.shown for dm in world.slack.dms("ben") if not id_of(dm))


async def test_words_near_a_command_lead_to_what_was_meant(world):
    await world.start()
    card, other = await world.ask(name="laptop"), await world.ask(name="desk")
    for words in ("approve laptop", "pending", f"status {id_of(card)}"):
        assert "Approve" in (await world.command("ben", words)).buttons
    await world.command("ada", "pause")
    assert "Resumed" in (await world.command("ada", "unpause")).shown
    for words in ("cancel {} {}", "cancel {} and {}"):
        form = await form_for(world, "ana", words.format(id_of(card), id_of(other)))
        assert ("one at a time" in form.shown, "Cancelled" in card.shown) == (True, False)
        await world.slack.close_modal("ana")
    await form_for(world, "ada", f"reassign {id_of(card)} to me")
    await world.submit("ada", {})
    assert "Waiting for Ada" in card.shown


async def test_a_reassignment_takes_a_reason_and_a_doubt_opens_its_form(world):
    await world.start()
    card = await world.ask()
    for words in ("{} to zed", "{}? @zed", "@zed {}", "{} @zed or @fin"):
        assert await form_for(world, "ada", "reassign " + words.format(id_of(card)))
        await world.slack.close_modal("ada")
    assert world.slack.dms("zed") == []
    told = await world.command("ada", f"reassign {id_of(card)} to @zed, Ben is {{ill}}")
    assert told.shown.endswith("to @zed. Reason: Ben is {ill}")
    assert "Ben is {ill}" in world.slack.dms("ben")[-1].shown


async def test_an_admin_takes_a_request_and_approves_it_without_typing(world):
    await world.start()
    card = await world.ask()
    assert "Reassign…" not in (await world.command("ben")).buttons
    listed = await world.command("ada")
    await world.press("ada", listed, "Escalate…")
    await world.submit("ada", {"Also ask": "zed"})
    assert len(world.dm_cards("zed")) == 1
    await world.press("ada", listed, "Reassign…")
    await world.submit("ada", {"Give it to": "ada"})
    await world.press("ada", world.dm_cards("ada")[-1], "Approve with a reason…")
    assert world.effects == []
    await world.submit("ada", {"Reason": "prod is down"})
    assert (len(world.effects), "prod is down" in card.shown) == (1, True)


async def test_an_override_from_a_form_counts_only_for_what_it_showed(world):
    await world.start()
    card = await world.ask(name="main")
    await form_for(world, "ada", "override approve main it is urgent")
    await world.submit("ada", {})
    assert 'name: "main"' in world.slack.modal("ada").shown
    await world.say("ana", "wait, not yet", thread=card)
    await world.submit("ada", {})
    assert (world.effects, "has written since" in world.told("ada")) == ([], True)
    form = await form_for(world, "ada", f"override {id_of(card)}")
    assert "wait, not yet" in form.shown
    await world.submit("ada", {"Decision": "Approve", "Reason": "read it"})
    assert len(world.effects) == 1


@pytest.mark.parametrize(
    ("command", "did"),
    [("cancel {} too late", "cancelled"), ("override {} deny too late", "and denied")],
)
async def test_those_who_held_or_approved_it_hear_what_an_admin_did(world, command, did):
    await world.start(TWO_STAGES)
    card = await world.ask()
    await world.press("ben", card, "Approve")
    await world.command("ada", command.format(id_of(card)))
    for who in ("ben", "cy"):
        told = world.slack.dms(who)[-1].shown
        assert re.match(f"Ada .*{did} .*Reason: too late", told)
        assert ("no longer need" in told) == (who == "cy")


@pytest.mark.parametrize("blocks_a_page", [45, 2])
async def test_an_override_shows_the_whole_of_a_cut_call_before_its_yes(
    world, monkeypatch, blocks_a_page
):
    monkeypatch.setattr("handlers.views.pages._BLOCKS_A_PAGE", blocks_a_page)
    await world.start()
    plan = "".join(f"line {number}{' of the plan' * 4}\n" for number in range(300))
    card = await world.ask(name=plan)
    shown = (await form_for(world, "ada", f"override {id_of(card)} approve the fix")).shown
    while "line 299 of" not in shown:
        await world.submit("ada", {})
        shown += world.slack.modal("ada").shown
    assert len(set(re.findall(r"line \d+ of", shown))) == 300
    assert world.effects == []
    await world.submit("ada", {})
    assert len(world.effects) == 1
