"""Applying the policy to an ask, with the user's `call:` and `preview:` functions."""

import copy
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import structlog

from bot import usercode
from bot.policy.model import Policy, all_requesters
from bot.requests.policy_versions import is_behind
from bot.rules.opening import Evaluation
from bot.services import Services
from bot.text.redaction import mask, named_values, scrub, secrets_of
from store.errors import NodgateError
from store.records.asks import Arguments, Ask
from store.records.requests import Preview, Request
from store.records.terms import CALL_PREFIX, Stage, Terms
from store.text import clip, storable

log = structlog.get_logger()
_PRINCIPAL = re.compile(r"[UWS][A-Z0-9]+|\S*@\S+")
PREVIEW_FACTS = 20
Answers = dict[str, tuple[str, ...] | None]
"""Whom each `call:` names; None where it failed."""


class PreviewFailedError(NodgateError):
    """The facts cannot be fetched just now, which does not mean that they have changed."""


async def evaluate_all(
    policy: Policy,
    asks: Sequence[Ask],
    *,
    requester: str | None,
    channel: str,
    requesters: Sequence[str] = (),
) -> list[Evaluation]:
    """Rule on a turn's asks. What one of them redacts is masked in the others too."""
    beside: set[str] = set()
    for ask in asks if len(asks) > 1 else ():
        beside |= named_values(
            ask.arguments, _terms(policy, ask, requester, channel, requesters).redact
        )
    return [
        await evaluate(
            policy, ask, requester=requester, channel=channel, requesters=requesters, beside=beside
        )
        for ask in asks
    ]


def _terms(
    policy: Policy, ask: Ask, requester: str | None, channel: str, requesters: Sequence[str]
) -> Terms:
    terms = policy.terms_for(ask, requester=requester, channel=channel, requesters=requesters)
    return terms.evolve(redact=terms.redact + ask.secret)


async def evaluate(
    policy: Policy,
    ask: Ask,
    *,
    requester: str | None,
    channel: str,
    requesters: Sequence[str] = (),
    beside: Iterable[str] = (),
) -> Evaluation:
    terms = _terms(policy, ask, requester, channel, requesters)
    masked, secrets = mask(ask.arguments, terms.redact, beside=beside)
    if ask.kind != "approval":
        terms = _for_one_answer(terms, policy, ask, requester)
    elif ask.auto_approved and terms.action == "ask":
        terms = terms.evolve(action="allow", rule="auto_approval_rules", stages=(), grant=None)
    doubt = terms.reason if terms.action == "ask" else ""
    ask = ask.evolve(
        form=ask.form if terms.edit or ask.kind == "question" else None,
        description=clip(scrub(ask.description, secrets), 300),
        warning=scrub(ask.warning or doubt, secrets),
        invalid=scrub(ask.invalid, secrets),
    )
    shown = masked if secrets or masked != ask.arguments else None
    evaluation = Evaluation(ask, terms, shown, secrets, version=policy.version)
    if ask.invalid or terms.action != "ask":
        return evaluation
    call = _describe(ask, requester, channel, requesters)
    if terms.preview:
        try:
            evaluation = replace(
                evaluation, preview=await _preview(policy, terms.preview, call, secrets)
            )
        except Exception as error:
            _report(terms.preview, error, secrets)
            cause = clip(storable(scrub(usercode.in_plain_words(error), secrets)), 300)
            reason = f"Its preview could not be made: {cause}"
            return replace(evaluation, terms=terms.evolve(action="deny", reason=reason))
    named = [who for stage in terms.stages for who in stage.principals]
    called, problems = await _ask_who(policy, named, call, secrets)
    return replace(evaluation, called=called, problems=problems)


async def evaluate_again(policy: Policy, request: Request, arguments: Arguments) -> Evaluation:
    """Apply today's policy to a request's call with these arguments, for the same people."""
    return await evaluate(
        policy,
        request.ask.evolve(arguments=arguments),
        requester=request.requester,
        channel=request.place.channel,
        requesters=request.requesters,
    )


async def current_answers(policy: Policy, request: Request, calls: Iterable[str]) -> Answers:
    """Ask some of a request's `call:` functions again."""
    call = _describe(request.ask, request.requester, request.place.channel, request.requesters)
    return (await _ask_who(policy, calls, call, secrets_of(request)))[0]


