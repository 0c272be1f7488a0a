"""A workflow's checkpoint as signed text. It holds pickle, so nothing unsigned is ever read."""

import base64
import hmac
import json
import pickle

from agent_framework import WorkflowCheckpoint
from agent_framework.exceptions import WorkflowCheckpointException

from bot.framework.adapt import tool_results
from bot.framework.guard.pending_calls import STORED_AS, PendingCalls
from bot.rules.execution import canonical_json
from bot.runner import TurnError


class TamperedError(TurnError):
    """The saved workflow is not one that this bot signed for this thread."""


class LatestCheckpointStorage:
    """The CheckpointStorage of one turn. Only the newest checkpoint is ever resumed."""

    def __init__(self, pickled: bytes = b"") -> None:
        self.pickled = pickled
        self.problem = ""
        """Why the newest checkpoint could not be kept; the framework would only log it."""

    def read(self) -> WorkflowCheckpoint | None:
        return WorkflowCheckpoint.from_dict(pickle.loads(self.pickled)) if self.pickled else None

    async def save(self, checkpoint: WorkflowCheckpoint) -> str:
        try:
            self.pickled, self.problem = pickle.dumps(checkpoint.to_dict(), protocol=5), ""
        except Exception as error:
            self.pickled, self.problem = b"", tool_results.explain(error)
        return checkpoint.checkpoint_id

    async def load(self, checkpoint_id: str) -> WorkflowCheckpoint:
        if (checkpoint := self.read()) is None or checkpoint.checkpoint_id != checkpoint_id:
            raise WorkflowCheckpointException(f"No checkpoint {checkpoint_id}.")
        return checkpoint

    async def get_latest(self, *, workflow_name: str) -> WorkflowCheckpoint | None:
        return self.read()

    async def list_checkpoints(self, *, workflow_name: str) -> list[WorkflowCheckpoint]:
        return list(filter(None, [self.read()]))

    async def list_checkpoint_ids(self, *, workflow_name: str) -> list[str]:
        return [each.checkpoint_id for each in filter(None, [self.read()])]

    async def delete(self, checkpoint_id: str) -> bool:
        return False


def _signature(key: bytes, thread: str, saved: dict[str, object]) -> str:
    message = canonical_json(["workflow", thread, saved["checkpoint"], saved[STORED_AS]])
    return hmac.new(key, message.encode(), "sha256").hexdigest()


def seal(key: bytes, thread: str, pickled: bytes, pending_calls: PendingCalls) -> str:
    saved: dict[str, object] = {
        "checkpoint": base64.b64encode(pickled).decode(),
        STORED_AS: json.loads(json.dumps(pending_calls.model_dump(exclude_defaults=True))),
    }
    return json.dumps(saved | {"signature": _signature(key, thread, saved)})


def unseal(keys: tuple[bytes, ...], thread: str, state: str) -> tuple[bytes, PendingCalls]:
    """Raises TamperedError, having unpickled nothing."""
    try:
        saved = json.loads(state)
        signatures = (_signature(key, thread, saved) for key in keys)
        genuine = any(hmac.compare_digest(saved["signature"], one) for one in signatures)
    except (ValueError, KeyError, TypeError):
        genuine = False
    if not genuine:
        raise TamperedError(
            "The saved workflow does not match its signature, so it was not loaded. It was "
            "changed in Redis, or the signing key or the kind of agent has changed."
        )
    return base64.b64decode(saved["checkpoint"]), PendingCalls.model_validate(saved[STORED_AS])
