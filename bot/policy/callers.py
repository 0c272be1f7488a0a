"""The key `callers`: who may use the API, what for, where and for whom."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache

from bot.policy import values
from bot.policy.errors import PolicyError, suggest
from bot.policy.forms import FLAG, Key, Keys, fields_of, one_or_list, read_values, ref, text
from bot.policy.rule import PolicyRule
from bot.policy.yaml_tree import Fields, Node
from store.records.calls import LOGIN, Call, Caller

OTHER_TOKENS, DM, NOBODY = "*", "dm", "nobody"
GITHUB = "https://token.actions.githubusercontent.com"
_ADDRESS = r"(https://[^\s/?#@]+|http://(127\.0\.0\.1|localhost|\[::1])(:\d+)?)(/[^\s?#]*)?"
_OF_JOBS = ("repositories", "audience", "people", "issuer")


@dataclass(frozen=True)
class CallerRule:
    """What one name may ask for. An empty list sets no bound."""

    tools: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    requesters: tuple[str, ...] = ()
    runs: bool = True
    trust_requester: bool = False
    repositories: tuple[str, ...] = ()
    """Their IDs. With any, the name is that of CI jobs, and no token's."""
    issuer: str = GITHUB
    audience: str = ""
    people: Mapping[str, str | None] = field(default_factory=dict)
    """By the ID of their account at the issuer. None stands for a bot."""

    def allows_tool(self, tool: str) -> bool:
        return not self.tools or any(fnmatchcase(tool, pattern) for pattern in self.tools)

    def allows_channel(self, channel: str) -> bool:
        return not self.channels or (DM if channel[0] in "DUW" else channel) in self.channels


Callers = Mapping[str, CallerRule]
_UNBOUND = CallerRule()


def rule_for(callers: Callers, caller: Caller) -> CallerRule | None:
    """None if it may ask for nothing. Without `callers`, that is all but the static tokens."""
    rule = callers.get(caller.listed_as)
    if not caller.is_static:
        return rule
    if rule:
        return None if rule.repositories or caller.name == LOGIN else rule
    return callers.get(OTHER_TOKENS) if callers else _UNBOUND


def refusal(callers: Callers, caller: Caller, tool: str = "", channel: str = "") -> tuple[str, str]:
    """The field that is out of bounds, and why; or two empty texts."""
    name = caller.listed_as
    if not (rule := rule_for(callers, caller)):
        return "", f"The policy does not list {name} under callers, as this kind of caller."
    if tool and not rule.allows_tool(tool):
        return "tool", f"The policy lets {name} ask only for {', '.join(rule.tools)}."
    if channel and not rule.allows_channel(channel):
        return "channel", f"The policy lets {name} ask only in {', '.join(rule.channels)}."
    return "", ""


def denial(callers: Callers, call: Call) -> str:
    """Why its caller may not have it. That binds the agent too, in a caller's run."""
    if not call.caller or call.ask.kind != "approval":
        return ""
    return refusal(callers, call.caller, call.tool, call.channel)[1]


def proven(callers: Callers, call: Call) -> Call:
    """The call without what its caller merely named; the very same if there is no such thing.

    Any member can have a login and join a channel, so naming one proves little.
    """
    caller = call.caller
    rule = rule_for(callers, caller) if caller and not caller.is_static else None
    if caller and rule and not rule.channels and call.channel != caller.person:
        call = call.model_copy(update={"channel": ""})
    return call.verified_only() if call.merely_named else call


def imagined(callers: Callers, name: str, person: str | None, job: dict[str, str]) -> Caller | None:
    """The caller that authentication would make of this name, for trying a policy."""
    if not name:
        return None
    listed = callers.get(name)
    if name == LOGIN or (listed and listed.repositories):
        return Caller.of_account(name, "any", person=person, job=job)
    if job:
        raise PolicyError(f"{name} has no repositories under callers, so it has no job.")
    return with_static_token(callers, name)


def with_static_token(callers: Callers, name: str) -> Caller:
    rule = rule_for(callers, caller := _static(name, is_trusted=False))
    return _static(name, is_trusted=True) if rule and rule.trust_requester else caller


@cache
def _static(name: str, *, is_trusted: bool) -> Caller:
    return Caller(name=name, is_trusted=is_trusted)


def _listed(node: Node) -> list[Node]:
    if not node.items():
        raise node.error(f"{node.key} is empty. Name at least one, or remove the key.")
    return node.items()


def _read_tools(node: Node) -> tuple[str, ...]:
    for item in _listed(node):
        if re.search(r"[,\s]", item.word()):
            raise item.error(f"tools takes several as a list. Did you mean [{item.word()}]?")
    return tuple(item.word() for item in node.items())


