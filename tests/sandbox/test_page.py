"""The page, in a real browser, against a tiny Bolt app."""

import asyncio

import aiohttp
import pytest
from playwright.async_api import expect

from nodgate.sandbox import Suggestion
from tests.sandbox.kit import actions, button, field, modal, option, plain, post, rich, section

pytestmark = pytest.mark.slow
SURE = {key: plain(key.title()) for key in ("title", "text", "confirm", "deny")}


@pytest.fixture
async def bot(box, connect, clock):
    app = await connect("socket")
    branches = ["main", "old"]

    @app.event("message")
    async def ignore():
        pass

    @app.event("app_mention")
    async def ask(event, say):
        buttons = actions(button("Approve", confirm=SURE), button("Deny"))
        await say("Delete?", [section("<@UBEN>, delete *old*?"), buttons], thread_ts=event["ts"])

    @app.action("approve")
    async def approve(ack, respond):
        await ack()
        branches.remove("old")
        await respond("Deleted.", replace_original=True)

    @app.action("deny")
    async def deny(ack, body, client):
        await ack()
        choices = {"options": [option("Soon"), option("Never")]}
        view = modal(
            field("Reason"),
            field("When", "static_select", **choices),
            field("Also", "checkboxes", **choices),
        )
        await client.views_open(trigger_id=body["trigger_id"], view=view)

    @app.view("form")
    async def denied(ack, view, client):
        await ack()
        reason, when, also = (each["value"] for each in view["state"]["values"].values())
        chosen = [when["selected_option"], *also["selected_options"]]
        text = " ".join([reason["value"], *(each["value"] for each in chosen)])
        await client.chat_postMessage(channel="UANA", text=text)

    @app.command("/approvals")
    async def command(ack):
        await ack("One is waiting.")

    @app.event("app_home_opened")
    async def home(event, client):
        view = {"type": "home", "blocks": [section("Nothing waits for you.")]}
        await client.views_publish(user_id=event["user"], view=view)

    async def advance(by):
        clock.time += by

    box.on_advance = advance
    box.effects = lambda: {"Branches": branches}
    box.suggestions = [Suggestion("ana", "ops", "@nodgate delete old", "Ben is asked")]


@pytest.mark.parametrize("width", [1400, 390])
async def test_ask_deny_approve_and_look_around(box, bot, page, width):
    async def click(name, role="button"):
        await page.get_by_role(role, name=name, exact=True).click()

    await page.set_viewport_size({"width": width, "height": 800})
    await page.goto(box.url)
    thread = page.get_by_role("region", name="Thread")

    await click("@nodgate delete old")
    await expect(thread).to_contain_text("@ben, delete old?")
    ben = page.get_by_role("button", name="Ben Okafor")
    await expect(ben).to_have_accessible_description("1 unread")
    await ben.click()
    await expect(ben).not_to_have_accessible_description("1 unread")

    await click("Deny")
    form = page.get_by_role("dialog", name="Form")
    await form.get_by_role("button", name="Send").click()
    await expect(form.get_by_role("alert").first).to_contain_text("required")
    await form.get_by_role("textbox", name="Reason").fill("In use")
    await form.get_by_role("combobox", name="When").select_option(label="Soon")
    await form.get_by_role("checkbox", name="Never").check()
    await form.get_by_role("button", name="Send").click()
    await expect(form).to_be_hidden()
    assert (await box.until(lambda: box.dms("ana")))[0].shown == "In use soon never"

    await click("Approve")
    await page.get_by_role("alertdialog").get_by_role("button", name="Confirm").click()
    await expect(thread).to_contain_text("Deleted.")
    await click("+2 h")
    await expect(page.get_by_role("timer")).to_contain_text("11:00")

    await click("Close thread")
    await page.get_by_role("textbox", name="Message").fill("/approvals")
    await page.keyboard.press("Enter")
    messages = page.get_by_role("log", name="Messages")
    await expect(messages).to_contain_text("One is waiting.")
    await click("Ana Ruiz")
    await expect(messages).to_contain_text("In use soon never")
    await click("Home", "tab")
    await expect(page.get_by_role("region", name="Home")).to_contain_text("Nothing waits")
    if width == 390:
        await click("Menu")
    await expect(page.get_by_role("list", name="Branches")).to_have_text("main")
    await click("#ops")
    await expect(messages).to_contain_text("delete old")
    await expect(messages).not_to_contain_text("One is waiting.")
    assert await page.evaluate("document.body.scrollWidth") == width
    assert box.violations == []


