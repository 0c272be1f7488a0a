"""No click decides what the person did not aim at."""

import pytest
from playwright.async_api import expect

from bot.queries import lists
from tests.stories.test_lists import ALONE, ask_many, ids_in, outline
from tests.support.world import POLICY, id_of

PAGE_BUTTONS = ["Previous page", "Next page"]


async def no_time_passes(world):
    """Put the clock back, so that the next press is within the second however slow the test is."""
    await world.advance(seconds=-60)


async def a_second_passes(world):
    await world.advance(seconds=61)


async def approvals(world):
    return [event.request for event in await world.events("request.approved")]


async def open_list(world):
    return await world.command("ben")


async def open_home(world):
    return await world.home("ben")


async def open_one_by_one(world):
    [summary] = [dm for dm in world.slack.dms("ben") if "One by one" in dm.buttons]
    await world.press("ben", summary, "One by one")
    return world.slack.modal("ben")


@pytest.mark.parametrize("opened", [open_list, open_home, open_one_by_one])
async def test_a_decision_just_after_a_page_turn_does_not_count(world, monkeypatch, opened):
    monkeypatch.setattr(lists, "MODAL_SIZE", 6)
    await world.start(ALONE)
    await world.start(ALONE)
    await ask_many(world, 7)
    view = await opened(world)
    await world.press("ben", view, "Next page", via=0)
    rows, before, messages = ids_in(view.shown), outline(view), len(world.slack.dms("ben"))
    await no_time_passes(world)
    await world.press("ben", view, "Approve", via=1)
    assert (await approvals(world), "Not counted" in view.shown) == ([], True)
    assert (ids_in(view.shown), outline(view)) == (rows, before)
    assert len(world.slack.dms("ben")) == messages

    await a_second_passes(world)
    await world.press("ben", view, "Approve")
    assert (await approvals(world), "Not counted" in view.shown) == (rows[:1], False)


@pytest.mark.parametrize("opened", [open_list, open_home, open_one_by_one])
async def test_page_buttons_stay_when_one_page_is_left(world, monkeypatch, opened):
    monkeypatch.setattr(lists, "MODAL_SIZE", 6)
    await world.start(ALONE)
    ids = await ask_many(world, 7)
    view = await opened(world)
    before = outline(view)
    for id in ids[5:]:
        await world.command("ana", f"cancel {id}")
    for _ in range(3):  # In quick succession, which is fine while nothing moves.
        await world.press("ben", view, "Approve", nth=2)
    assert (await approvals(world), outline(view)[: len(before) - 3]) == (ids[2:5], before[:-3])
    for label in PAGE_BUTTONS:
        await world.press("ben", view, label)
        assert [one for one in view.buttons if one in PAGE_BUTTONS] == PAGE_BUTTONS
        assert "No other page is left." in view.shown


async def test_a_card_that_a_list_has_moved_is_covered_and_other_people_are_not(world):
    await world.start()
    await ask_many(world, 7, who="zed")
    card = await world.ask()
    await world.press("ben", await world.command("ben"), "Next page")
    await no_time_passes(world)
    await world.press("ben", world.dm_cards("ben")[-1], "Deny")
    assert ("did not count" in world.told("ben"), "Approve" in card.buttons) == (True, True)
    await world.press("cy", card, "Approve")
    assert await approvals(world) == [id_of(card)]


async def test_a_row_that_arrives_on_home_and_pushes_another_aside_is_covered(world):
    await world.start()
    await world.ask(who="ben")
    home = await world.home("ben")
    assert home.buttons[:2] == ["Away…", "Cancel"]
    await world.ask()
    await world.until(lambda: home.buttons[1] == "Approve")
    await world.settle()
    await no_time_passes(world)
    await world.press("ben", home, "Approve")
    assert (world.effects, "Not counted" in home.shown) == ([], True)


async def test_the_list_of_grants_is_covered(world):
    await world.start(POLICY + "  grant: 1h")
    for _ in range(7):
        card = await world.ask()
        await world.press("ben", card, next(one for one in card.buttons if "for 1h" in one))
    view = await world.command("ben", "grants")
    await world.press("ben", view, "Next page")
    await no_time_passes(world)
    await world.press("ben", view, "Revoke")
    assert (view.buttons, "Not counted" in view.shown) == (["Revoke", *PAGE_BUTTONS], True)
    await a_second_passes(world)
    await world.press("ben", view, "Revoke")
    assert view.buttons == ["⚪ Ended", *PAGE_BUTTONS]


async def as_ben(world, page):
    await page.set_viewport_size({"width": 1300, "height": 800})
    await page.goto(world.slack.url)
    await page.get_by_role("button", name="Ben", exact=True).click()
    await expect(page.get_by_role("button", name="One by one")).to_be_visible()


async def middle_of(button):
    while not (box := await button.bounding_box()):
        pass  # A redraw has just replaced it.
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.slow
async def test_in_a_browser_a_double_click_on_previous_page_decides_nothing(world, page):
    await world.start(ALONE)
    ids = await ask_many(world, 7)
    await as_ben(world, page)
    await page.get_by_role("textbox", name="Message").fill("/approvals")
    await page.keyboard.press("Enter")
    approve = page.get_by_role("button", name="Approve", exact=True)
    previous, following = (page.get_by_role("button", name=label) for label in PAGE_BUTTONS)

    async def approve_all_but(skipped):
        while (left := await approve.count()) > skipped:
            await approve.nth(skipped).click()
            await expect(approve).to_have_count(left - 1)

    await expect(following).to_be_visible()
    await approve_all_but(2)
    await following.click()
    await expect(page.get_by_text("This is the last page.")).to_be_visible()
    await world.settle()
    await world.advance(seconds=1)
    await approve_all_but(0)

    pointer = await middle_of(previous)
    await page.mouse.click(*pointer)
    await expect(approve).to_have_count(2)
    assert await middle_of(previous) == pytest.approx(pointer, abs=2)
    await page.mouse.click(*pointer)
    await world.settle()
    assert await approvals(world) == ids[2:]


@pytest.mark.slow
async def test_in_a_browser_a_dialog_stays_where_it_was_scrolled(world, page):
    await world.start(ALONE)
    ids = await ask_many(world, 12)
    await as_ben(world, page)
    await page.get_by_role("button", name="One by one").click()
    dialog = page.get_by_role("dialog")
    button = dialog.get_by_role("button", name="Approve", exact=True).nth(8)
    await button.scroll_into_view_if_needed()
    x, y = await middle_of(button)
    await page.mouse.click(x, y)
    result = dialog.get_by_role("button", name="Approved")
    await expect(result).to_have_count(1)
    assert (await middle_of(result))[1] == pytest.approx(y, abs=2)
    await page.mouse.click(x, y)
    await world.settle()
    assert await approvals(world) == [ids[8]]


async def test_previous_page_leads_back_to_the_oldest_request(world):
    await world.start()
    for number in range(7):
        await world.ask(name=f"branch{number}")
    page = await world.command("ben")
    for label in ("Next page", "Previous page"):
        await world.press("ben", page, label)
    assert "branch0" in page.shown
