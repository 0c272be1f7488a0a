"""`nodgate erase`: say what holds a text or a person, and with --yes take it out."""

import secrets
from collections.abc import Iterator
from contextlib import suppress

from bot.erasing import rounds
from bot.erasing.erasure import Erasure, Findings
from bot.erasing.spellings import MARK
from bot.erasing.subject import Subject
from nodgate.commands.audit import parse_person
from nodgate.commands.override import operator_name
from nodgate.commands.terminal import printable
from nodgate.settings import load_settings
from store import seals
from store.database import Store
from store.errors import CommandRefusedError, NodgateError
from store.signing import SigningKey, TrustedKeys
from store.text import storable

SHORTEST, LONGEST = 4, 10_000


async def erase(store: Store, *, text: str | None, person: str | None, acts: bool) -> None:
    settings = load_settings()
    key, trusted = settings.signing_secret, [settings.signing_secret, *settings.old_keys]
    head = await seals.newest(store)
    if head and not head.is_trusted(store.prefix, TrustedKeys([key])):
        raise NodgateError(
            "The trail's newest seal is not of this signing key, so it would not verify after an "
            "erasure. Set NODGATE_SIGNING_KEY as the bot has it. If it is new, start the bot."
        )
    subject = await _subject(store, text, person)
    operator = subject.erased_from(operator_name(), free=True)
    erasure = Erasure(
        secrets.token_hex(6), store, subject, SigningKey(key), TrustedKeys(trusted), operator
    )
    found = await rounds.look(erasure)
    for line in _described(found):
        print(printable(line))
    left = await rounds.erase(erasure, found) if acts else found.left
    for place, why in left.items():
        print(printable(f"{place} keeps it: {why}."))
    if found.places and not acts:
        print("Nothing was changed. To erase for good, add --yes.")
    elif found.places:
        print(
            f"Erased, as erasure {erasure.id}. The bot redraws the cards of requests that it has."
        )
        await _rewrite_log(store)
        print("Backups, logs, earlier exports and other messages in Slack are as they were.")
    if acts and left:
        raise NodgateError("Some of it is still stored; see above.")


async def _subject(store: Store, text: str | None, person: str | None) -> Subject:
    if id := parse_person(person):
        names = await rounds.names_of(store, id)
        users, homes = await rounds.accounts_of(store, id)
        names |= homes | {user for user in users if not user.isalpha()}
        sought = ", ".join([id, *sorted(names | users)])
        print(printable(f"Looking for {sought}, and what they wrote."))
        return Subject(names, id, users)
    text = storable(text or "").strip()
    if not SHORTEST <= len(text) <= LONGEST:
        raise NodgateError(f"--text must have from {SHORTEST} to {LONGEST:,} characters.")
    if (subject := Subject([text])).is_in(MARK):
        raise NodgateError(f"That is part of {MARK}, which takes the place of what is erased.")
    return subject


def _described(found: Findings) -> Iterator[str]:
    places = ", ".join(f"{name} {count:,}" for name, count in sorted((+found.places).items()))
    yield f"It is in: {places}." if places else "There is nothing to erase."
    if found.cancelled:
        yield f"Open requests that this cancels: {', '.join(sorted(found.cancelled))}."
    if found.forgotten:
        yield f"Threads that the agent forgets: {len(found.forgotten):,}."


async def _rewrite_log(store: Store) -> None:
    """Redis's append-only file has every command since it was last rewritten."""
    with suppress(CommandRefusedError):
        if (await store.connection.call("INFO", "persistence")).get("aof_enabled"):
            await store.connection.call("BGREWRITEAOF")
            print("Redis is rewriting its append-only file.")
            return
    print("Redis's own files hold it until Redis next rewrites them.")
