"""Modals and the Home tab: the Web API's methods for them, and filling in a modal's inputs."""

import re
import secrets
import time
from datetime import timedelta
from typing import Any

from nodgate.sandbox import payloads
from nodgate.sandbox.blocks import PICKERS, checked_view, initial_options
from nodgate.sandbox.errors import RefusedError, SandboxError, ViolationError
from nodgate.sandbox.layout import Json
from nodgate.sandbox.model import View
from nodgate.sandbox.workspace import Workspace

TRIGGER_LIFETIME = timedelta(seconds=3)
STACK_DEPTH = 3


def _spend(box: Workspace, id: str) -> str:
    trigger = box.triggers.get(id)
    if trigger is None:
        raise ViolationError("invalid_trigger_id", "no interaction carried this trigger_id")
    if trigger.used:
        raise RefusedError("exchanged_trigger_id")
    if time.monotonic() - trigger.issued > TRIGGER_LIFETIME.total_seconds():
        raise RefusedError("expired_trigger_id")
    trigger.used = True
    return trigger.person


def _create(box: Workspace, person: str, content: Json, under: View | None = None) -> View:
    id = f"V{secrets.token_hex(5).upper()}"
    root, previous = (under.root_id, under.id) if under else (id, None)
    box.views_by_id[id] = View(id, person, content, box.next_ts(), box.names, root, previous)
    return box.views_by_id[id]


def _rewrite(box: Workspace, view: View, content: Any, hash: str | None = None) -> None:
    content = checked_view(content, view.content["type"])
    if hash and hash != view.hash:
        raise RefusedError("hash_conflict")
    view.content, view.hash = content, box.next_ts()


def _stack(box: Workspace, person: str, content: Json) -> View:
    stack = box.modals[person]
    if len(stack) >= STACK_DEPTH:
        raise ViolationError("push_limit_reached", f"a modal holds {STACK_DEPTH} views")
    stack.append(_create(box, person, content, box.modal(person)))
    return stack[-1]


def close(box: Workspace, person: str, *, everything: bool) -> None:
    stack = box.modals[person]
    for _ in range(len(stack) if everything else min(1, len(stack))):
        del box.views_by_id[stack.pop().id]
    box.changed()


def open_modal(box: Workspace, args: Json) -> Json:
    content = checked_view(args["view"], "modal")
    person = _spend(box, args["trigger_id"])
    close(box, person, everything=True)
    return {"view": payloads.view(_stack(box, person, content), box.bot)}


def push(box: Workspace, args: Json) -> Json:
    content = checked_view(args["view"], "modal")
    person = _spend(box, args["trigger_id"])
    if box.modal(person) is None:
        raise RefusedError("not_found")
    return {"view": payloads.view(_stack(box, person, content), box.bot)}


def update(box: Workspace, args: Json) -> Json:
    if (view := box.views_by_id.get(args["view_id"])) is None:
        raise RefusedError("not_found")
    _rewrite(box, view, args["view"], args.get("hash"))
    return {"view": payloads.view(view, box.bot)}


def publish(box: Workspace, args: Json) -> Json:
    if not box.features.get("app_home", {}).get("home_tab_enabled"):
        raise ViolationError("not_enabled", "the manifest has no Home tab")
    person = box.users_by_id.get(args["user_id"])
    if person is None:
        raise ViolationError("invalid_arguments", f"{args['user_id']} is nobody's ID")
    if view := box.homes.get(person.handle):
        _rewrite(box, view, args["view"], args.get("hash"))
    else:
        view = _create(box, person.handle, checked_view(args["view"], "home"))
        box.homes[person.handle] = view
    return {"view": payloads.view(view, box.bot)}


def inputs(view: View) -> dict[str, Json]:
    return {block["block_id"]: block for block in view.blocks if block["type"] == "input"}


def fill(view: View, entered: Json) -> tuple[Json, dict[str, str]]:
    """The state to submit for what was entered, and the errors that Slack itself would show.

    Keys are labels or block IDs, and errors are by block ID.
    """
    blocks = inputs(view)
    ids = {block["label"]["text"]: id for id, block in blocks.items()}
    if unknown := entered.keys() - ids.keys() - blocks.keys():
        raise SandboxError(f"The modal has no input {min(unknown)!r}, only {list(ids)}.")
    given = {key if key in blocks else ids[key]: value for key, value in entered.items()}
    values, errors = {}, {}
    for id, block in blocks.items():
        element = block["element"]
        value: Any
        if element["type"] == "plain_text_input":
            key, value = "value", str(given.get(id, element.get("initial_value")) or "") or None
            least, most = element.get("min_length", 0), element.get("max_length", 3000)
            if value and not least <= len(value) <= most:
                errors[id] = f"Enter between {least} and {most} characters."
        elif element["type"] in PICKERS:
            what, pattern, example = PICKERS[element["type"]]
            key, value = f"selected_{what}", given.get(id, element.get(f"initial_{what}")) or None
            if what == "user" and (person := view.names.find(f"@{value}")):
                value = person.target
            if value and not re.fullmatch(pattern, str(value)):
                raise SandboxError(f"{value!r} is no {what} that could be picked, like {example}.")
        else:
            chosen = _choose(element, given[id]) if id in given else initial_options(element)
            key, value = "selected_options", chosen
            if element["type"] == "static_select":
                key, value = "selected_option", chosen[0] if chosen else None
        if not value and not block.get("optional"):
            errors[id] = "Please complete this required field."
        values[id] = {element["action_id"]: {"type": element["type"], key: value}}
    return values, errors


def _choose(element: Json, choice: str | list[str] | None) -> list[Json]:
    by_label = {option["text"]["text"]: option for option in element["options"]}
    options = by_label | {option["value"]: option for option in element["options"]}
    names = [choice] if choice and isinstance(choice, str) else list(choice or [])
    if unknown := set(names) - options.keys():
        raise SandboxError(f"There is no option {min(unknown)!r}, only {list(by_label)}.")
    return [options[name] for name in names]


def apply_ack(box: Workspace, view: View, ack: Json) -> dict[str, str]:
    """Do what the ack of a submission asks. Returns its errors, by block ID."""
    action = ack.get("response_action")
    if action == "errors":
        errors = ack.get("errors")
        if not (errors and isinstance(errors, dict) and errors.keys() <= inputs(view).keys()):
            raise ViolationError("invalid_arguments", "errors must name input blocks of the view")
        return errors
    if action == "update":
        _rewrite(box, view, ack.get("view"))
    elif action == "push":
        _stack(box, view.person, checked_view(ack.get("view"), "modal"))
    elif ack:
        raise ViolationError("invalid_arguments", "an ack is empty or has a known response_action")
    elif box.modal(view.person) is view:
        close(box, view.person, everything=False)
    box.changed()
    return {}
