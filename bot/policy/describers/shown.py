"""The facts of a request as people may see them: with its secrets masked."""

from dataclasses import replace

from bot.policy.describers.calls import command_of, describe
from bot.policy.describers.diffs import diff_of
from bot.policy.describers.paths import as_told, locate
from bot.text.redaction import MASK, scrub, scrub_and_clip, secrets_of
from store.records.asks import Arguments, Ask
from store.records.facts import Facts, FileDiff, Part, Why
from store.records.requests import Request
from store.records.terms import Terms
from store.text import clip, storable

_MOST_PARTS = 20
_LONGEST = 300
_WHY = {
    Why.SYNTAX: "It uses shell syntax that nodgate does not understand.",
    Why.EXPANSION: "It depends on a value that is known only when it runs.",
    Why.FOLDER: "Its folder is known only when it runs.",
    Why.TOO_BIG: "It is too long or too deeply nested to check.",
    Why.OTHER_SHELL: "It is for a shell other than bash, which nodgate does not understand.",
    Why.ARGUMENTS: "Its arguments do not say plainly what it runs or changes.",
    Why.LISTED: "Which files it reads is known only when it runs.",
    Why.MAY_MATCH: "It may reach what the policy guards ({rule}).",
    Why.ENVIRONMENT: "It may read the environment of a process, with its tokens.",
    Why.PROTECTED: "It may change the agent's settings, or something that runs later.",
}


def why_asked(part: Part) -> str:
    """A sentence; empty if it is asked about simply because its rule says so."""
    return _WHY[part.why].format(rule=part.rule) if part.why else ""


def masked_terms(terms: Terms, ask: Ask, shown: Arguments, secrets: tuple[str, ...]) -> Terms:
    """The terms as a request keeps them: with little of the call's text, and no secret."""
    if not (ask.roles and terms.parts):
        return terms
    text, masked = (command_of(one, ask.roles) or "" for one in (ask.arguments, shown))

    def fit(words: str) -> str:
        # What is masked in the arguments need not look like a secret here.
        return MASK if masked == MASK else scrub_and_clip(words, _LONGEST, secrets)

    def moved(part: Part) -> Part:
        start, end = (_position_in(masked, text, position) for position in part.span)
        words = storable(clip(masked[start:end], _LONGEST)) if part.how == "run" else ""
        return part.evolve(text=words or fit(part.text), span=(start, end))

    return terms.evolve(
        parts=[moved(part) for part in terms.parts[:_MOST_PARTS]],
        covers=[cover.evolve(text=fit(cover.text)) for cover in terms.covers],
    )


def _position_in(masked: str, text: str, position: int) -> int:
    """Where a position in the text has gone with the masking."""
    here = there = 0
    pieces = masked.split(MASK)
    for number, piece in enumerate(pieces, 1):
        is_last = number == len(pieces)
        there = len(text) - len(piece) if is_last else max(there, text.find(piece, there))
        if position <= there + len(piece):
            return here + max(0, position - there) if position else 0
        here, there = here + len(piece) + len(MASK), there + len(piece)
    return len(masked)


def shown_facts(request: Request) -> Facts | None:
    """None unless it is for a shell or a file tool. `terms.parts` has spans in its `text`."""
    if not (facts := describe(request.ask.evolve(arguments=request.shown))):
        return None
    secrets, place = secrets_of(request), as_told(facts.workspace)
    texts = {name: scrub(text, secrets) for name, text in place if isinstance(text, str)}
    return replace(facts, workspace=place.evolve(**texts))


def shown_diff(request: Request) -> tuple[FileDiff, ...]:
    """Empty if it has none. Arguments without a role, such as `replace_all`, are not in it."""
    if not (request.ask.roles and (facts := describe(request.ask.evolve(arguments=request.shown)))):
        return ()

    def normal(path: str) -> str:
        return path and locate("write", path, facts.workspace).path

    files = diff_of(request.shown, request.ask.roles)
    return tuple(
        replace(one, path=normal(one.path), moved_to=normal(one.moved_to)) for one in files
    )
