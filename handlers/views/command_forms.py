"""The form that a command opens where its words leave a doubt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from handlers.views.blocks import Block, Renderer, bold, fit, labelled, modal, plain, quote, rich
from store.records.actions import Action

SUBMISSION = "command_form"
OPEN = "form_"
"""A button with this and a form's name as its action ID opens it. Its subject is the words,
quoted as for a URL, and the rest of its value adds to them."""
UNSURE = "?"
"""As the last word of a command about a request, it asks for the form however clear the rest is."""
_ELEMENTS = {
    "date": "datepicker",
    "time": "timepicker",
    "user": "users_select",
    "option": "static_select",
    "value": "plain_text_input",
}


@dataclass(frozen=True)
class Input:
    name: str
    label: str
    kind: Literal["date", "time", "user", "option", "value"]
    """Its value is like 2027-01-31, like 22:25, a user's ID, a key of `options`, or any text."""
    initial: str = ""
    optional: bool = False
    hint: str = ""
    options: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Draft:
    """A form, filled in with what was understood."""

    form: str
    """The name of the form that takes its values."""
    title: str
    submit: str
    inputs: Sequence[Input]
    doubt: str = ""
    """Why the words were not enough."""
    words: str = ""
    certain: Action | None = None
    """What the words mean, if they leave no doubt. A command then does that, and opens nothing."""
    lead: Sequence[Block] = ()
    """Lines that show what it is about."""
    body: Sequence[Block] = ()
    """Blocks between those and the inputs."""
    known: Mapping[str, str] = field(default_factory=dict)
    """Values that it carries, and has no input for."""


def draw(draft: Draft, carried: str, renderer: Renderer) -> Block:
    lead = [quote(fit(draft.words, 300))] if draft.words else []
    lead += [renderer.line(bold("Nothing has changed yet. "), draft.doubt)] if draft.doubt else []
    lead += draft.lead
    blocks = [*([rich(*lead)] if lead else []), *draft.body, *map(input_block, draft.inputs)]
    sent = {"submit": plain(draft.submit), "callback_id": SUBMISSION, "private_metadata": carried}
    return modal(draft.title, blocks) | sent


def input_block(one: Input) -> Block:
    element: Block = {"type": _ELEMENTS[one.kind], "action_id": one.kind}
    options = {k: {"text": plain(fit(label, 75)), "value": k} for k, label in one.options.items()}
    if options:
        element["options"] = list(options.values())
    if one.initial:
        element[f"initial_{one.kind}"] = options.get(one.initial, one.initial)
    return labelled(one.name, one.label, element, optional=one.optional, hint=one.hint)


def read(state: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> dict[str, str]:
    """What was entered, by the name of each input. One that was left empty has an empty text."""
    values = {}
    for name, elements in state.items():
        for kind, entered in elements.items():
            value = entered.get(kind if kind == "value" else f"selected_{kind}") or ""
            values[name] = str(value["value"] if isinstance(value, dict) else value)
    return values
