"""The demo's page, in a real browser. The stories share one demo, which is slow to start."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
from playwright.async_api import expect

from nodgate.demo import incident

pytestmark = pytest.mark.slow
OVERTAKE_ANAS_LOOK = """() => {
  const real = fetch;
  let release;
  window.fetch = async (url, options) => {
    const isHers = url === "/page/look" && JSON.parse(options.body).person === "ana";
    if (!isHers) return real(url, options);
    if (release) {
      window.fetch = real;
      release();
      await new Promise((resolve) => setTimeout(resolve, 300));
    } else await new Promise((resolve) => (release = resolve));
    return real(url, options);
  };
}"""
"""Has the page's own refresh set out before the look for a click is answered, and end after it."""


def branches_in_git(shell):
    (repository,) = shell.temporary.glob("*/shop.git")
    command = ["git", "--git-dir", repository, "branch", "--format=%(refname:short)"]
    return subprocess.check_output(command, text=True).split()


def rows(shell, file, query):
    (path,) = shell.temporary.glob(f"*/{file}")
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


async def click(within, name):
    await within.get_by_role("button", name=name, exact=True).click()


async def become(page, name, by=None):
    # The switch redraws every message, and a click that spans the redraw is lost.
    await click(page, by or f"Be {name}")
    await expect(page.locator("#people").get_by_role("button", pressed=True)).to_contain_text(name)


async def test_a_visitor_plays_the_demo(shell, page):
    demo = await shell.serve()
    await page.set_viewport_size({"width": 1440, "height": 860})
    await page.goto(demo.url)
    await expect(page.locator("#banner")).to_contain_text("rule-based")

    await an_incident_ends_in_a_rollback(shell, page)
    await approvals_have_their_effects(shell, page)
    await no_control_is_cut_off_on_a_laptop_or_a_phone(page)
    await a_phone_has_the_pickers_and_edits_a_message(page)
    await page.goto("about:blank")
    await a_branch_that_moved_after_its_card_is_not_deleted(shell, demo)

    assert await demo.stop() == (0, "")
    assert shell.leftovers() == []


async def an_incident_ends_in_a_rollback(shell, page):
    thread = page.get_by_role("region", name="Thread")
    reply = thread.get_by_role("textbox", name="Reply")
    services = page.get_by_role("list", name="Services in SQLite")

    await click(page, "@nodgate roll back the service above")
    await expect(thread).to_contain_text("Roll back inventory to v41")
    await become(page, "Ben")
    await click(page, "Ask Ana")
    await expect(reply).to_have_value(incident.QUESTION)
    await reply.press("Enter")
    await expect(thread).to_contain_text(incident.QUESTION)
    await page.evaluate(OVERTAKE_ANAS_LOOK)
    await become(page, "Ana", by="Answer as Ana")
    await expect(reply).to_have_value(incident.ANSWER)
    await reply.press("Enter")
    await become(page, "Ben")
    await expect(thread).to_contain_text(f"has since written:{incident.ANSWER}")
    await expect(services).to_contain_text("inventory v42")
    await click(thread, "Approve")
    await expect(services.get_by_role("listitem")).to_have_text(["checkout v18", "inventory v41"])
    query = "SELECT service, rolled_back_for FROM releases WHERE rolled_back_for IS NOT NULL"
    assert rows(shell, "services.sqlite", query) == [("inventory", incident.ERROR)]


async def approvals_have_their_effects(shell, page):
    thread = page.get_by_role("region", name="Thread")
    branches = page.get_by_role("list", name="Branches in git")

    await click(page, "@nodgate delete new-search")
    await expect(thread).to_contain_text("Rank results by sales")
    await become(page, "Ben")
    await expect(branches).to_contain_text("new-search")
    await click(page, "Approve")
    await expect(thread).to_contain_text("Done")
    await expect(branches).not_to_contain_text("new-search")
    assert "new-search" not in branches_in_git(shell)

    await click(page, "@nodgate expense €480 monitor")
    await expect(page.get_by_role("button", name="Be Maya")).to_be_visible()
    await click(page, "+2 h")
    await become(page, "Omar")
    await click(thread, "Edit and approve…")
    await page.get_by_role("dialog").get_by_role("textbox", name="amount").fill("450")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("list", name="Expenses in SQLite")).to_contain_text("450.00 EUR")
    filed = rows(shell, "ledger.sqlite", "SELECT cents, purpose FROM expenses")
    assert filed == [(45_000, "monitor")]

    await click(page, "@nodgate delete merged branches")
    await become(page, "Ben")
    await click(page, "Approve all")
    await expect(branches.get_by_role("listitem")).to_have_text(["main", "dark-mode"])
    assert branches_in_git(shell) == ["dark-mode", "main"]


async def no_control_is_cut_off_on_a_laptop_or_a_phone(page):
    parts = page.locator("#top, #brand, #people, #advance, #suggestions b")
    cut = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)"
    for width in (1440, 1366, 1280, 1024, 375):
        await page.set_viewport_size({"width": width, "height": 768})
        assert await parts.evaluate_all(cut) == [], width

    await click(page, "Close thread")
    await click(page, "Menu")
    await expect(page.get_by_role("navigation")).to_be_visible()
    await page.keyboard.press("Escape")
    await expect(page.get_by_role("navigation")).to_be_hidden()


async def a_phone_has_the_pickers_and_edits_a_message(page):
    box, dialog = page.get_by_role("textbox", name="Message"), page.get_by_role("dialog")
    messages = page.get_by_role("log", name="Messages")

    await become(page, "Kei", by="Kei Sato")
    await box.fill("/approvals away tomorrow for the dentist")
    await box.press("Enter")
    await expect(dialog.get_by_label("Last day away")).not_to_have_value("")
    await dialog.get_by_label("Who answers for you").select_option(label="Ida Novak")
    await click(dialog, "Save")
    await expect(messages).to_contain_text("(Asia/Tokyo), and @ida answers for you")

    await box.fill("see you, @ida & all")
    await box.press("Enter")
    await click(messages, "Edit message")
    await expect(page.get_by_label("Your message")).to_have_value("see you, @ida & all")
    await page.get_by_label("Your message").fill("so long")
    await click(page, "Save")
    await expect(messages).to_contain_text("so long")
    await click(messages, "Delete message")
    await click(page, "Delete")
    await expect(messages).not_to_contain_text("so long")


async def a_branch_that_moved_after_its_card_is_not_deleted(shell, demo):
    asked = await demo.ask("delete dark-mode", channel="ops")
    await demo.hear("Add a dark theme", asked)

    await demo.hear("Pushed", await demo.ask("push a commit to dark-mode", channel="ops"))
    await demo.approve_as_told(asked)

    await demo.hear("Not run", asked)
    assert "dark-mode" in branches_in_git(shell)