async def test_text_stays_text_and_permalinks_open_in_place(box, slack, page):
    markup = "<img src=x onerror=alert(1)><b>bold</b>"
    root = await box.say("ana", markup, "ops")
    card = await post(box, slack, rich(markup), section("<javascript:x|run>"), thread_ts=root.ts)
    link = f"{box.url}archives/COPS/p{card.ts.replace('.', '')}?thread_ts={root.ts}&cid=COPS"
    await post(box, slack, section(f"<{link}|the card>"))
    thread = page.get_by_role("region", name="Thread")

    await page.goto(box.url)
    await page.get_by_role("link", name="the card").click()
    await expect(thread.get_by_text(markup, exact=True)).to_have_count(2)
    await expect(thread.get_by_role("link")).to_have_count(0)
    assert len(page.context.pages) == 1
    await page.get_by_role("button", name="Close thread").click()
    await expect(thread).to_be_hidden()
    await page.goto(link)
    await expect(thread).to_contain_text("run")


async def test_a_busy_thread_on_a_phone(box, slack, page, tmp_path):
    async def click(name):
        await page.get_by_role("button", name=name, exact=True).click()

    alert = await box.alert("ops", "Errors are up", fields={"Service": "inventory"})
    await box.say("ben", "", thread=alert, forward=box.post_as("cy", "It is the disk", "dm", None))
    await box.say("ben", "", thread=alert, table=[["Host", "Free"], ["db1", "0%"]])
    await slack.api_call(
        "assistant.threads.setStatus",
        json={"channel_id": "COPS", "thread_ts": alert.ts, "status": "is reading…"},
    )
    await page.set_viewport_size({"width": 375, "height": 667})
    await page.goto(box.url)
    thread, reply = page.get_by_role("region", name="Thread"), page.locator("#reply textarea")
    await click("2 replies")
    await expect(thread.get_by_role("group", name="Attachment").first).to_contain_text("inventory")
    await expect(thread.get_by_role("group", name="Forwarded message")).to_contain_text("the disk")
    await expect(thread.get_by_role("cell")).to_have_text(["Host", "Free", "db1", "0%"])
    await expect(thread).to_contain_text("nodgate is reading…")
    await slack.agents_sessions_setStatus(
        channel_id="COPS", thread_ts=alert.ts, status="processing"
    )
    await expect(thread).to_contain_text("nodgate is working…")
    async with page.expect_response("**/page/stop") as pressed:
        await click("Stop")
    assert await (await pressed.value).json() == {}

    (tmp_path / "db1.html").write_text("<b>disk full</b>")
    await reply.fill("My log")
    await page.get_by_label("Attach files to the reply").set_input_files(tmp_path / "db1.html")
    await click("Ben Okafor")
    await expect(reply).to_have_value("")
    await click("Ana Ruiz")
    await expect(reply).to_have_value("My log")
    await reply.press("Enter")
    await expect(thread).to_contain_text("<b>disk full</b>")
    link = await thread.get_by_role("link", name="db1.html").get_attribute("href")
    assert (await page.request.get(link)).headers["content-type"].startswith("text/plain")
    assert box.thread(alert)[-1].user == "UANA"

    await page.go_back()
    await expect(thread).to_be_hidden()
    await expect(page.get_by_role("log", name="Messages")).to_contain_text("Errors are up")

    await post(box, slack, section("line\n" * 40), actions(button("Approve")), channel="UBEN")
    await expect(page.get_by_role("button", name="Ben Okafor")).to_have_accessible_description(
        "1 unread"
    )
    await click("Ben Okafor")
    await expect(page.get_by_role("button", name="Approve")).to_be_in_viewport(ratio=1)


async def test_a_page_that_waits_is_answered_when_the_sandbox_stops(box, monkeypatch):
    waiting, next_change = asyncio.Event(), box.next_change

    async def wait_for_long(_):
        waiting.set()
        await next_change(600)

    monkeypatch.setattr(box, "next_change", wait_for_long)
    async with aiohttp.ClientSession() as http:
        poll = asyncio.ensure_future(http.post(f"{box.url}page/wait", json={"since": box.version}))
        await waiting.wait()
        await box.stop()
        assert await (await poll).json() == {}


async def test_only_the_sandboxs_own_page_may_act(box):
    act = {"person": "ana", "channel": "ops", "text": "hi"}
    url = f"{box.url}page/type"
    async with aiohttp.ClientSession() as http:

        async def status(**request):
            async with http.post(url, **request) as response:
                return response.status

        assert await status(json=act, headers={"Origin": "http://other.test"}) == 403
        assert await status(json=act, headers={"Host": "other.test"}) == 403
        assert await status(data=act) == 415
        assert await status(json={**act, "text": 7}) == 400
        assert box.all_messages() == []
        assert await status(json=act, headers={"Origin": box.url.rstrip("/")}) == 200
        async with http.get(box.url) as response:
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert [message.shown for message in box.all_messages()] == ["hi"]
