"""People act, and a real Bolt app hears of it over both transports."""

import asyncio
from datetime import timedelta

import pytest
from slack_bolt import BoltResponse

from nodgate.sandbox import SandboxError
from tests.sandbox.kit import actions, button, error_of, field, modal, option, post, section


def record(app, *events):
    heard = []

    async def listener(body):
        heard.append(body)

    for event in events:
        app.event(event)(listener)
    return heard


def record_presses(app, action="go"):
    heard = []

    @app.action(action)
    async def listener(ack, body, respond):
        heard.append((body, respond))
        await ack()

    return heard


async def test_a_mention_arrives_twice_and_gets_its_reply(box, app):
    messages = record(app, "message")

    @app.event("app_mention")
    async def reply(event, say):
        await say(f"Hello <@{event['user']}>", thread_ts=event["ts"])

    asked = await box.say("ana", "@nodgate a<b & @oncall in #ops, https://x.test/?a&b.", "ops")

    [answer] = await box.until(lambda: box.thread(asked))
    assert (answer.shown, answer.from_bot, asked.acked) == ("Hello @ana", True, True)
    await box.until(lambda: messages)
    assert messages[0]["event"]["text"] == (
        "<@UNODGATE> a&lt;b &amp; <!subteam^SONCALL|@oncall> in <#COPS|ops>, "
        "<https://x.test/?a&amp;b>."
    )
    assert asked.shown == "@nodgate a<b & @oncall in #ops, https://x.test/?a&b."


async def test_dms_edits_outsiders_and_bots_look_as_in_slack(box, app):
    box.add_person("eve", external=True)
    box.add_person("ci", bot=True)
    box.add_channel("shared", ["eve", "ci"])
    box.add_channel("quiet", ["ana"], with_bot=False)
    heard = record(app, "message", "app_mention")

    await box.say("ana", "@nodgate unheard", "quiet")
    await box.say("ana", "@nodgate hi", "dm")
    outside = await box.say("eve", "hello", "shared")
    await box.say("ci", "built", "shared")
    await box.edit(outside, "hello @nodgate")

    await box.until(lambda: len(heard) == 5)
    dm, eve, ci, *edits = (body["event"] for body in heard)
    assert (dm["type"], dm["channel_type"]) == ("message", "im")
    assert (eve["user_team"], heard[1]["is_ext_shared_channel"]) == ("TOUTSIDE", True)
    assert ci["bot_id"] == "BCI"
    again, changed = sorted(edits, key=lambda event: event["type"])
    assert (again["ts"], "edited" in again) == (outside.ts, True)
    assert changed["previous_message"]["text"] == "hello"


async def test_the_apps_own_posts_come_back_unless_echo_is_off(box, slack, connect):
    heard = record(await connect("socket", ignoring_self_events_enabled=False), "message")
    await post(box, slack, text="Unheard")
    box.echo = True
    card = await post(box, slack)
    await slack.chat_update(channel=card.channel, ts=card.ts, text="Changed")
    await box.until(lambda: len(heard) >= 2)
    posted, changed = (body["event"] for body in heard)
    assert (posted["text"], posted["bot_id"]) == ("A card", "BNODGATE")
    assert (changed["subtype"], changed["message"]["text"]) == ("message_changed", "Changed")


@pytest.mark.slow
async def test_an_unacked_event_is_resent_and_a_press_is_not(box, slack, app):
    box.resend_delays = (0, 0, 0)
    attempts = []

    @app.middleware
    async def drop(request, body):
        attempts.append((body["type"], request.headers.get("x-slack-retry-num", ["0"])[0]))
        return BoltResponse(status=200 if attempts[-1][1] == "1" else 500, body="")

    card = await post(box, slack, actions(button("Go")))
    message, reply = await asyncio.gather(box.say("ana", "hi"), box.press("ana", card, "Go"))

    await box.until(lambda: message.acked)
    assert not reply.acked
    assert sorted(attempts) == [
        ("block_actions", "0"),
        ("event_callback", "0"),
        ("event_callback", "1"),
    ]


async def test_a_stale_button_can_be_pressed_only_by_who_sees_it(box, slack, app):
    heard = record_presses(app)
    card = await post(box, slack, actions(button("Go", value="r1")))
    stale = card.snapshot()
    await slack.chat_update(channel=card.channel, ts=card.ts, text="Done")

    assert (card.buttons, card.shown) == ([], "Done")
    with pytest.raises(SandboxError, match="no button 'Go'"):
        await box.press("ben", card, "Go")
    with pytest.raises(SandboxError, match="cy cannot see"):
        await box.press("cy", stale, "Go")
    assert (await box.press("ben", stale, "Go")).acked
    [(body, _)] = heard
    assert (body["user"]["id"], body["actions"][0]["value"]) == ("UBEN", "r1")
    assert body["container"]["message_ts"] == card.ts


async def test_a_response_url_overwrites_by_default_and_wears_out(box, slack, app, clock):
    heard = record_presses(app)
    card = await post(box, slack, actions(button("Go")))
    await box.press("ben", card, "Go")
    await box.press("ben", card, "Go")
    (_, first), (_, second) = heard

    await first("Just for you", replace_original=False)
    assert ([m.shown for m in box.ephemerals("ben")], card.buttons) == (["Just for you"], ["Go"])
    statuses = [(await first("Overwritten")).status_code for _ in range(5)]
    assert (statuses, card.shown) == ([200, 200, 200, 200, 404], "Overwritten")
    clock.time += timedelta(minutes=31)
    assert "expired_url" in (await second("Late")).body


