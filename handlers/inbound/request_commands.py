"""The commands that are about one request or grant: their words, and their forms."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bot.audit import words as index_words
from bot.queries import word_forms
from bot.queries.list_pages import Row
from bot.queries.lists import MOST_CHOICES, UserQueries, Window
from bot.requests.verbs import action_of
from bot.rules import admin, remarks, titles
from bot.text.characters import visible
from bot.text.mentions import as_text
from handlers.inbound import reading
from handlers.slack.context import SlackContext
from handlers.slack.message_text import as_typed
from handlers.views import cards, modals, thread_words
from handlers.views.command_forms import UNSURE, Draft, Input
from store.records.actions import Action
from store.records.grants import Grant
from store.records.notes import Note, note
from store.records.requests import LIVE, Request, Status
from store.records.screens import ShowScreen
from store.text import clip, storable

_ID = re.compile(r"[#`*(]*(?P<subject>[a-z0-9]{4,12})(?:\.(?P<seen>[0-9]{1,6}))?[`*).,:?]*", re.I)
_MENTION = r"<@(?P<whom>[UW][A-Z0-9]+)(?:\|[^<>]*)?>"
_TO_WHOM = rf"(?:to )?{_MENTION}[.,:;]*(?: (?P<reason>[^<]+))?"
"""A second mention leaves a doubt."""
_WHY = Input("reason", "Reason", "value", optional=True)
_ADDED = "Leave it empty to go up the ladder now."
_OVERRIDES = "This decides at once, whatever the stages and the quorum, and its thread is told."


@dataclass(frozen=True)
class _Command:
    certain: str
    """The pattern of what may follow an ID for the command to be done at once."""
    statuses: Sequence[Status]
    """Those of the requests that its form offers."""
    inputs: Sequence[Input] = ()
    for_admins: bool = False
    submit: str = ""


COMMANDS = {
    "show": _Command(".*", list(Status)),
    "cancel": _Command(
        "(?P<reason>.*)", [Status.PENDING, Status.APPROVED], [_WHY], submit="Cancel the request"
    ),
    "lift": _Command("", [Status.DENIED], submit="Let it ask again"),
    "revoke": _Command("", ()),
    "escalate": _Command(
        f"(?:{_TO_WHOM})?",
        [Status.PENDING],
        [Input("whom", "Also ask", "user", optional=True, hint=_ADDED), _WHY],
        for_admins=True,
    ),
    "reassign": _Command(
        _TO_WHOM, [Status.PENDING], [Input("whom", "Give it to", "user"), _WHY], for_admins=True
    ),
    "override": _Command(
        "(?P<way>approve|deny):? (?P<reason>.+)",
        [Status.PENDING],
        [
            Input("way", "Decision", "option", options={"approve": "Approve", "deny": "Deny"}),
            Input("reason", "Reason", "value", hint=_OVERRIDES),
        ],
        for_admins=True,
    ),
    "mark": _Command(
        r"(?:as )?(?P<way>done|failed)\.?",
        [Status.UNKNOWN],
        [Input("way", "How it ended", "option", options={"done": "Done", "failed": "Failed"})],
        for_admins=True,
    ),
}


async def understand(
    name: str, context: SlackContext, user: str, words: str
) -> Action | ShowScreen | Draft | Note:
    command, tokens = COMMANDS[name], words[:4000].split()
    if is_unsure := tokens[-1:] == [UNSURE]:
        tokens.pop()
    kind = Grant if name == "revoke" else Request
    at, values = await find_id(context, tokens, kind)
    if values and name == "show":
        return _meant(name, user, values)
    rest = [token for place, token in enumerate(tokens) if place != at]
    certain = re.fullmatch(command.certain, " ".join(rest), re.IGNORECASE)
    _, second = await find_id(context, rest[:2], kind)  # It would pass for the reason.
    if at == 0 and certain and not (is_unsure or second or tokens[0].endswith("?")):
        parts = {part: as_typed(text) for part, text in certain.groupdict("").items()}
        is_yes = parts.get("way", "").lower() == "approve"
        one = await context.store.get(Request, values["subject"]) if is_yes else None
        if not (one and cards.call_section(one, context.renderer, cards.ARGUMENTS_ROOM)[1]):
            return _meant(name, user, values | parts)
    viewer = context.viewer(user)
    if command.for_admins and not await viewer.is_admin():
        return note(admin.ADMINS_ONLY)
    values.pop("seen", None)  # Only the form itself can say what it showed.
    said = as_typed(as_text(" ".join(tokens), {}))
    found = await viewer.request(values["subject"]) if values and name != "revoke" else None
    if found and (request := found[0].request).status not in command.statuses:
        text = f"{{it}} is {{status}}, so there is nothing to {name}."
        return note(text, it=titles.label(request), status=request.status.replace("_", " "))
    if found:
        draft = await _about(name, context, request, _loosely(command, user, rest, set()))
        doubt = "I take requests one at a time, and this is the first." if second else ""
        return replace(draft, words=said if len(rest) > is_unsure else "", doubt=doubt)
    return await _choice(name, viewer, user, tokens, said)


async def take(
    name: str, context: SlackContext, user: str, values: Mapping[str, str]
) -> Action | ShowScreen | Draft | dict[str, str]:
    if name != "override" or "seen" in values or ("page" in values and values["way"] == "deny"):
        return _meant(name, user, values)
    # It was picked by its title, or has more pages, and a yes must have seen the call.
    found = await context.viewer(user).request(values["subject"])
    if not found:
        return {"reason": "That request is gone."}
    return await _about(name, context, found[0].request, values)


async def find_id(
    context: SlackContext, tokens: Sequence[str], kind: type[Request | Grant]
) -> tuple[int | None, dict[str, str]]:
    """Which of the first words names a stored record, and what it says. "Laptop" names none."""
    named = {at: found for at, token in enumerate(tokens[:6]) if (found := _ID.fullmatch(token))}
    ids = {at: found["subject"].upper() for at, found in named.items()}
    stored = {one.id for one in await context.store.get_many(kind, set(ids.values()))}
    at = next((at for at, id in ids.items() if id in stored), None)
    return at, {} if at is None else {"subject": ids[at], "seen": named[at]["seen"] or ""}


def _meant(name: str, user: str, values: Mapping[str, str]) -> Action | ShowScreen:
    if name == "show":
        return ShowScreen(user=user, what="request", subject=values["subject"])
    return action_of(
        f"{name}_{values['way'].lower()}" if "way" in values else name,
        by=user,
        subject=values["subject"],
        seen=values.get("seen") or None,
        reason=clip(storable(values.get("reason", "")), 1000),
        whom=values.get("whom", "").upper() or None,
    )


def _loosely(
    command: _Command, user: str, tokens: Sequence[str], naming: set[str]
) -> dict[str, str]:
    """What the words seem to say, in any order. Those in `naming` only tell which request."""
    values: dict[str, str] = {}
    reason: list[str] = []
    ways = {way for one in command.inputs for way in one.options}
    for token in tokens:
        word = next(index_words.split(token), "")
        way = {"approved": "approve", "denied": "deny"}.get(word_forms.outcome_of(word), word)
        if (mention := re.search(_MENTION, token)) and "whom" not in values:
            values["whom"] = mention["whom"]
        elif way in ways and "way" not in values:
            values["way"] = way
        elif reason or not (word in naming or re.fullmatch(word_forms.FILLER, word)):
            reason.append(as_text(token, {}))
    if re.search(r"(?i)\bto (me|myself)\b", " ".join(tokens)):
        values.setdefault("whom", user)
    lacks_name = "whom" not in values and any(one.name == "whom" for one in command.inputs)
    return values | {"reason": "" if lacks_name else clip(as_typed(" ".join(reason)), 1000)}


def _draft(name: str, inputs: Sequence[Input], values: Mapping[str, str]) -> Draft:
    filled = [replace(one, initial=values.get(one.name, "")) for one in inputs]
    return Draft(name, name.title(), COMMANDS[name].submit or name.title(), filled)


async def _about(
    name: str, context: SlackContext, request: Request, values: Mapping[str, str]
) -> Draft:
    """The form for a request that is known. An override counts for the revision that it shows.

    So it shows all of a cut call, and only its last page takes a yes.
    """
    renderer, revision = context.renderer, str(admin.revision_of(request))
    lead, known = modals.named(request, renderer), {"subject": request.id, "seen": revision}
    draft = replace(_draft(name, COMMANDS[name].inputs, values), known=known)
    call, cut = cards.call_section(request, renderer, cards.ARGUMENTS_ROOM)
    if not (cut and name == "override"):
        more = [renderer.line(note("To read it all: $command show {id}", id=request.id))]
        return replace(draft, lead=lead + call + more * cut)
    pages_read = int(values["page"]) if values.get("of") == revision else 0
    page = await reading.page_of(context, [request], pages_read)
    lead += thread_words.everything(remarks.of_all([request]), None, renderer)
    if page.number < page.count:
        known = {"subject": request.id, "page": str(page.number), "of": revision}
        submit = draft.submit if values.get("way") == "deny" else "Next page"
        title = f"Read first: {page.number} of {page.count}"
        draft = replace(draft, title=title, submit=submit, known=known)
    return replace(draft, lead=lead, body=page.shown)


async def _choice(
    name: str, viewer: UserQueries, user: str, tokens: Sequence[str], said: str
) -> ShowScreen | Draft | Note:
    """The form in which to pick one. Those that the words fit best come first."""
    command, (choices, noun) = COMMANDS[name], await _choices(name, viewer)
    typed = {w for w in index_words.split(said[:200]) if not re.fullmatch(word_forms.FILLER, w)}
    forms = {word: set(word_forms.clauses_of(word)[0]) for word in typed}
    fitting = {id: {w for w in typed if forms[w] & has} for id, (_, has) in choices.items()}
    ids = sorted(choices, key=lambda id: -len(fitting[id]))[:MOST_CHOICES]
    best = [id for id in ids if 0 < len(fitting[id]) == len(fitting[ids[0]])]
    if name == "show" and len(best) == 1:
        return ShowScreen(user=user, what="request", subject=best[0])
    if not ids or (name == "show" and said and not best):
        return note(f"There is no {noun} for you to {name}, so nothing was done.")
    values = _loosely(command, user, tokens, fitting[best[0]] if best else typed)
    values["subject"] = best[0] if len(best) == 1 else ""
    options = {id: f"{id} · {choices[id][0]}" for id in ids}
    hint = "These are the latest. For another, type its ID." * (len(ids) == MOST_CHOICES)
    which = Input("subject", f"Which {noun}", "option", hint=hint, options=options)
    doubt = f"Check which {noun} you mean." if best else f"No {noun} fits those words."
    draft = _draft(name, [which, *command.inputs], values)
    submit = "Read it first" if name == "override" else draft.submit
    return replace(draft, submit=submit, doubt=doubt if said else "", words=said)


async def _choices(name: str, viewer: UserQueries) -> tuple[dict[str, tuple[str, set[str]]], str]:
    """By ID, the label and the words of all that the command could be meant for."""
    if name == "revoke":
        page = await viewer.grants(Window(), size=MOST_CHOICES)
        tools = {row.id: visible(row.tool) for row in page.rows}
        return {id: (t, set(index_words.split(f"{id} {t}"))) for id, t in tools.items()}, "grant"
    statuses = COMMANDS[name].statuses
    rows = await viewer.latest([status for status in statuses if status in LIVE])
    fit = (row.request for row in rows if row.request.status in statuses and _may(name, row))
    return {one.id: (titles.title(one), _words_of(one)) for one in fit}, "request"


def _may(name: str, row: Row) -> bool:
    if name in ("escalate", "reassign", "override"):
        return name in admin.steering(row.request, row.viewer)
    return {"cancel": row.may_cancel, "lift": row.request.bars_repeats}.get(name, True)


def _words_of(request: Request) -> set[str]:
    parts = (request.ask.tool, request.origin.words, json.dumps(request.shown, ensure_ascii=False))
    text = " ".join([request.id, titles.title(request), *(part[:300] for part in parts)])
    return set(index_words.split(text))
