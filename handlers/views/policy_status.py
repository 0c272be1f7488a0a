"""The answer to `/approvals policy`."""

from bot.policy.model import Policy
from bot.text.changes import counted
from handlers.views.blocks import Block, Renderer, bold, message, rich
from store.records.notes import note
from store.records.policies import PolicyState


def policy_status(
    own: Policy, versions: dict[str, int], state: PolicyState, renderer: Renderer
) -> Block:
    """Say which version is in force. `versions` counts the replicas that have each."""
    versions = versions or {own.version: 1}
    if len(versions) == 1:
        [(version, count)] = versions.items()
        title = f"Policy {version} is in force on {counted(count, 'replica')}."
        since = state.since if state.in_force == version else None
        lines = [renderer.line(note("Since {at}.", at=since))] if since else []
    else:
        title = "Replicas differ: a call's terms depend on which of them takes it."
        lines = [
            renderer.line(f"{version} on {counted(count, 'replica')}")
            for version, count in versions.items()
        ]
        lines.append(renderer.line("If this lasts, give them the same files, or read their logs."))
    if state.refusal:
        lines.append(renderer.line(bold("The last change was refused. "), state.refusal))
    lines.append(renderer.line("To read a version: nodgate policy VERSION"))
    return message(title, [rich(renderer.line(bold(title)), *lines)])
