"""Block Kit's shapes and limits, for the blocks that the sandbox knows. It refuses all others."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from nodgate.sandbox.errors import RefusedError, ViolationError
from nodgate.sandbox.layout import Json
from nodgate.sandbox.markup import BROADCASTS

MESSAGE_TOTAL = 13_000
VIEW_BYTES = 250_000
MOST_CHARTS = 2
# Slack publishes no figure for preformatted text, metadata or an input's initial value.
ASSUMED_LIMIT = 3000

Check = Callable[[Any, str], None]


class _InvalidError(Exception):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(problem)
        self.path = path

    def refusal(self, code: str) -> ViolationError:
        """The error as Slack words it, with a JSON pointer to the place."""
        errors = [{"code": "failed_constraint", "message": str(self), "pointer": self.path}]
        return ViolationError(code, f"{self} [json-pointer:{self.path}]", errors=errors)


def _require(condition: object, path: str, problem: str) -> None:
    if not condition:
        raise _InvalidError(path, problem)


def _string(most: int | None = None, least: int = 1) -> Check:
    def check(value: Any, path: str) -> None:
        _require(isinstance(value, str), path, "must be a string")
        _require(len(value) >= least, path, "must not be empty")
        if most is not None and len(value) > most:
            raise _InvalidError(path, f"has {len(value)} characters; the limit is {most}")

    return check


def _integer(least: int, most: int) -> Check:
    problem = f"must be an integer from {least} to {most}"
    return lambda value, path: _require(
        type(value) is int and least <= value <= most, path, problem
    )


def _flag(value: Any, path: str) -> None:
    _require(isinstance(value, bool), path, "must be true or false")


def _choice(*choices: str) -> Check:
    problem = f"must be one of {', '.join(choices)}"
    return lambda value, path: _require(value in choices, path, problem)


def _shaped(pattern: str, example: str) -> Check:
    return lambda value, path: _require(
        isinstance(value, str) and re.fullmatch(pattern, value), path, f"must be like {example}"
    )


def _list(item: Check, most: int | None = None, least: int = 1) -> Check:
    def check(value: Any, path: str) -> None:
        _require(isinstance(value, list), path, "must be a list")
        _require(len(value) >= least, path, "must not be empty")
        if most is not None and len(value) > most:
            raise _InvalidError(path, f"has {len(value)} items; the limit is {most}")
        for index, each in enumerate(value):
            item(each, f"{path}/{index}")

    return check


def _object(needs: dict[str, Check], *rules: Check, **optional: Check) -> Check:
    known = needs | optional

    def check(value: Any, path: str) -> None:
        _require(isinstance(value, dict), path, "must be an object")
        for key in needs:
            _require(key in value, path, f"lacks {key}")
        for key, each in value.items():
            if key in known:
                known[key](each, f"{path}/{key}")
            elif key != "type":
                raise _InvalidError(path, f"has the unknown key {key}")
        for rule in rules:
            rule(value, path)

    return check


def _typed(**kinds: Check) -> Check:
    known = _choice(*kinds)

    def check(value: Any, path: str) -> None:
        _require(isinstance(value, dict), path, "must be an object")
        known(value.get("type"), f"{path}/type")
        kinds[value["type"]](value, path)

    return check


def _text(most: int, *, mrkdwn: bool = False) -> Check:
    kinds = {"plain_text": _object({"text": _string(most)}, emoji=_flag)}
    if mrkdwn:
        kinds["mrkdwn"] = _object({"text": _string(most)}, verbatim=_flag)
    return _typed(**kinds)


def _unique(items: Iterable[Json], key: str, path: str) -> None:
    for value, count in Counter(item[key] for item in items if key in item).items():
        _require(count == 1, path, f"repeats the {key} {value}")


def _url(value: Any, path: str) -> None:
    _string(3000)(value, path)
    _require(":" in value and not any(c.isspace() for c in value), path, "must be a URL")


def _options_agree(element: Json, path: str) -> None:
    _unique(element["options"], "value", path)
    for option in initial_options(element):
        _require(option in element["options"], path, "starts on an option that it does not offer")


def _code_fits(part: Json, path: str) -> None:
    _string(ASSUMED_LIMIT, 0)("".join(each.get("text", "") for each in part["elements"]), path)


def _number(value: Any, path: str) -> None:
    _require(type(value) in (int, float) and math.isfinite(value), path, "must be a number")


def _series_agree(chart: Json, path: str) -> None:
    _unique(chart["series"], "name", path)
    categories = chart["axis_config"]["categories"]
    _require(len(set(categories)) == len(categories), path, "repeats a category")
    for series in chart["series"]:
        labels = sorted(point["label"] for point in series["data"])
        _require(labels == sorted(categories), path, "needs one point for each category")


def initial_options(element: Json) -> list[Json]:
    if "initial_option" in element:
        return [element["initial_option"]]
    return list(element.get("initial_options", []))


_ID = _string(255)
_STYLE = _object({}, bold=_flag, italic=_flag, strike=_flag, code=_flag)
_MENTION_STYLE = _object({}, bold=_flag, italic=_flag, strike=_flag)
_TEXT = _object({"text": _string()}, style=_STYLE)
_LINK = _object({"url": _url}, text=_string(), style=_STYLE, unsafe=_flag)
_SPANS = _list(
    _typed(
        text=_TEXT,
        link=_LINK,
        user=_object({"user_id": _ID}, style=_MENTION_STYLE),
        usergroup=_object({"usergroup_id": _ID}, style=_MENTION_STYLE),
        channel=_object({"channel_id": _ID}, style=_MENTION_STYLE),
        broadcast=_object({"range": _choice(*BROADCASTS)}),
        emoji=_object({"name": _ID}, unicode=_ID, skin_tone=_integer(2, 6), style=_STYLE),
        date=_object(
            {"timestamp": _integer(0, 10**11), "format": _string()},
            fallback=_string(),
            style=_STYLE,
        ),
    )
)
_BORDER = _integer(0, 1)
_RICH_SECTION = _object({"elements": _SPANS})
_RICH = _typed(
    rich_text_section=_RICH_SECTION,
    rich_text_quote=_object({"elements": _SPANS}, border=_BORDER),
    rich_text_preformatted=_object(
        {"elements": _list(_typed(text=_TEXT, link=_LINK))}, _code_fits, border=_BORDER
    ),
    rich_text_list=_object(
        {
            "style": _choice("bullet", "ordered"),
            "elements": _list(_typed(rich_text_section=_RICH_SECTION)),
        },
        indent=_integer(0, 8),
        offset=_integer(0, 10**9),
        border=_BORDER,
    ),
)
_BUTTON = _typed(
    button=_object(
        {"text": _text(75)},
        action_id=_ID,
        value=_string(2000),
        url=_url,
        style=_choice("primary", "danger"),
        accessibility_label=_string(75),
        confirm=_object(
            {
                "title": _text(100),
                "text": _text(300, mrkdwn=True),
                "confirm": _text(30),
                "deny": _text(30),
            },
            style=_choice("primary", "danger"),
        ),
    )
)
_OPTION = _object({"text": _text(75), "value": _string(150)}, description=_text(75))
_CHECKBOX = _object(
    {"text": _text(75, mrkdwn=True), "value": _string(150)}, description=_text(75, mrkdwn=True)
)
PICKERS = {
    "datepicker": ("date", r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])", "2027-01-31"),
    "timepicker": ("time", r"([01]\d|2[0-3]):[0-5]\d", "22:25"),
    "users_select": ("user", r"[UW][A-Z0-9]+", "U024BE7LH"),
}
"""What each has as `initial_…` and gives as `selected_…`, with its pattern and an example."""
_ANY_FIELD = {"action_id": _ID, "focus_on_load": _flag}
_BOXED_FIELD = _ANY_FIELD | {"placeholder": _text(150)}
_FIELD = _typed(
    **{
        kind: _object({}, **_BOXED_FIELD, **{f"initial_{what}": _shaped(pattern, example)})
        for kind, (what, pattern, example) in PICKERS.items()
    },
    plain_text_input=_object(
        {},
        initial_value=_string(ASSUMED_LIMIT, 0),
        multiline=_flag,
        min_length=_integer(0, 3000),
        max_length=_integer(1, 3000),
        **_BOXED_FIELD,
    ),
    static_select=_object(
        {"options": _list(_OPTION, 100)}, _options_agree, initial_option=_OPTION, **_BOXED_FIELD
    ),
    checkboxes=_object(
        {"options": _list(_CHECKBOX, 10)},
        _options_agree,
        initial_options=_list(_CHECKBOX, 10),
        **_ANY_FIELD,
    ),
)
_BLOCKS = {
    "rich_text": _object({"elements": _list(_RICH)}, block_id=_ID),
    "section": _object(
        {},
        lambda block, path: _require("text" in block or "fields" in block, path, "lacks text"),
        block_id=_ID,
        text=_text(3000, mrkdwn=True),
        fields=_list(_text(2000, mrkdwn=True), 10),
        accessory=_BUTTON,
        expand=_flag,
    ),
    "context": _object({"elements": _list(_text(3000, mrkdwn=True), 10)}, block_id=_ID),
    "header": _object({"text": _text(150)}, block_id=_ID),
    "divider": _object({}, block_id=_ID),
    "actions": _object(
        {"elements": _list(_BUTTON, 25)},
        lambda block, path: _unique(block["elements"], "action_id", path),
        block_id=_ID,
    ),
}
_INPUT = _object(
    {"label": _text(2000), "element": _FIELD}, block_id=_ID, hint=_text(2000), optional=_flag
)
_POINT = {"label": _string(20), "value": _number}
_PLOT = _object(
    {
        "series": _list(_object({"name": _string(20), "data": _list(_object(_POINT), 20)}), 12),
        "axis_config": _object(
            {"categories": _list(_string(20), 20)}, x_label=_string(50), y_label=_string(50)
        ),
    },
    _series_agree,
)
_CHART = _object({"title": _string(50), "chart": _typed(bar=_PLOT)}, block_id=_ID)
_OUTSIDE_MODALS = _typed(**_BLOCKS, data_visualization=_CHART)
_MESSAGE = _list(_OUTSIDE_MODALS, 50, least=0)
_ANY_VIEW = {"private_metadata": _string(3000, 0), "callback_id": _ID}
_VIEWS = {
    "home": _object({"blocks": _list(_OUTSIDE_MODALS, 100)}, **_ANY_VIEW),
    "modal": _object(
        {"title": _text(24), "blocks": _list(_typed(**_BLOCKS, input=_INPUT), 100)},
        lambda view, path: _require(
            "submit" in view or all(block["type"] != "input" for block in view["blocks"]),
            path,
            "has an input but no submit button",
        ),
        submit=_text(24),
        close=_text(24),
        **_ANY_VIEW,
    ),
}


def serialised(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def checked_blocks(blocks: Any) -> list[Json]:
    """A message's blocks as Slack stores them, with any missing IDs filled in."""
    try:
        _MESSAGE(blocks, "/blocks")
        _unique(blocks, "block_id", "/blocks")
        charts = sum(block["type"] == "data_visualization" for block in blocks)
        _require(
            charts <= MOST_CHARTS, "/blocks", f"has {charts} charts; the limit is {MOST_CHARTS}"
        )
    except _InvalidError as error:
        raise error.refusal("invalid_blocks") from None
    if (total := len(serialised(blocks))) > MESSAGE_TOTAL:
        reason = f"the blocks have {total} characters; the limit is {MESSAGE_TOTAL}"
        raise ViolationError("msg_blocks_too_long", reason)
    return _with_ids(blocks)