def _read_channels(node: Node) -> tuple[str, ...]:
    return tuple(DM if item.says(DM) else values.read_channel(item) for item in _listed(node))


def _read_address(node: Node) -> str:
    if not re.fullmatch(_ADDRESS, node.word()):
        raise node.error(f"{node.key} must be an address like https://HOST.")
    return node.word().rstrip("/")


def _read_id(node: Node, where_from: str) -> str:
    if not re.fullmatch(r"[0-9]{1,20}", node.word()):
        raise node.error(
            f'"{node.word()}" is a name, which someone else may have one day. Give its number: '
            f"`gh api {where_from}/{node.word()} --jq .id` prints it."
        )
    return node.word()


def _read_repositories(node: Node) -> tuple[str, ...]:
    return tuple(_read_id(item, "repos") for item in _listed(node))


CALLER: Keys = {
    "tools": Key("What it may ask for.", one_or_list(text("A name or a pattern.")), _read_tools),
    "channels": Key("Where it may ask.", one_or_list(text("An ID, or dm.")), _read_channels),
    "requesters": Key("For whom it may ask.", one_or_list(ref("principal"))),
    "runs": Key(
        "Whether it may talk to the agent. The default is false if it has tools.",
        FLAG,
        values.read_flag,
    ),
    "trust_requester": Key(
        "Whether the people that a token names count as verified.", FLAG, values.read_flag
    ),
    "repositories": Key(
        "The IDs of the repositories whose jobs may ask with their OIDC token.",
        one_or_list({"type": ["integer", "string"]}),
        _read_repositories,
    ),
    "audience": Key("The bot's address, as those jobs give it.", text(), _read_address),
    "issuer": Key("Who signs their tokens. The default is GitHub.", text(), _read_address),
    "people": Key(
        "From the ID of each account that may start a job to its person, or to nobody.",
        {"type": "object", "additionalProperties": text()},
    ),
}


def read_callers(node: Node, read_people: Callable[[Node], tuple[str, ...]]) -> Callers:
    if not (isinstance(node.value, dict) and node.value):
        raise node.error("callers needs names. Write it like: callers: {ci: {tools: deploy}}")
    callers: dict[str, CallerRule] = {}
    for name, entry in node.value.items():
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*|\*", name):
            raise entry.error(f'"{name}" is no name of a token. For all other tokens, write "*".')
        own = fields_of(entry, CALLER) if entry.value is not None else {}
        _check_kind(name, entry, own)
        named = _listed(own["requesters"]) if "requesters" in own else ()
        settings = read_values(own, CALLER)
        settings.setdefault("runs", "tools" not in own)
        rule = CallerRule(
            **settings,
            requesters=tuple(who for item in named for who in read_people(item)),
            people=_read_accounts(own["people"], read_people) if "people" in own else {},
        )
        for other, earlier in callers.items():
            if earlier.issuer == rule.issuer and {*earlier.repositories} & {*rule.repositories}:
                raise own["repositories"].error(f"{other} has one of these too. Keep it in one.")
        callers[name] = rule
    return callers


def _check_kind(name: str, entry: Node, own: Fields) -> None:
    is_job = any(key in own for key in _OF_JOBS)
    if is_job and name in (LOGIN, OTHER_TOKENS):
        raise entry.error(f'"{name}" does not stand for jobs. Give them a name of their own.')
    if is_job:
        entry.fields(CALLER, required=_OF_JOBS[:3])
    if "trust_requester" in own and (is_job or name == LOGIN):
        raise own["trust_requester"].error(f"{name} asks only as its own person. Remove this.")


def _read_accounts(
    node: Node, read_people: Callable[[Node], tuple[str, ...]]
) -> dict[str, str | None]:
    if not (isinstance(node.value, dict) and node.value):
        raise node.error("people needs accounts. Write it like {583231: ana@example.com}.")
    people: dict[str, str | None] = {}
    for account, item in node.value.items():
        id = _read_id(replace(item, value=account), "users")
        if not (item.says(NOBODY) or values.is_one_person(values.read_principal(item, (NOBODY,)))):
            raise item.error(f"an account is one person's. Give their address or ID, or {NOBODY}.")
        people[id] = None if item.says(NOBODY) else read_people(item)[0]
    return people


def check_compared_callers(callers: Callers, rules: Iterable[PolicyRule]) -> None:
    """Refuse a misspelt name in a condition: a rule that denies would silently never apply."""
    for rule in rules if callers and OTHER_TOKENS not in callers else ():
        for name in rule.when.text.compared_texts("caller") if rule.when else ():
            if name and name not in callers:
                hint = suggest(name, callers, "List it under callers.")
                raise PolicyError(f'{rule.keys["when"]}: caller is never "{name}". {hint}')
