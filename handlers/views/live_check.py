"""The test card of `nodgate check --live`, and a sample of each layout for Slack to validate."""

from datetime import datetime

from bot.pages import GrantPage, GrantRow, Home, Page, Row
from bot.policy.loader import parse_policy
from bot.rules import opening
from handlers.views import cards, grants, lists, markdown, modals, pings, summaries, usage
from handlers.views.blocks import Block, Renderer, actions, bold, button, message, rich, text
from store.records.actions import RequestAction
from store.records.asks import Arguments, Ask
from store.records.base import Place
from store.records.notes import note
from store.records.requests import Batch, Decision, Preview, Request, Status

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
    lines = [
        renderer.line(bold(title)),
        renderer.line("1. Press the button."),
        renderer.line("2. Send me this message: ", text(f"check {code}", code=True)),
        renderer.line("3. Run: ", text(f"{renderer.command} check {code}", code=True)),
    ]
    return message(title, [rich(*lines), *actions(BUTTON, [button("Press me", BUTTON, code)])])


def sample_layouts(user: str, channel: str, now: datetime, renderer: Renderer) -> dict[str, Block]:
    """Draw each kind of message and view, by its name. Only a view has a `type`."""
    request = _sample_request(user, channel, now)
    decision = Decision(how="vote", at=now, by=(user,))
    done = request.evolve(status=Status.DONE, decision=decision, outcome="Deployed.")
    page = Page([Row(request, True, True)], now, total=2, next=(1, request.id), paused_by=user)
    grant = GrantRow(request.id, "deploy", user, user, request.place, now)
    action = RequestAction(verb="edit", by=user, subject=request.id)
    return {
        "card": cards.card(request, renderer),
        "finished card": cards.card(done, renderer),
        "reminder": pings.reminder([request], renderer, None),
        "bundle": summaries.summary(Batch(id=request.id, requests=()), [request], renderer),
        "reply": message("Done", markdown.render(_REPLY)[0]),
        "note": renderer.message(note("{who} is away until {at}.", who=[user], at=now)),
        "help": usage.help_message(renderer),
        "list": lists.listing(page, renderer, what="list"),
        "grants": grants.listing(GrantPage([grant], 1, None, None, None), renderer),
        "One by one": lists.bundle(request.id, page, renderer),
        "Home": lists.home(Home({"waiting": page}, None, None), renderer),
        "Deny form": modals.deny(request, action.evolve(verb="deny"), renderer),
        "Edit form": modals.form(request, action, renderer),
        "details": modals.details([request], request.id, 0, "open_details"),
    }


def _sample_request(user: str, channel: str, now: datetime) -> Request:
    arguments: Arguments = {"service": "api", "replicas": 2, "force": False, "region": "eu"}
    ask = Ask(tool="deploy", arguments=arguments, form=_FORM)
    policy = parse_policy(f"admins: {user}\ndefaults: {{edit: true, grant: 1h}}")
    terms = policy.terms_for(ask, requester=user, channel=channel)
    evaluation = opening.Evaluation(ask, terms, preview=Preview(facts={"Commit": "4f2a9c1"}))
    origin = opening.Origin(Place(channel=channel), user, thread=channel, words="Deploy the API")
    return opening.draft("SAMPLE", evaluation, origin, now).request.evolve(asked=(user,))
