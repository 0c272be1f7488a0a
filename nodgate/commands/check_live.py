"""`nodgate check --live`: a real round trip through the model and Slack. No tool is run."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack
from datetime import timedelta

from bot.framework.model_check import call_model_once
from bot.policy.model import Policy
from bot.rules.roster import LookupFailedError
from bot.text.durations import format_duration
from bot.text.redaction import scrub
from handlers.inbound.live_check import listening_app
from handlers.inbound.transports import SocketConnection, http_route
from handlers.slack import setup_checks
from handlers.slack.client import SlackClient, SlackError
from handlers.slack.directory import SlackDirectory
from handlers.views.blocks import Renderer
from handlers.views.live_check import check_card, sample_layouts
from nodgate.commands.findings import Report
from nodgate.server import startup
from nodgate.server.http import listen
from nodgate.server.process import secrets_in
from nodgate.settings import Settings
from store import live_checks, replicas
from store.database import Store
from store.errors import NodgateError
from store.findings import Finding
from store.records.notes import note

POLL = timedelta(milliseconds=200)
_STEPS = {
    "press": ("The press", "pressed the button", "turn on Interactivity & Shortcuts"),
    "reply": (
        "The message",
        'sent the bot "check {code}"',
        "turn on Event Subscriptions with the bot event message.im, and under App Home let "
        "people send messages from the Messages Tab",
    ),
    "command": (
        "The slash command",
        'ran "{command} check {code}"',
        "add {command} under Slash Commands",
    ),
}
"""For each step: its name, what the admin does, and the Slack setting that it depends on."""


async def check_live(
    report: Report, settings: Settings, target: object, policy: Policy, wait: timedelta
) -> None:
    try:
        if target is not None and await call_model_once(target, settings.nodgate_model_timeout):
            report.ok("The model answers")
    except NodgateError as error:
        report.add(Finding(scrub(str(error), filter(None, secrets_in(settings))), fatal=True))
    async with (
        startup.open_store(settings) as store,
        startup.open_slack(settings, store) as slack,
        AsyncExitStack() as listener,
    ):
        renderer = Renderer(url=slack.identity.url, command=settings.nodgate_command)
        admin, name = await _first_admin(policy, SlackDirectory(slack, store.clock))
        if await replicas.live(store):
            report.ok("The bot is running, so this listens through Redis")
        else:
            await _listen(listener, settings, store, slack)
        code = await live_checks.begin(store, wait)
        try:
            card = await slack.call_now(
                "chat.postMessage", channel=admin, **check_card(code, renderer)
            )
        except SlackError as error:
            raise NodgateError(
                f"Cannot send {name} a DM ({error.code}); under App Home, turn on the Messages Tab."
            ) from error
        report.ok(f"{name} has a test card in their DM; waiting up to {format_duration(wait)}")
        await _check_layouts(report, store, slack, renderer, admin, card["channel"])
        missing = await _wait_for_steps(report, store, code, wait, listener)
        report.add(*_not_heard(missing, code, settings))
        ended = note(
            "The set-up test has ended, {how}.", how="with faults" if missing else "and passed"
        )
        await slack.call_now(
            "chat.update", channel=card["channel"], ts=card["ts"], **renderer.message(ended)
        )


async def _first_admin(policy: Policy, directory: SlackDirectory) -> tuple[str, str]:
    """Find the ID and the name of the first admin who can answer."""
    try:
        for who in policy.admins:
            for user in sorted(await directory.everyone([who])):
                if (person := await directory.person(user)) and person.active:
                    return user, person.name
    except LookupFailedError as error:
        raise NodgateError(f"Cannot look up the admins ({error}); try again.") from error
    raise NodgateError("No admin can be sent a test card; name an active person under admins.")


async def _listen(
    stack: AsyncExitStack, settings: Settings, store: Store, slack: SlackClient
) -> None:
    """Take the place of a bot that is not running."""
    app = listening_app(slack, store, settings.slack_signing_secret)
    if not settings.slack_app_token:
        await listen(stack, [http_route(app)], settings.host, settings.port)
    elif await setup_checks.other_connections(slack, settings.slack_app_token):
        raise NodgateError(
            "A bot that this Redis does not know is connected to the Slack app, and listening "
            "here would take its presses; use its REDIS_URL and NODGATE_NAMESPACE, or stop it."
        )
    else:
        socket = SocketConnection(app, settings.slack_app_token)
        stack.push_async_callback(socket.close)
        await socket.connect()


async def _check_layouts(
    report: Report, store: Store, slack: SlackClient, renderer: Renderer, user: str, channel: str
) -> None:
    layouts, errors = sample_layouts(user, channel, store.clock(), renderer), report.errors
    try:
        for name, layout in layouts.items():
            if problem := await setup_checks.layout_problem(slack, layout):
                text = f"Slack refuses the layout of the {name} ({problem}); upgrade nodgate."
                report.add(Finding(text, fatal=True))
    except setup_checks.NoAnswerError as error:
        report.add(Finding(f"{error} The layouts are not all checked."))
    else:
        if report.errors == errors:
            report.ok(f"Slack accepts all {len(layouts)} layouts")


async def _wait_for_steps(
    report: Report, store: Store, code: str, wait: timedelta, listener: AsyncExitStack
) -> list[str]:
    """Report each step as it comes, and return those that did not."""
    missing, give_up = list(live_checks.STEPS), time.monotonic() + wait.total_seconds()
    while missing and time.monotonic() < give_up:
        await asyncio.sleep(POLL.total_seconds())
        if await replicas.live(store):
            await listener.aclose()  # A bot has started, and every payload must reach it.
        for step in list(missing):
            if await live_checks.is_marked(store, code, step):
                missing.remove(step)
                report.ok(f"{_STEPS[step][0]} arrived")
    return missing


def _not_heard(missing: list[str], code: str, settings: Settings) -> Iterator[Finding]:
    """Name the setting behind each step, and the way in unless another step has come by it."""
    way_in = (
        "; turn on Socket Mode"
        if settings.slack_app_token
        else "; make its Request URL reach /slack/events here, and check SLACK_SIGNING_SECRET"
    )
    # Over HTTP each step has a Request URL of its own, so one that arrives proves no other.
    if settings.slack_app_token and len(missing) < len(_STEPS):
        way_in = ""
    for step in missing:
        what, deed, advice = _STEPS[step]
        problem = f"{what} did not arrive. If you {deed}, then in the Slack app, {advice}{way_in}."
        yield Finding(problem.format(command=settings.nodgate_command, code=code), fatal=True)
