"""A note on disk for each call that has not ended, since each event starts a new process.

The notes lie in the home folder, where an agent that could forge one could also remove its hook.
They hold no arguments.
"""

import json
import os
import time
from contextlib import suppress
from types import SimpleNamespace

from nodgate.commands.hook.events import Event, Moment, digest

_SECONDS_KEPT = 7 * 24 * 3600


class OpenCall(SimpleNamespace):
    path: str
    key: str
    """Its request's key, and its claimant."""
    call_id: str
    request: str = ""
    """The ID of its request, if that has a card."""
    from_prompt: bool = False
    may_run: bool = False
    by_person: bool = False
    prompt_answered: bool = False
    ending: list[str] | None = None
    """A status and an outcome, kept until the bot has them."""
    outlived_turn: bool = False

    @classmethod
    def of(cls, event: Event) -> "OpenCall":
        """The key is new each time, since some models reuse call IDs."""
        name = f"{event.call_digest}-{digest(event.call_id)}-{time.time_ns()}{os.urandom(4).hex()}"
        path = os.path.join(_folder(), digest(event.session), name)
        from_prompt = event.moment is Moment.PROMPT
        return cls(path=path, key=f"hook-{name}", call_id=event.call_id, from_prompt=from_prompt)

    def save(self, **changes: object) -> None:
        vars(self).update(changes)
        folder, name = os.path.split(self.path)
        os.makedirs(folder, 0o700, exist_ok=True)
        with open(draft := os.path.join(folder, f".{name}.{os.getpid()}"), "w") as file:
            json.dump(vars(self), file)
        os.replace(draft, self.path)

    def forget(self) -> None:
        with suppress(FileNotFoundError):
            os.remove(self.path)


def find(event: Event) -> list[OpenCall]:
    """The notes that may be about the event's call, or else those of its session; newest first."""
    folder, found = os.path.join(_folder(), digest(event.session)), []
    rows = [name.split("-") for name in _names(folder) if not name.startswith(".")]
    if event.moment not in (Moment.TURN_END, Moment.SESSION_END):
        id, no_id = digest(event.call_id), digest("")
        if event.call_id and any(row[1] == id for row in rows):
            rows = [row for row in rows if row[1] == id]
        else:  # A prompt has no ID, and neither has its note.
            call = event.call_digest
            rows = [row for row in rows if row[0] == call and no_id in (id, row[1])]
    for row in sorted(rows, key=lambda row: row[2], reverse=True):
        with suppress(FileNotFoundError), open(os.path.join(folder, "-".join(row))) as file:
            found.append(OpenCall(**json.load(file)))
    return found


def with_cards(event: Event) -> list[tuple[OpenCall, Event]]:
    """The calls that this event ends, each with what is said of it. Quiet ones are forgotten."""
    if event.moment is Moment.SESSION_END:
        ended = [(call, event) for call in find(event)]
    elif event.moment is Moment.TURN_END:  # The others may be a subagent's, which works on.
        ended = [(call, event) for call in find(event) if call.may_run and call.request]
    else:
        ended = []
        for one in event.calls if event.moment is Moment.BATCH_END else [event]:
            # Of equal calls without IDs, it is about one that may run.
            ended += [(call, one) for call in sorted(find(one), key=lambda c: not c.may_run)[:1]]
    for call, _ in ended:
        if not call.request:
            call.forget()
    return [(call, said) for call, said in ended if call.request]


def forget_old_sessions() -> None:
    import shutil

    for session in (os.path.join(_folder(), name) for name in _names(_folder())):
        with suppress(FileNotFoundError):
            if time.time() - os.path.getmtime(session) > _SECONDS_KEPT:
                shutil.rmtree(session)


def _folder() -> str:
    return os.path.expanduser(os.path.join("~", ".local", "state", "nodgate", "sessions"))


def _names(folder: str) -> list[str]:
    return os.listdir(folder) if os.path.isdir(folder) else []