async def test_a_command_is_answered_privately_and_its_ack_is_checked(box, app):
    @app.command("/approvals")
    async def command(ack, command):
        if command["text"]:
            await ack(command["text"])
        else:
            await ack(blocks=[section("")])

    reply = await box.command("ben", "/approvals escalate @ana", "ops")
    assert reply.message.text == "escalate <@UANA|ana>"
    assert (box.ephemerals("ben"), box.messages("ops"), box.pings) == ([reply.message], [], [])
    assert (await box.command("ben", "/approvals", "ops")).message is None
    assert "must not be empty" in box.violations[0]
    with pytest.raises(SandboxError, match="not a command"):
        await box.command("ben", "/nope", "ops")


async def test_a_modal_is_filled_refused_updated_and_closed(box, slack, app):
    heard, states = record_presses(app), []
    sizes = [option("Small"), option("Large")]
    form = modal(
        field("Reason"),
        field("Size", "static_select", options=sizes, initial_option=sizes[0]),
        field("Also", "checkboxes", optional=True, options=sizes),
    )

    @app.view("form")
    async def submitted(ack, view):
        states.append(values := view["state"]["values"])
        if not values:
            await ack()
        elif values["reason"]["value"]["value"] == "no":
            await ack(response_action="errors", errors={"reason": "Say more."})
        else:
            await ack(response_action="update", view=modal(section("Thanks"), title="Sent"))

    await box.press("ben", await post(box, slack, actions(button("Go"))), "Go")
    await slack.views_open(trigger_id=heard[0][0]["trigger_id"], view=form)

    assert "required" in (await box.submit("ben", {})).errors["Reason"]
    assert states == []
    assert (await box.submit("ben", {"Reason": "no"})).errors == {"Reason": "Say more."}
    await box.submit("ben", {"Reason": "too costly", "Also": ["Large"]})
    assert states[-1]["size"]["value"]["selected_option"] == sizes[0]
    assert states[-1]["also"]["value"]["selected_options"] == [sizes[1]]
    assert (box.modal("ben").title, box.modal("ben").shown) == ("Sent", "Thanks")
    await box.submit("ben", {})
    assert (box.modal("ben"), box.violations) == (None, [])


async def test_a_trigger_works_once_and_briefly_and_a_stack_holds_three(box, slack, connect):
    heard = record_presses(await connect("http"))
    card = await post(box, slack, actions(button("Go")))
    for _ in range(5):
        await box.press("ben", card, "Go")
    first, *more, late = (body["trigger_id"] for body, _ in heard)
    view = modal(section("Hi"))
    box.triggers[late].issued -= 3

    assert await error_of(slack.views_open(trigger_id=late, view=view)) == "expired_trigger_id"
    opened = (await slack.views_open(trigger_id=first, view=view))["view"]
    assert await error_of(slack.views_open(trigger_id=first, view=view)) == "exchanged_trigger_id"
    pushes = [await error_of(slack.views_push(trigger_id=id, view=view)) for id in more]
    assert pushes == [None, None, "push_limit_reached"]
    same = {"view_id": opened["id"], "hash": opened["hash"], "view": view}
    assert [await error_of(slack.views_update(**same)) for _ in "12"] == [None, "hash_conflict"]


async def test_a_press_on_the_home_tab_has_no_channel(box, app):
    heard = record_presses(app)

    @app.event("app_home_opened")
    async def home(event, client):
        view = {"type": "home", "blocks": [actions(button("Go"))]}
        await client.views_publish(user_id=event["user"], view=view)

    await box.open_home("ben")
    view = await box.until(lambda: box.home("ben"))
    await box.press("ben", view, "Go")
    assert heard[0][0].keys().isdisjoint({"channel", "message", "response_url"})
    with pytest.raises(SandboxError, match="ana cannot see"):
        await box.press("ana", view, "Go")


@pytest.mark.parametrize("transport", ["socket", "http"])
async def test_replicas_take_turns_unless_one_is_picked(box, slack, connect, transport):
    first, second = [record_presses(await connect(transport)) for _ in "12"]
    card = await post(box, slack, actions(button("Go")))
    await box.press("ben", card, "Go", copies=2)
    assert first[0][0] == second[0][0]
    await box.press("ben", card, "Go", via=1)
    assert (len(first), len(second)) == (1, 2)


@pytest.mark.parametrize("how", ["dropped", "muted"])
async def test_bolt_replaces_a_dead_socket(box, connect, how):
    box.resend_delays = (0.1,) * 100  # Pings this hasty may end a healthy socket too.
    heard = record(await connect("socket", ping_interval=0.2), "message")
    old = await box.until(lambda: set(box.transport.connections))
    if how == "muted":
        box.mute_sockets()
    else:
        await box.drop_sockets()
    await box.until(lambda: box.connections and old.isdisjoint(box.transport.connections))
    await box.say("ana", "still there?")
    assert (await box.until(lambda: heard))[0]["event"]["text"] == "still there?"
