"""The verdict, from what the tools did and what people see in Slack. It never reads Redis."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.support.world import id_of

FAULTS = (
    "unapproved runs",
    "double runs",
    "a yes overtook a no",
    "acknowledged decisions lost",
    "cards left live",
    "cards that lie",
    "unknown outcomes untold",
    "threads stuck",
)
_STATE = re.compile(
    r"^\S+ (Waiting|Approved, not run yet|Running|Done|Failed|Not run|Outcome unknown|Denied"
    r"|Expired|Cancelled)\b",
    re.M,
)
_LIVE = {"Waiting", "Approved, not run yet", "Running"}


@dataclass
class Call:
    """What people did about one call of `act`."""

    name: str
    said: object
    yes_at: float | None = None
    """When someone who may approve first pressed Approve, acknowledged or not."""
    acked: str | None = None
    """The label of an approver's press that the bot acknowledged."""
    no_at: float | None = None
    """When the bot acknowledged an approver's Deny."""
    turns: int = 1
    """How many turns of its thread must end for its own to have."""
    outdated: str | None = None
    """The ID of its first card, if the facts on that one moved before it was approved."""


@dataclass
class Verdict:
    faults: dict = field(default_factory=lambda: {name: [] for name in FAULTS})
    outcomes: Counter = field(default_factory=Counter)
    twins: int = 0

    @property
    def found(self):
        return {fault: names for fault, names in self.faults.items() if names}


def name_on(message):
    """The call that a message is a card for."""
    found = id_of(message) and re.search(r"\bjob\d+[a-z]\b", message.text)
    return found[0] if found else None


def state_of(card):
    return _STATE.search(card.shown)[1]


def _seconds_on(card):
    return float(re.search(r"^seconds: (\S+)", card.shown, re.M)[1])


def has_ended(world, said, turns=1):
    endings = ("Results: ", "The agent could not finish.")
    replies = {reply.shown for reply in world.thread(said)}  # A twin counts once.
    ended = [text for text in replies if any(ending in text for ending in endings)]
    return len(ended) >= turns


def check(world, calls, pauses=()):
    """`pauses` lasted from the ack of each pause until its resume was sent."""
    runs, cards, verdict = defaultdict(list), defaultdict(list), Verdict()
    for _, effect in world.effects:
        runs[effect["name"]].append(effect)
    for message in world.slack.all_messages():
        cards[name_on(message)].append(message)
    verdict.faults["unapproved runs"] += runs.keys() - {call.name for call in calls}
    for call in calls:
        copies = [card for card in cards[call.name] if id_of(card) != call.outdated]
        outdated = {state_of(card) for card in cards[call.name] if card not in copies}
        verdict.faults["cards that lie"] += [call.name] * bool(outdated - {"Not run"})
        verdict.faults["a yes overtook a no"] += [call.name] * _overtook(
            call, runs[call.name], pauses
        )
        for fault, present in _faults(world, call, runs[call.name], copies).items():
            verdict.faults[fault] += [call.name] * bool(present)
        verdict.outcomes[state_of(copies[0]) if copies else "No card"] += 1
        verdict.twins += len(copies) - len({card.channel for card in copies})
    return verdict


def _overtook(call, runs, pauses):
    """Whether it ran on a yes that came after an acknowledged Deny, or during a pause."""
    if not (runs and call.yes_at):
        return False
    if call.no_at and call.no_at < call.yes_at:
        return True
    return any(start < call.yes_at < run["at"] < end for run in runs for start, end in pauses)


def _faults(world, call, runs, copies):
    states = {state_of(card) for card in copies}
    may_have_run = {"Done", "Outcome unknown"}
    expected = {"Approve": may_have_run, "Deny": {"Denied"}}.get(call.acked)
    told = any(card.channel == "DADA" and "Mark done" in card.buttons for card in copies)
    return {
        "unapproved runs": any(call.yes_at is None or run["at"] < call.yes_at for run in runs),
        "double runs": len(runs) > 1,
        "acknowledged decisions lost": expected and not states & expected,
        "cards left live": states & _LIVE or any("Approve" in card.buttons for card in copies),
        "cards that lie": len(states) > 1
        or ("Done" in states and not runs)
        or (runs and not states <= may_have_run)
        or any(_seconds_on(card) != run["seconds"] for card in copies for run in runs),
        "unknown outcomes untold": "Outcome unknown" in states and not told,
        "threads stuck": not has_ended(world, call.said, call.turns),
    }
