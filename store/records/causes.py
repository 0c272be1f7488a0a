"""Why a request ended as it did. `bot.text.causes` has the sentence for each."""

from enum import StrEnum


class Cause(StrEnum):
    # It was denied, and nobody was asked.
    PREVIEW_FAILED = "preview_failed"

    # It asks, though a grant is for such calls.
    OTHERS_TEXT = "others_text"
    WRITTEN_EARLIER = "written_earlier"
    SECOND_THOUGHTS = "second_thoughts"
    NEEDS_A_LOOK = "needs_a_look"

    # It went up its ladder.
    SILENCE = "silence"
    # It was approved, and did not run.
    TOO_LATE = "too_late"
    ARGUMENTS_CHANGED = "arguments_changed"
    FACTS_CHANGED = "facts_changed"
    FACTS_UNAVAILABLE = "facts_unavailable"
    POLICY_CHANGED = "policy_changed"
    POLICY_CHANGED_UNCLAIMED = "policy_changed_unclaimed"
    OTHER_AGENT = "other_agent"
    OTHER_CODE = "other_code"
    CANNOT_WAIT = "cannot_wait"
    TURN_FAILED = "turn_failed"
    NOT_CALLED = "not_called"
    LOST_REASON = "lost_reason"

    # Nobody can tell whether it took effect.
    INTERRUPTED = "interrupted"
    CALLER_SILENT = "caller_silent"
    CALLER_UNSURE = "caller_unsure"
    RUN_DELETED = "run_deleted"
    LOST_START = "lost_start"

    REPORTED = "reported"
    """Whoever ran the tool has said why, in words of their own."""


UNSURE = (Cause.POLICY_CHANGED_UNCLAIMED, Cause.LOST_REASON)
"""Though its request is "not run", a caller may have gone ahead without a claim."""
