"""A note on disk for each call that has not ended, since each event starts a new process.

The notes lie in the home folder, where an agent that could forge one could also remove its hook.
They hold no arguments. Each is named SESSION-CALL-ID-TIME=WORD, where the first three are digests,
and each event that may end the call has that word in it.
"""

import json
import os
import re
import time
from contextlib import suppress
from types import SimpleNamespace

from nodgate.commands.hook.events import Event, Moment, digest

_FOLDER = "~/.local/state/nodgate/calls"
_SECONDS_KEPT = 7 * 24 * 3600
ONLY_IF_OPEN = (
    f"nod_event=$(cat) || exit; nod_notes={_FOLDER}; "
    'for nod_note in "$nod_notes"/*; do '
    'case $nod_event in *"${nod_note##*=}"*) nod_notes=;; esac; done; '
    'if [ -r "$nod_notes" ]; then echo {}; else printf %s "$nod_event" | "$@"; fi'
)
"""A shell script that runs its arguments, unless it sees that no note can be about the event.

So most calls end without Python. The names are odd since Gemini CLI fills in each that is set.
"""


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
        # Only what each writer of JSON leaves as it is.
        word = re.split("[^0-9A-Za-z_-]", event.call_id or event.session)[0][:64]
        path = os.path.join(_folder(), f"{digest(event.session)}-{name}={word}")
        from_prompt = event.moment is Moment.PROMPT
        return cls(path=path, key=f"hook-{name}", call_id=event.call_id, from_prompt=from_prompt)

    def save(self, **changes: object) -> None:
        vars(self).update(changes)
        folder, name = os.path.split(self.path)
        with open(draft := os.path.join(folder, f".{name}.{os.getpid()}"), "w") as file:
            json.dump(vars(self), file)
        os.replace(draft, self.path)

    def let_run(self, *, by_person: bool) -> None:
        """A call that a rule passes without a card is only listed, if its ID tells it from others.

        Otherwise it needs a note of its own, or its end could be taken for that of a refused one.
        """
        session, call, id, _ = os.path.basename(self.path).split("-", 3)
        is_like = any(
            name[1] == call or (self.call_id and name[2] == id) for name in _names(session)
        )
        if self.request or by_person or is_like or not (self.call_id or self.from_prompt):
            self.save(may_run=True, by_person=by_person)
        elif not self.from_prompt:
            with open(_passed_list(session), "a") as passed:
                passed.write(f"{call}\n")

    def forget(self) -> None:
        with suppress(FileNotFoundError):
            os.remove(self.path)


def has_passed(event: Event) -> bool:
    """Whether a rule has let the event's call pass, which left no note."""
    with suppress(FileNotFoundError), open(_passed_list(digest(event.session))) as passed:
        return event.call_digest in passed.read()
    return False


def find(event: Event) -> list[OpenCall]:
    """The notes that may be about the event's call, or else those of its session; newest first."""
    rows, found = _names(digest(event.session)), []
    if event.moment not in (Moment.TURN_END, Moment.SESSION_END):
        id, no_id = digest(event.call_id), digest("")
        if event.call_id and any(row[2] == id for row in rows):
            rows = [row for row in rows if row[2] == id]
        else:  # A prompt has no ID, and neither has its note.
            call = event.call_digest
            rows = [row for row in rows if row[1] == call and no_id in (id, row[2])]
    for row in sorted(rows, key=lambda row: row[3], reverse=True):
        with suppress(FileNotFoundError), open(os.path.join(_folder(), "-".join(row))) as file:
            found.append(OpenCall(**json.load(file)))
    return found


def with_cards(event: Event) -> list[tuple[OpenCall, Event]]:
    """The calls that this event ends, each with what is said of it. The others are forgotten."""
    if event.moment is Moment.SESSION_END:
        ended = [(call, event) for call in find(event)]
    elif event.moment is Moment.TURN_END:  # The others may be a subagent's, which works on.
        passed = (call for call in find(event) if call.may_run)
        ended = [(call, event) for call in passed if call.request or event.agent == "gemini"]
    else:
        ended = []
        for one in event.calls if event.moment is Moment.BATCH_END else [event]:
            # Of equal calls without IDs, it is about one that may run.
            ended += [(call, one) for call in sorted(find(one), key=lambda c: not c.may_run)[:1]]
    for call, _ in ended:
        if not call.request:
            call.forget()
    return [(call, said) for call, said in ended if call.request]


def forget_old() -> None:
    for path in (os.path.join(_folder(), name) for name in os.listdir(_folder())):
        with suppress(FileNotFoundError):
            if time.time() - os.path.getmtime(path) > _SECONDS_KEPT:
                os.remove(path)


def _folder() -> str:
    os.makedirs(folder := os.path.expanduser(_FOLDER), 0o700, exist_ok=True)
    return folder


def _names(session: str) -> list[list[str]]:
    """Those of a session's notes, each in its four parts."""
    return [name.split("-", 3) for name in os.listdir(_folder()) if name.startswith(session)]


def _passed_list(session: str) -> str:
    return os.path.join(_folder(), f".{session}")
