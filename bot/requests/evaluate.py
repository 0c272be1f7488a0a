"""Applying the policy to an ask, with the user's `call:` and `preview:` functions."""

import copy
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import structlog

from bot import usercode
from bot.policy.describers.plain import plain_facts
from bot.policy.describers.shown import masked_terms
from bot.policy.limits import Totals
from bot.policy.model import Policy
from bot.policy.variables import plain_job
from bot.requests import big_calls, totals
from bot.requests.policy_versions import is_behind
from bot.rules.opening import Evaluation
from bot.services import Services
from bot.text.causes import explain
from bot.text.redaction import mask, named_values, scrub, scrub_and_clip, secrets_of
from store.change import Change
from store.errors import NodgateError
from store.records.asks import Arguments
from store.records.calls import Call
from store.records.causes import Cause
from store.records.requests import CallAnswer, Preview, Request, Ruling
from store.records.terms import CALL_PREFIX, Stage, Terms
from store.text import clip

log = structlog.get_logger()
_PRINCIPAL = re.compile(r"[UWS][A-Z0-9]+|\S*@\S+")
PREVIEW_FACTS = 20
Answers = dict[str, tuple[str, ...] | None]
"""Whom each `call:` names; None where it failed."""


class PreviewFailedError(NodgateError):
    """The facts cannot be fetched just now, which does not mean that they have changed."""


async def evaluate_all(policy: Policy, calls: Sequence[Call]) -> list[Evaluation]:
    """Rule on a turn's calls. What one of them redacts is masked in the others too."""
    beside: set[str] = set()
    for call in calls if len(calls) > 1 else ():
        beside |= named_values(call.arguments, _terms(policy, call).redact)
    return [await evaluate(policy, call, beside=beside) for call in calls]


def _terms(policy: Policy, call: Call, used: Totals | None = None) -> Terms:
    terms = policy.decide(call, used)
    return terms.evolve(redact=terms.redact + call.ask.secret)


def _rule_on(
    policy: Policy, call: Call, beside: tuple[str, ...], used: Totals | None
) -> Evaluation:
    given, described = call, policy.describe(call)
    ask, terms = described.ask, _terms(policy, described, used)
    runs = (ask.roles.command or ask.roles.script) if ask.roles else ""
    masked, secrets = mask(ask.arguments, terms.redact, beside=beside, runs=runs)
    terms = masked_terms(terms, ask, masked, secrets)
    passes_unasked = ask.auto_approved and not (terms.is_strict or terms.over)
    if ask.kind != "approval":
        terms = _for_one_answer(terms, policy, call)
    elif passes_unasked and terms.action == "ask":
        terms = terms.evolve(action="allow", rule="auto_approval_rules", stages=(), grant=None)
    doubt = terms.reason if terms.action == "ask" else ""
    call = described.with_ask(
        form=ask.form if terms.edit or ask.kind == "question" else None,
        description=clip(scrub(ask.description, secrets), 300),
        warning=scrub(ask.warning or doubt, secrets),
        invalid=scrub(ask.invalid, secrets),
        auto_approved=passes_unasked,
    )
    ruling = Ruling(terms=terms, masked=masked if secrets or masked != ask.arguments else None)
    return Evaluation(call, ruling, secrets, version=policy.version, given=given, beside=beside)


async def evaluate(
    policy: Policy, call: Call, *, beside: Iterable[str] = (), used: Totals | None = None
) -> Evaluation:
    """Without the totals that are `used`, every limit is taken to be empty."""
    rule_on = partial(_rule_on, policy, call, tuple(beside), used)
    evaluation = await big_calls.work_on(call.ask, rule_on)
    call, ruling, secrets = evaluation.call, evaluation.ruling, evaluation.secrets
    ask, terms = call.ask, ruling.terms
    if ask.invalid or terms.action != "ask":
        return evaluation
    previews = []
    for target in (terms.preview, *terms.other_previews) if terms.preview else ():
        try:
            previews.append(await _preview(policy, target, call, secrets))
            ruling = ruling.evolve(preview=_joined(previews))
        except Exception as error:
            _report(target, error, secrets)
            reason = explain(Cause.PREVIEW_FAILED, _in_plain_words(error, secrets))
            denied = terms.evolve(action="deny", reason=reason)
            return evaluation.ruled(terms=denied, cause=Cause.PREVIEW_FAILED)
    named = [who for stage in terms.stages for who in stage.principals]
    answers, problems = await ask_who(policy, named, call, secrets)
    called = {
        function: CallAnswer(principals=people or (), asked_at=call.at, failing=people is None)
        for function, people in answers.items()
    }
    return replace(evaluation, ruling=ruling.evolve(called=called), problems=problems)


async def within_limits(services: Services, change: Change, evaluation: Evaluation) -> Evaluation:
    """The evaluation as it must be under the totals of now, and what this change adds to them."""
    policy, terms, call = services.policy, evaluation.terms, evaluation.given
    if not (call and (terms.charges or terms.over)):
        return evaluation
    used = await totals.read(services.store, policy, call, change)
    fresh = await big_calls.work_on(call.ask, partial(policy.decide, call, used))
    if (fresh.policy, fresh.over) == (terms.policy, terms.over):
        return evaluation
    again = await evaluate(policy, call, beside=evaluation.beside, used=used)
    return again.ruled(**evaluation.ruling.model_dump(include={"edit", "needs_fresh_look"}))


