"""The facts of a request as people may see them: with its secrets masked."""

from dataclasses import replace

from bot.policy.describers.calls import describe
from bot.policy.describers.diffs import diff_of
from bot.policy.describers.paths import locate
from bot.text.redaction import scrub, secrets_of
from store.records.facts import Facts, FileDiff, Part, Why
from store.records.requests import Request

_WHY = {
    Why.SYNTAX: "It uses shell syntax that nodgate does not understand.",
    Why.EXPANSION: "It depends on a value that is known only when it runs.",
    Why.FOLDER: "Its folder is known only when it runs.",
    Why.TOO_BIG: "It is too long or too deeply nested to check.",
    Why.OTHER_SHELL: "It is for a shell other than bash, which nodgate does not understand.",
    Why.ARGUMENTS: "Its arguments do not say plainly what it runs or changes.",
    Why.MAY_MATCH: "It may reach what the policy guards ({rule}).",
    Why.PROTECTED: "It may change the agent's settings, or something that runs later.",
}


def why_asked(part: Part) -> str:
    """A sentence; empty if it is asked about simply because its rule says so."""
    return _WHY[part.why].format(rule=part.rule) if part.why else ""


def shown_facts(request: Request) -> Facts | None:
    """None unless it is for a shell or a file tool. `terms.parts` has spans in its `text`."""
    if not (facts := describe(request.ask.evolve(arguments=request.shown))):
        return None
    secrets, place = secrets_of(request), facts.workspace
    texts = {name: scrub(text, secrets) for name, text in place if isinstance(text, str)}
    return replace(facts, workspace=place.evolve(**texts))


def shown_diff(request: Request) -> tuple[FileDiff, ...]:
    """Empty if it has none. Arguments without a role, such as `replace_all`, are not in it."""
    if not (request.ask.roles and (facts := shown_facts(request))):
        return ()

    def normal(path: str) -> str:
        return path and locate("write", path, facts.workspace).path

    files = diff_of(request.shown, request.ask.roles)
    return tuple(
        replace(one, path=normal(one.path), moved_to=normal(one.moved_to)) for one in files
    )
