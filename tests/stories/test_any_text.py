"""Any arguments and any text give valid Block Kit that pings nobody and links nowhere."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from bot.policy.loader import parse_policy
from bot.queries.list_pages import Home, Page, Row
from bot.queries.lists import PAGE_SIZE
from bot.rules import opening
from bot.rules.remarks import Unread
from handlers.views import cards, lists, markdown, modals, pages, summaries, timeline
from handlers.views.blocks import Renderer, message
from nodgate.manifest import manifest
from nodgate.sandbox import Sandbox, chat, views
from store.records.actions import RequestAction
from store.records.asks import Ask
from store.records.attachments import Attachment
from store.records.base import Place
from store.records.batches import Batch
from store.records.events import AuditEvent
from store.records.facts import Cover, Part, Roles, Why, Workspace
from store.records.notes import note
from store.records.requests import Decision, Edit, Origin, Preview, Ruling, Run, Status
from tests.support.calls import call_of

NOW = datetime(2027, 1, 1, tzinfo=UTC)
POLICY = parse_policy("admins: UADA\ndefaults: {edit: true, grant: 1h}")
LOOK = Renderer(url="https://ours.example/", names={"UADA": "Ada"})
TRAPS = [
    "<!channel>",
    "@everyone",
    "<@UZED>",
    "<https://x|click>",
    "<#COPS>",
    "<!subteam^S1|@ops>",
    "p\u0430y.com\u3164",
    "```",
    "&",
    "\n",
    "\u202e",
    "😀",
    '"',
    "{x}",
]

pieces = st.sampled_from(TRAPS) | st.text(st.characters(codec="utf-8"), max_size=8)
texts = st.builds(
    lambda some, times: "".join(some) * times,
    st.lists(pieces, max_size=5),
    st.sampled_from([1, 1, 30, 700]),
)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=4,
)
argument_sets = st.dictionaries(texts, values, max_size=5) | st.builds(
    lambda value: {f"a{number}": value for number in range(60)}, pieces
)


def as_code(ask, terms, text, count):
    """Make it a command and an edit at once, with parts that ask and with attachments."""
    part = Part(how="run", text=text, span=(1, 9), rule=text[:100], why=Why.MAY_MATCH)
    attached = Attachment(name=text[:100], sha256="0", summary=text[:100], excerpt=text[:900])
    ask = ask.evolve(
        arguments=ask.arguments
        | {"run": text[:1500], "path": text, "old": ask.warning, "new": text},
        roles=Roles(command="run", write=["path"], old="old", new="new"),
        workspace=Workspace(folder=text, branch=text, description=text),
        attachments=[attached] * count if len(text) % 2 else [],
    )
    return ask, terms.evolve(parts=[part] * count, covers=[Cover(key="k", text=text)] * count)


@st.composite
def requests(draw):
    arguments, words = draw(argument_sets), draw(texts)
    form = {"properties": {name: {"type": "string", "description": words} for name in arguments}}
    kind = draw(st.sampled_from(["approval", "approval", "question"]))
    ask = Ask(
        tool=draw(texts),
        kind=kind,
        arguments=arguments,
        form=form,
        warning=words,
        description=words,
        server=words,
    )
    terms = POLICY.decide(call_of(Ask(tool="x")))
    if kind == "approval" and draw(st.booleans()):
        ask, terms = as_code(ask, terms, draw(texts), draw(st.sampled_from([1, 5])))
    ruling = Ruling(
        terms=terms,
        preview=Preview(title=draw(texts), facts={words: words}),
        edit=Edit(by="UANA", before={words: words}),
    )
    evaluation = opening.Evaluation(call_of(ask, requester="UANA"), ruling)
    origin = Origin(place=Place(channel="COPS", thread_ts="1.2"), thread="COPS:1.2", words=words)
    request = opening.draft("ABC234", evaluation, origin, NOW).request.routed(asked=("UADA",))
    if (status := draw(st.just(Status.PENDING) | st.sampled_from(Status))) is Status.PENDING:
        return request
    decision = Decision(how="override", at=NOW, operator=words, reason=words)
    return request.evolve(run=Run(status=status, decision=decision, detail=words))


def check_messages(*messages):
    box = Sandbox(manifest())
    for handle in ("ana", "ada", "zed"):
        box.add_person(handle)
    box.add_channel("ops", ["ana", "ada", "zed"])
    for made in messages:
        assert len(json.dumps(made["blocks"])) < 11_000
        chat.post_message(box, {"channel": "COPS", "parse": "none", **made})
    assert {ping.person for ping in box.pings} <= {"ana"}
    return box


@pytest.mark.slow
@settings(max_examples=30, phases=[Phase.generate])  # Shrinking these takes minutes.
@given(requests())
def test_any_request(request):
    many = [request.evolve(id=f"ABC{number:03}") for number in range(PAGE_SIZE)]
    page = Page(
        [Row(one, True, True) for one in many], NOW, total=9, previous=(1, "A"), next=(2, "B")
    )
    events = [
        AuditEvent(
            at=NOW, event="request.denied", by="UANA", details={"reason": request.origin.words}
        )
    ] * 30
    box = check_messages(
        cards.card(request, LOOK, why="asked"),
        summaries.summary(Batch(id="ABC000", requests=()), many, LOOK),
        lists.listing(page, LOOK, what="list"),
        timeline.message_for(Page(page.rows[:1], NOW), events, LOOK),
        LOOK.message(note("{a} and {b}", a=request.origin.words, b=request.ask.tool)),
    )
    assert all(link.startswith(LOOK.url) for made in box.all_messages() for link in made.links)
    short = replace(page, rows=page.rows[:5])
    home = lists.home(
        Home(dict.fromkeys(["waiting", "own", "overdue", "unknown", "decided"], short), (), None),
        LOOK,
    )
    views.publish(box, {"user_id": "UANA", "view": home})
    whole = pages.CallPage([request], [one.excerpt for one in request.ask.attachments])
    form = modals.approval(whole, Unread(RequestAction(verb="edit", by="UANA")), LOOK)
    for modal in (form, modals.details(whole, "open_details", request.id, "UBEN", LOOK)):
        views.checked_view(modal, "modal")


@pytest.mark.slow
@settings(max_examples=30)
@given(texts)
def test_any_reply(text):
    check_messages(*(message(text, blocks) for blocks in markdown.render(text[:5000])))
