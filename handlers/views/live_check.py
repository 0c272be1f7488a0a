"""The test card of `nodgate check --live`, and a sample of each layout for Slack to validate."""

from datetime import datetime

from bot.audit.summary import summarise
from bot.policy.loader import parse_policy
from bot.policy.model import Policy
from bot.queries.figures import add_up
from bot.queries.history_pages import Cursor, HistoryPage
from bot.queries.history_query import Query
from bot.queries.list_pages import GrantPage, GrantRow, Home, Page, Row
from bot.rules import opening
from bot.rules.remarks import Unread
from bot.rules.step import Step
from handlers.views import (
    cards,
    charts,
    grants,
    history_page,
    lists,
    markdown,
    modals,
    pings,
    stats_page,
    summaries,
    timeline,
    usage,
)
from handlers.views.blocks import Block, Piece, Renderer, actions, bold, button, message, rich, text
from handlers.views.pages import CallPage
from handlers.views.plain import plainer
from handlers.views.policy_status import policy_status
from store.records.actions import RequestAction
from store.records.asks import Arguments, Ask
from store.records.base import Place
from store.records.batches import Batch
from store.records.calls import Call
from store.records.notes import note
from store.records.pause import Paused
from store.records.policies import PolicyState
from store.records.requests import Origin, Preview, Ruling, Status
from store.records.tallies import Tally

BUTTON = "live_check"
_FORM: Arguments = {
    "properties": {
        "service": {"type": "string"},
        "replicas": {"type": "integer"},
        "force": {"type": "boolean"},
        "region": {"type": "string", "enum": ["eu", "us"]},
    }
}
_REPLY = "# Done\n\n**Two** [links](https://example.com):\n\n- `one`\n\n> two\n\n```\nthree\n```"


def check_card(code: str, renderer: Renderer) -> Block:
    title = "A test of the approval bot's set-up. It runs nothing."
    lines: list[list[Piece]] = [
        [bold(title)],
        ["1. Press the button."],
        ["2. Send me this message: ", text(f"check {code}", code=True)],
        ["3. Run: ", text(f"{renderer.command} check {code}", code=True)],
    ]
    blocks = [
        rich(*(renderer.line(*line) for line in lines)),
        *actions(BUTTON, [button("Press me", BUTTON, code)]),
    ]
    return message("\n".join(renderer.as_text(*line) for line in lines), blocks)


def sample_layouts(user: str, channel: str, now: datetime, renderer: Renderer) -> dict[str, Block]:
    """Draw each kind of message and view, by its name. Only a view has a `type`."""
    policy = parse_policy(f"admins: {user}\ndefaults: {{edit: true, grant: 1h}}")
    opened = _sample_request(policy, user, channel, now)
    approved, request = opened.settle(Status.APPROVED, "vote", user), opened.request
    done = approved.set_run(status=Status.DONE, detail="Deployed.").request
    consent = request.evolve(call=request.call.with_ask(kind="consent", link="https://example.com"))
    row, card = Row(request, True, True), cards.card(request, renderer)
    page = Page([row], now, total=2, next=(1, request.id), pauses=(Paused(by=user),))
    query = Query(words=("deploy",), since=now, people=(user,))
    found = HistoryPage(query, [summarise(approved.events, {})], Cursor(1), Cursor(1), False)
    decided = history_page.page_blocks(found, "deploy", "", renderer)
    in_force = PolicyState(in_force=policy.version, since=now)
    grant = GrantRow(request.id, "deploy", user, user, request.place, now)
    tally = Tally(now.timestamp(), "deploy", "defaults", "approved", 60, ((user, "approved", 60),))
    counted = add_up([(tally, 1)], now, None, now)
    action = RequestAction(verb="edit", by=user, subject=request.id)
    return {
        "card": card,
        "card in a DM": cards.card(request, renderer, reader=user, why="asked"),
        "card in a shared channel": cards.card(request, renderer, veiled=True),
        "plain card": plainer(card, rich_text=False),
        "plain update": plainer(card, rich_text=True),
        "finished card": cards.card(done, renderer),
        "reminder": pings.reminder([request], renderer, None, veiled=False),
        "digest": pings.digest(6, now, renderer),
        "bundle": summaries.summary(Batch(id=request.id, requests=()), [request], renderer),
        "reply": message("Done", markdown.render(_REPLY)[0]),
        "note": renderer.message(note("{who} is away until {at}.", who=[user], at=now)),
        "help": usage.help_message(renderer, "1.0"),
        "list": lists.listing(page, renderer, what="list"),
        "grants": grants.listing(GrantPage([grant], 1, ()), renderer),
        "request's history": timeline.message_for(page, approved.events, renderer),
        "history": history_page.as_message(decided, "deploy"),
        "history in a modal": history_page.as_modal(decided, {"words": "deploy", "outcome": ""}),
        "policy status": policy_status(policy, {}, in_force, renderer),
        "figures": charts.in_text(stats_page.as_message(counted, renderer)),
        "One by one": lists.bundle(request.id, page, renderer),
        "Home": lists.home(Home({"waiting": page}, (), None), renderer),
        "Deny form": modals.deny(request, action.evolve(verb="deny"), renderer),
        "Edit form": modals.approval(CallPage([request]), Unread(action), renderer),
        "details": modals.details(CallPage([request]), "open_details", request.id, user, renderer),
        "Open details modal": modals.card(row, renderer),
        "Sign in modal": modals.consent(consent, renderer),
    }


def _sample_request(policy: Policy, user: str, channel: str, now: datetime) -> Step:
    arguments: Arguments = {"service": "api", "replicas": 2, "force": False, "region": "eu"}
    ask = Ask(tool="deploy", arguments=arguments, form=_FORM)
    call = Call(ask=ask, at=now, requester=user, channel=channel)
    ruling = Ruling(terms=policy.decide(call), preview=Preview(facts={"Commit": "4f2a9c1"}))
    evaluation = opening.Evaluation(call, ruling)
    origin = Origin(place=Place(channel=channel), thread=channel, words="Deploy the API")
    return opening.draft("SAMPLE", evaluation, origin, now).route(asked=(user,))
