"""The hook's answers, in the words that each agent expects."""

from nodgate.commands.hook.events import Event, Json, Moment
from store.errors import NodgateError


def no_opinion(event: Event) -> Json:
    """Leave the call to the agent's own rules and prompts. Cursor blocks without a `permission`."""
    return {"permission": "allow"} if event.agent == "cursor" else {}


def yes(event: Event, reason: str) -> Json:
    """A person has approved, so the agent need not ask again."""
    if event.moment is Moment.PROMPT:
        return _to_prompt(behavior="allow")
    # Codex takes "allow" for a hook that failed, and gets its yes when it prompts.
    return _verdict("allow", reason) if event.agent == "claude" else no_opinion(event)


def no_to_prompt(reason: str) -> Json:
    return _to_prompt(behavior="deny", message=f"nodgate blocked this call. {reason}")


def block(reason: str) -> Json:
    """For every agent at once, since an event that cannot be read does not say whose it is."""
    gemini = {"decision": "block", "reason": reason}
    cursor = {"permission": "deny", "agent_message": reason, "user_message": reason}
    return _verdict("deny", reason) | gemini | cursor


def reason_for(error: BaseException) -> str:
    from nodgate.client import ClientError, NotApprovedError

    if isinstance(error, NotApprovedError):
        return f"{error}\nDo not repeat this call, or work around it, unless a person asks you to."
    if isinstance(error, ClientError | NodgateError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "The hook was stopped before there was a yes."
    return f"The hook failed ({type(error).__name__}: {error})."


def _verdict(decision: str, reason: str) -> Json:
    verdict = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **verdict}}


def _to_prompt(**decision: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}
