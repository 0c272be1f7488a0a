"""Whether a message may become a turn."""

from bot.agentless import NO_AGENT
from bot.desk import Desk
from bot.limits import MESSAGE_LENGTH
from store.entries import Said
from store.notes import Note, note

NOT_ALLOWED = note("You are not among the people who may talk to this agent. Ask an admin.")


async def objection(desk: Desk, said: Said, *, first_attempt: bool) -> Note | None:
    """Why the message is refused, if it is. Raises LookupFailedError."""
    if said.by and not await may_talk(desk, said.by):
        return NOT_ALLOWED
    if not desk.has_agent:
        return note(NO_AGENT + " To see those: $command")
    if len(said.text) > MESSAGE_LENGTH:
        text = "That message has {length} characters, and I take up to {most}. Send a shorter one."
        return note(text, length=f"{len(said.text):,}", most=f"{MESSAGE_LENGTH:,}")
    if not said.by:
        return None
    limits = desk.limits
    if first_attempt and await desk.store.tally(said.by) > limits.turns_per_minute:
        text = "That is more than {most} messages in a minute. Wait a minute and send it again."
        return note(text, most=limits.turns_per_minute)
    if await desk.store.count(f"by:{said.by}") >= limits.open_requests:
        text = "You have {most} requests waiting, which is the limit. Cancel some; see $command"
        return note(text, most=limits.open_requests)
    return None


async def may_talk(desk: Desk, user: str) -> bool:
    talk = desk.policy.talk
    person = await desk.directory.person(user)
    kinds = {"member": talk.members, "guest": talk.guests, "bot": talk.bots}
    if kinds.get(person.kind if person else "outsider", talk.outsiders):
        return True
    return await desk.inquiry().apply(lambda roster: roster.includes(talk.people, user))
