"""After a call: put the truth on its card."""

from collections.abc import Sequence
from functools import partial

from nodgate.client import ApiError
from nodgate.client.connection import BRIEF_PATIENCE, Connection
from nodgate.commands.hook import endings
from nodgate.commands.hook.events import Event, Moment
from nodgate.commands.hook.open_calls import OpenCall
from nodgate.commands.hook.options import Options, connect


def report(ended: Sequence[tuple[OpenCall, Event]], options: Options) -> None:
    """Raises if the bot is away. A later event then sends what this one has told."""
    for call, event in ended:
        if call.may_run and not call.ending:
            ending = endings.ending_of(event, call.call_id or event.call_id)
            if ending != endings.UNMENTIONED:
                call.save(ending=ending)
    connection = connect(options, lambda _: None)
    for call, event in ended:
        try:
            (_report_ending if call.may_run else _report_unapproved)(call, event, connection)
        except ApiError as error:
            if error.code not in ("not_found", "conflict"):  # Retired, or ended in another way.
                raise
        if event.moment is Moment.TURN_END and not call.ending:
            call.save(outlived_turn=True)  # Its end may yet be told.
        elif call.may_run or event.moment is not Moment.AFTER or _has_run(event):
            call.forget()


def _report_ending(call: OpenCall, _: Event, connection: Connection) -> None:
    if call.ending or not call.outlived_turn:
        status, outcome = call.ending or endings.UNMENTIONED
        body = {"status": status, "outcome": outcome, "claimant": call.key}
        connection.call("POST", f"/requests/{call.request}/outcome", body, patience=BRIEF_PATIENCE)


def _report_unapproved(call: OpenCall, event: Event, connection: Connection) -> None:
    send, path = partial(connection.call, patience=BRIEF_PATIENCE), f"/requests/{call.request}"
    if call.from_prompt and send("GET", path)["status"] != "denied":
        send("POST", f"{path}/cancel", {"reason": "Its developer answered the agent's own prompt."})
    elif _has_run(event):
        send("POST", f"{path}/outcome", {"status": "ran_anyway", "claimant": call.key})


def _has_run(event: Event) -> bool:
    """A refusal and an interruption are also told of a call that never started."""
    is_after = event.moment is Moment.AFTER and not endings.is_interrupted(event)
    return is_after and endings.ending_of(event, "") != endings.REFUSED