async def evaluate_again(
    services: Services, request: Request, arguments: Arguments, change: Change | None = None
) -> Evaluation:
    """Apply today's policy to a request's call with these arguments, for the same people."""
    call = request.call.with_ask(arguments=arguments).evolve(at=services.store.clock())
    used = await totals.read(services.store, services.policy, call, change) if change else None
    return await evaluate(services.policy, call, used=used)


async def current_denial(services: Services, request: Request) -> str:
    """The rule that now denies a request, since the policy or the time has changed, and why.

    In a rolling deploy it may be this replica's policy that is the earlier one.
    """
    policy, is_same = services.policy, request.terms.policy == services.policy.hash
    if request.ask.kind != "approval" or (is_same and not policy.clocks(request.ask.tool)):
        return ""
    # Its own amount may be in the totals by now, so they are taken as it found them.
    used = {one.total: one.used for one in request.terms.over}
    terms = policy.decide(request.call.evolve(at=services.store.clock()), used)
    if terms.action != "deny":
        return ""
    was_denied = not is_same and policy.decide(request.call, used).action == "deny"
    if was_denied and await is_behind(services, request.terms.policy):
        return ""
    return f"({terms.rule}). {terms.reason}"


async def current_fingerprint(policy: Policy, request: Request) -> str | None:
    """The preview's fingerprint as of now; None if it has none, or its subject is gone.

    Raises PreviewFailedError if the function does not say.
    """
    if not (request.ruling.preview and (target := request.terms.preview)):
        return None
    previews, targets = [], (target, *request.terms.other_previews)
    try:
        for target in targets:
            previews.append(await _preview(policy, target, request.call, ()))
        return _joined(previews).fingerprint
    except Exception as error:
        _report(target, error, secrets := secrets_of(request))
        if usercode.means_not_found(error):
            return None
        raise PreviewFailedError(_in_plain_words(error, secrets)) from error


def _in_plain_words(error: Exception, secrets: tuple[str, ...]) -> str:
    return scrub_and_clip(usercode.in_plain_words(error), 300, secrets)


def _for_one_answer(terms: Terms, policy: Policy, call: Call) -> Terms:
    """A question takes one answer: the requester's, unless a rule names it. Consent is theirs."""
    terms = terms.evolve(edit=False, grant=None, preview=None, quiet=False, charges=(), over=())
    if call.ask.kind == "question" and policy.guards(call.tool) and terms.action != "allow":
        return terms.evolve(stages=tuple(stage.evolve(quorum=1) for stage in terms.stages[:1]))
    stage = Stage(approvers=(call.requester,) if call.requester else terms.admins)
    return terms.evolve(action="ask", stages=(stage,), self_approval=True, channel=None)


async def _call(policy: Policy, target: str, call: Call) -> Any:
    described = {
        "tool": call.tool,
        "args": copy.deepcopy(call.arguments),  # Or the user's code could change what cards show.
        "requester": call.requester,
        "requesters": list(call.requesters),
        "verified": not call.merely_named,
        "caller": call.caller.listed_as if call.caller else "",
        "job": plain_job(call),
        "channel": call.channel,
        "facts": plain_facts(policy.describe(call)),
    }
    return await usercode.call(usercode.load(target, policy.folder), described)


def _report(target: str, error: Exception, secrets: tuple[str, ...]) -> str:
    cause = "it took too long" if isinstance(error, TimeoutError) else usercode.describe(error)
    cause = scrub_and_clip(cause, 300, secrets)
    log.warning("policy.function_failed", function=target, cause=cause)
    return f"{target} failed: {cause}"


def _joined(previews: Sequence[Preview]) -> Preview:
    """One preview with the facts of all, whose fingerprint moves when any of theirs does."""
    facts: dict[str, str] = {}
    for number, preview in enumerate(previews, 1):
        facts |= {f"{k} ({number})" if k in facts else k: v for k, v in preview.facts.items()}
    if len(facts) > PREVIEW_FACTS:
        raise ValueError(f"together, the rules' previews have more than {PREVIEW_FACTS} facts")
    title = clip("; ".join(one.title for one in previews if one.title), 150)
    fingerprint = " ".join(one.fingerprint for one in previews)
    return Preview(title=title, facts=facts, fingerprint=fingerprint)


async def _preview(policy: Policy, target: str, call: Call, secrets: tuple[str, ...]) -> Preview:
    given = await _call(policy, target, call)
    if not isinstance(given, Mapping) or given.keys() - {"title", "facts", "fingerprint"}:
        raise ValueError("it must return a dict with title, facts and fingerprint")
    facts = given.get("facts") or {}
    if not isinstance(facts, Mapping) or len(facts) > PREVIEW_FACTS:
        raise ValueError(f"its facts must be a dict with at most {PREVIEW_FACTS} entries")
    shown = partial(scrub_and_clip, secrets=secrets)
    return Preview(
        title=shown(str(given.get("title") or ""), 150),
        facts={shown(str(name), 100): shown(str(value), 3000) for name, value in facts.items()},
        fingerprint=ascii(given.get("fingerprint")),
    )


async def ask_who(
    policy: Policy, principals: Iterable[str], call: Call, secrets: tuple[str, ...]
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
