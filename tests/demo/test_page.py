"""The demo's page, in a real browser."""

import sqlite3
import subprocess
from contextlib import closing

from playwright.async_api import expect


def branches_in_git(shell):
    (repository,) = shell.temporary.glob("*/shop.git")
    command = ["git", "--git-dir", repository, "branch", "--format=%(refname:short)"]
    return subprocess.check_output(command, text=True).split()


def rows_in_sqlite(shell):
    (ledger,) = shell.temporary.glob("*/ledger.sqlite")
    with closing(sqlite3.connect(ledger)) as database:
        return database.execute("SELECT cents, purpose FROM expenses").fetchall()


async def test_ask_approve_and_see_the_effect(shell, page):
    async def click(name, within=page):
        await within.get_by_role("button", name=name, exact=True).click()

    async def become(name):
        # The switch redraws every message, and a click that spans the redraw is lost.
        await click(f"Be {name}")
        await expect(page.locator("#people").get_by_role("button", pressed=True)).to_contain_text(
            name
        )

    demo = await shell.serve()
    await page.set_viewport_size({"width": 1440, "height": 860})
    await page.goto(demo.url)
    thread = page.get_by_role("region", name="Thread")
    branches = page.get_by_role("list", name="Branches in git")
    await expect(page.locator("#banner")).to_contain_text("rule-based")

    await click("@nodgate delete new-search")
    await expect(thread).to_contain_text("Rank results by sales")
    await become("Ben")
    await expect(branches).to_contain_text("new-search")
    await click("Approve")
    await expect(thread).to_contain_text("Done")
    await expect(branches).not_to_contain_text("new-search")
    assert "new-search" not in branches_in_git(shell)

    await click("@nodgate expense €480 monitor")
    await expect(page.get_by_role("button", name="Be Maya")).to_be_visible()
    await click("+2 h")
    await become("Omar")
    await click("Edit and approve…", thread)
    form = page.get_by_role("dialog")
    await form.get_by_role("textbox", name="amount").fill("450")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("list", name="Expenses in SQLite")).to_contain_text("450.00 EUR")
    assert rows_in_sqlite(shell) == [(45_000, "monitor")]

    await click("@nodgate delete merged branches")
    await become("Ben")
    await click("Approve all")
    await expect(branches.get_by_role("listitem")).to_have_text(["main", "dark-mode"])
    assert branches_in_git(shell) == ["dark-mode", "main"]

    await page.goto("about:blank")
    assert await demo.stop() == (0, "")
    assert shell.leftovers() == []


async def test_no_control_is_cut_off_on_a_laptop_or_a_phone(shell, page):
    await page.goto((await shell.serve()).url)
    await page.get_by_role("button", name="@nodgate delete main").click()
    await expect(page.get_by_role("region", name="Thread")).to_be_visible()
    parts = page.locator("#top, #brand, #people, #advance, #suggestions b")
    cut = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)"
    for width in (1440, 1366, 1280, 1024, 375):
        await page.set_viewport_size({"width": width, "height": 768})
        assert await parts.evaluate_all(cut) == [], width

    await page.get_by_role("button", name="Close thread").click()
    await page.get_by_role("button", name="Menu").click()
    await expect(page.get_by_role("navigation")).to_be_visible()
    await page.keyboard.press("Escape")
    await expect(page.get_by_role("navigation")).to_be_hidden()
    await page.goto("about:blank")


async def test_a_branch_that_moved_after_its_card_is_not_deleted(shell):
    demo = await shell.serve()
    asked = await demo.ask("delete dark-mode", channel="ops")
    await demo.hear("Add a dark theme", asked)

    await demo.hear("Pushed", await demo.ask("push a commit to dark-mode", channel="ops"))
    await demo.approve_as_told(asked)

    await demo.hear("Not run", asked)
    assert "dark-mode" in branches_in_git(shell)
