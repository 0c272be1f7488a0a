"""Whether a message may become a turn."""

from bot.limits import MESSAGE_LENGTH
from bot.runner import NO_AGENT
from bot.services import Services
from store.records.messages import IncomingMessage
from store.records.notes import Note, note
from store.records.request_indexes import asked_by

NOT_ALLOWED = note("You are not among the people who may talk to this agent. Ask an admin.")


async def refusal_for(services: Services, said: IncomingMessage, attempt: int) -> Note | None:
    """Why the message is refused, if it is. Raises LookupFailedError."""
    if said.admitted:
        return None
    if said.by and not await may_talk(services, said.by):
        return NOT_ALLOWED
    if not services.has_agent:
        return note(NO_AGENT + " To see those: $command")
    if len(said.text) > MESSAGE_LENGTH:
        text = "That message has {length} characters, and I take up to {most}. Send a shorter one."
        return note(text, length=f"{len(said.text):,}", most=f"{MESSAGE_LENGTH:,}")
    if not (author := said.by or said.app):
        return None
    limits = services.limits
    if attempt == 1 and await services.store.count_in_minute(author) > limits.turns_per_minute:
        text = "That is more than {most} messages in a minute. Wait a minute and send it again."
        return note(text, most=limits.turns_per_minute)
    if await services.store.count(asked_by(author)) >= limits.open_requests:
        text = "You have {most} requests waiting, which is the limit. Cancel some; see $command"
        return note(text, most=limits.open_requests)
    return None


async def may_talk(services: Services, user: str) -> bool:
    talk = services.policy.talk
    person = await services.directory.person(user)
    kinds = {"member": talk.members, "guest": talk.guests, "bot": talk.bots}
    if kinds.get(person.kind if person else "outsider", talk.outsiders):
        return True
    return await services.rosters().apply(lambda roster: roster.includes(talk.people, user))
