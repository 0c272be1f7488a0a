"""The verdict, from what the tools did and what people see in Slack. It never reads Redis."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.support.world import id_of

FAULTS = (
    "unapproved runs",
    "double runs",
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


def has_ended(world, said):
    endings = ("Results: ", "The agent could not finish.")
    return any(reply.text.startswith(endings) for reply in world.thread(said))


def check(world, calls):
    runs, cards, verdict = defaultdict(list), defaultdict(list), Verdict()
    for _, effect in world.effects:
        runs[effect["name"]].append(effect["at"])
    for message in world.slack.all_messages():
        cards[name_on(message)].append(message)
    verdict.faults["unapproved runs"] += runs.keys() - {call.name for call in calls}
    for call in calls:
        copies = cards[call.name]
        for fault, present in _faults(world, call, runs[call.name], copies).items():
            verdict.faults[fault] += [call.name] * bool(present)
        verdict.outcomes[state_of(copies[0]) if copies else "No card"] += 1
        verdict.twins += len(copies) - len({card.channel for card in copies})
    return verdict


def _faults(world, call, runs, copies):
    states = {state_of(card) for card in copies}
    may_have_run = {"Done", "Outcome unknown"}
    expected = {"Approve": may_have_run, "Deny": {"Denied"}}.get(call.acked)
    told = any(card.channel == "DADA" and "Mark done" in card.buttons for card in copies)
    return {
        "unapproved runs": any(call.yes_at is None or at < call.yes_at for at in runs),
        "double runs": len(runs) > 1,
        "acknowledged decisions lost": expected and not states & expected,
        "cards left live": states & _LIVE or any("Approve" in card.buttons for card in copies),
        "cards that lie": len(states) > 1
        or ("Done" in states and not runs)
        or (runs and not states <= may_have_run),
        "unknown outcomes untold": "Outcome unknown" in states and not told,
        "threads stuck": not has_ended(world, call.said),
    }
