"""The sentence for each cause. Code compares causes, so these can be reworded freely."""

from store.records.causes import Cause
from store.records.requests import Request

_BEYOND = "The approval in advance does not cover this call:"
_SENTENCES = {
    Cause.PREVIEW_FAILED: "Its preview could not be made:",
    Cause.OTHERS_TEXT: (
        f"{_BEYOND} the agent has since read what someone else wrote, which may have steered it."
    ),
    Cause.WRITTEN_EARLIER: f"{_BEYOND} its instruction was already waiting when that was given.",
    Cause.SECOND_THOUGHTS: f"{_BEYOND} its requester has written since asking.",
    Cause.NEEDS_A_LOOK: f"{_BEYOND} it has a warning, or its facts have changed.",
    Cause.SILENCE: "as nobody had answered",
    Cause.TOO_LATE: "Its deadline passed before it could start.",
    Cause.ARGUMENTS_CHANGED: "The arguments about to run differ from those on its card.",
    Cause.FACTS_CHANGED: "The facts have changed since its card was posted.",
    Cause.FACTS_UNAVAILABLE: "Its facts could not be checked:",
    Cause.POLICY_CHANGED: "The policy now denies it",
    Cause.POLICY_CHANGED_UNCLAIMED: (
        "Never claimed, and no longer to be used. The policy now denies it"
    ),
    Cause.OTHER_AGENT: "The agent that asked for it is no longer running.",
    Cause.OTHER_CODE: (
        "It was asked for by an agent without a name, and the one now running has another file "
        "name or other code for this tool. Ask again; an agent with a name keeps its approvals."
    ),
    Cause.CANNOT_WAIT: "It is paused, and a sub-agent cannot wait.",
    Cause.TURN_FAILED: "The agent's turn failed before it could start.",
    Cause.NOT_CALLED: "The agent went on without making the call.",
    Cause.LOST_REASON: "Redis lost the reason.",
    Cause.INTERRUPTED: "The bot stopped while the tool was running.",
    Cause.CALLER_SILENT: "Its caller claimed it, and then stopped reporting.",
    Cause.CALLER_UNSURE: "Its caller cannot tell how it ended.",
    Cause.RUN_DELETED: "Its run was deleted.",
    Cause.LOST_START: "Redis may have lost the record of its start.",
    Cause.REPORTED: "",
}


def explain(cause: Cause | None, detail: str = "") -> str:
    return " ".join(filter(None, (cause and _SENTENCES[cause], detail)))


def outcome_of(request: Request) -> str:
    """What its tool returned, or why that is not known."""
    return explain(request.run.cause, request.run.detail)