def checked_view(view: Any, kind: str) -> Json:
    """A `modal` or `home` view as Slack stores it."""
    try:
        _typed(**{kind: _VIEWS[kind]})(view, "/view")
        _unique(view["blocks"], "block_id", "/view/blocks")
    except _InvalidError as error:
        raise error.refusal("invalid_arguments") from None
    if (size := len(serialised(view).encode(errors="replace"))) > VIEW_BYTES:
        raise ViolationError("view_too_large", f"it has {size} bytes; the limit is {VIEW_BYTES}")
    return {**view, "blocks": _with_ids(view["blocks"])}


def validate(_: object, args: Json) -> Json:
    """Answer `blocks.validate`. A layout that fails is the answer, and so is no violation."""
    if len(args.keys() & {"blocks", "message", "view"}) != 1:
        raise ViolationError("invalid_arguments", "give exactly one of blocks, message and view")
    if not isinstance(whole := args.get("view", args.get("message", args)), dict):
        raise ViolationError("invalid_arguments", "a message or a view is an object")
    try:
        if "view" in args:
            checked_view(whole, "home" if whole.get("type") == "home" else "modal")
        else:
            checked_blocks(whole.get("blocks", []))
    except ViolationError as error:
        errors = error.detail.get("errors") or [
            {"code": error.code, "message": error.reason, "pointer": ""}
        ]
        code = next(f"invalid_{name}" for name in ("view", "message", "blocks") if name in args)
        raise RefusedError(code, errors=errors) from None
    return {}


def _with_ids(blocks: list[Json]) -> list[Json]:
    stored = [{"block_id": f"+b{index}", **block} for index, block in enumerate(blocks)]
    for block in stored:
        for key in block.keys() & {"accessory", "element"}:
            block[key] = {"action_id": "+a0", **block[key]}
        if block["type"] == "actions":
            elements = enumerate(block["elements"])
            block["elements"] = [{"action_id": f"+a{i}", **each} for i, each in elements]
    return stored
