"""Keeping an `allow` rule from running a call that someone else's text may have steered.

Such a call gets a warning, and the policy lets no call with a warning pass unasked.
"""

from bot.conversation import admission
from bot.conversation.context import UNKNOWN_AUTHOR
from bot.conversation.slack_threads import activity_of
from bot.policy.limits import Totals
from bot.requests import used_keys
from bot.rules import remarks, requesters
from bot.rules.roster import LookupFailedError, is_user_id
from bot.rules.titles import caller_name
from bot.services import Services
from store.records.calls import AUTHOR_PREFIX, Call, Caller
from store.records.terms import Terms
from store.records.threads import Thread
from store.snapshot import LOSS


async def with_warning(services: Services, thread: Thread, call: Call) -> Call:
    """Once a limit is full a later rule may allow the call, so each of those is looked at too."""
    full: dict[str, None] = {}
    while (terms := services.policy.decide(call, full)).action == "allow":
        if call.ask.kind == "approval" and (
            why := await _doubt(services, thread, call, terms, full)
        ):
            return call.with_ask(warning=f"The policy ({terms.rule}) would allow this, but {why}")
        if not terms.charges:
            break
        full |= dict.fromkeys(one.total for one in terms.charges)
    return call


async def _doubt(services: Services, thread: Thread, call: Call, terms: Terms, full: Totals) -> str:
    lines = (await activity_of(services, thread.place)).lines
    if any(remarks.is_unread_edit(line, thread) for line in lines if line.taken):
        return "an instruction was changed after the agent read it."
    if thread.caller and used_keys.are_in_doubt(await services.store.load(LOSS)):
        return "Redis may have lost writes, so the agent may have done this before."
    own = (thread.requester, thread.caller and thread.caller.author)
    for author in () if terms.trust_thread else requesters.authors(thread):
        if author not in own and (name := await _stranger(services, call, author, full)):
            return f"the agent has read text from {name}, which may have steered it."
    return ""


async def _stranger(services: Services, call: Call, author: str, full: Totals) -> str:
    """Name an author, unless the call would be allowed had they asked for it themselves."""
    if author == UNKNOWN_AUTHOR:
        return "a forward or a link's preview"
    user, name, may_talk = None, "a bot", services.policy.talk.bots
    if author.startswith(AUTHOR_PREFIX):
        caller = Caller(name=author.removeprefix(AUTHOR_PREFIX))
        call, name, may_talk = call.evolve(caller=caller), caller_name(caller.name), True
    elif is_user_id(author):
        try:
            person = await services.directory.person(author)
            may_talk = await admission.may_talk(services, author)
        except LookupFailedError:
            return "someone whom Slack did not name"
        user, name = author, person.name if person else "someone from outside"
    as_theirs = services.policy.decide(
        call.evolve(requester=user, earlier=(), named_earlier=()), full
    )
    return "" if may_talk and as_theirs.action == "allow" else name