async def current_denial(services: Services, request: Request) -> str:
    """Why today's policy denies a request that an earlier one let wait; empty if it does not.

    In a rolling deploy it may be this replica's policy that is the earlier one.
    """
    policy = services.policy
    if request.ask.kind != "approval" or request.terms.policy == policy.hash:
        return ""
    where = request.place.channel
    terms = _terms(policy, request.ask, request.requester, where, request.requesters)
    if terms.action != "deny" or await is_behind(services, request.terms.policy):
        return ""
    return f"The policy has changed, and now denies it ({terms.rule}). {terms.reason}"


async def current_fingerprint(policy: Policy, request: Request) -> str | None:
    """The preview's fingerprint as of now; None if it has none, or its subject is gone.

    Raises PreviewFailedError if the function does not say.
    """
    if not (request.preview and (target := request.terms.preview)):
        return None
    call = _describe(request.ask, request.requester, request.place.channel, request.requesters)
    try:
        return (await _preview(policy, target, call, ())).fingerprint
    except Exception as error:
        _report(target, error, secrets := secrets_of(request))
        if usercode.means_not_found(error):
            return None
        cause = clip(storable(scrub(usercode.in_plain_words(error), secrets)), 300)
        raise PreviewFailedError(f"Its facts could not be checked: {cause}") from error


def _for_one_answer(terms: Terms, policy: Policy, ask: Ask, requester: str | None) -> Terms:
    """A question takes one answer: the requester's, unless a rule names it. Consent is theirs."""
    terms = terms.evolve(edit=False, grant=None, preview=None, quiet=False)
    if ask.kind == "question" and policy.guards(ask.tool) and terms.action != "allow":
        return terms.evolve(stages=tuple(stage.evolve(quorum=1) for stage in terms.stages[:1]))
    stage = Stage(approvers=(requester,) if requester else terms.admins)
    return terms.evolve(action="ask", stages=(stage,), self_approval=True, channel=None)


def _describe(
    ask: Ask, requester: str | None, channel: str, requesters: Sequence[str] = ()
) -> dict[str, Any]:
    return {
        "tool": ask.tool,
        "args": ask.arguments,
        "requester": requester,
        "requesters": all_requesters(requester, requesters),
        "channel": channel,
    }


async def _call(policy: Policy, target: str, call: dict[str, Any]) -> Any:
    # A copy, so that the user's code cannot change what the card will show.
    return await usercode.call(usercode.load(target, policy.folder), copy.deepcopy(call))


def _report(target: str, error: Exception, secrets: tuple[str, ...]) -> str:
    cause = "it took too long" if isinstance(error, TimeoutError) else usercode.describe(error)
    cause = clip(storable(scrub(cause, secrets)), 300)
    log.warning("policy.function_failed", function=target, cause=cause)
    return f"{target} failed: {cause}"


async def _preview(
    policy: Policy, target: str, call: dict[str, Any], secrets: tuple[str, ...]
) -> Preview:
    given = await _call(policy, target, call)
    if not isinstance(given, Mapping) or given.keys() - {"title", "facts", "fingerprint"}:
        raise ValueError("it must return a dict with title, facts and fingerprint")
    facts = given.get("facts") or {}
    if not isinstance(facts, Mapping) or len(facts) > PREVIEW_FACTS:
        raise ValueError(f"its facts must be a dict with at most {PREVIEW_FACTS} entries")

    def shown(value: object, length: int) -> str:
        return clip(storable(scrub(str(value), secrets)), length)

    return Preview(
        title=shown(given.get("title") or "", 150),
        facts={shown(name, 100): shown(value, 3000) for name, value in facts.items()},
        fingerprint=ascii(given.get("fingerprint")),
    )


async def _ask_who(
    policy: Policy, principals: Iterable[str], call: dict[str, Any], secrets: tuple[str, ...]
) -> tuple[Answers, tuple[str, ...]]:
    """Run each `call:` among the principals. Also returns why those that failed did."""
    answers: Answers = {}
    problems = []
    for principal in dict.fromkeys(who for who in principals if who.startswith(CALL_PREFIX)):
        target = principal.removeprefix(CALL_PREFIX)
        try:
            answers[principal] = _principals(await _call(policy, target, call))
        except Exception as error:
            answers[principal] = None
            problems.append(_report(target, error, secrets))
    return answers, tuple(problems)


def _principals(answer: Any) -> tuple[str, ...]:
    named = (answer,) if isinstance(answer, str) else tuple(answer or ())
    if not all(isinstance(who, str) and _PRINCIPAL.fullmatch(who) for who in named):
        raise TypeError("it must return a user ID, group ID, @group or e-mail, or a list of them")
    return named
