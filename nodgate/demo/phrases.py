"""What the sample agent makes of a message. These rules stand in for a language model."""

import difflib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

ACCOUNT_ON_FILE = "DE89370400440532013000"
"""The IBAN that banks use as an example."""
HELP = """\
I am a rule-based stand-in for a language model, so I understand only things like these:

- `list branches`, `list services`
- `roll back checkout`, or under an alert `roll back the service above`
- `delete old-login`, `delete tmp-*` or `delete all merged branches`
- `push a commit to dark-mode`
- `expense 250 for a monitor`, in euros, pounds or dollars
- `list expenses`"""

_VERBS = {
    "delete": ("delete", "del", "remove", "rm", "drop", "prune", "clean", "cleanup", "nuke", "rid"),
    "push": ("push",),
    "expense": ("expense", "expenses", "reimburse", "refund", "claim", "spent", "paid", "bought"),
    "file": ("file", "submit", "pay", "repay"),
    "ledger": ("ledger",),
    "branch": ("branch", "branches", "ls"),
}
_CURRENCIES = {
    "EUR": r"€|(?<![a-z])eur(?:os?)?\b",
    "GBP": r"£|(?<![a-z])(?:gbp|pounds?|quid)\b",
    "USD": r"\$|(?<![a-z])(?:usd|dollars?|bucks)\b",
}
_ANY_CURRENCY = "|".join(_CURRENCIES.values())
_FOREIGN = r"[¥₹₩₽]|(?<![a-z])(?:jpy|yen|chf|francs?|inr|rupees?|cad|aud|sek|nok|dkk|pln|cny)\b"
_NUMBER = r"(?:\d{1,3}(?:[ '\u202f\xa0]\d{3})+|\d+)(?:[.,]\d+)*(?:k\b)?"
_MONEY = re.compile(
    rf"(?<![\w.,-])(?P<minus>-)?(?P<before>(?:{_ANY_CURRENCY}) ?)?(?P<number>{_NUMBER})"
    rf"(?:(?P<after> ?(?:{_ANY_CURRENCY}))|(?![\w-]))",
    re.IGNORECASE,
)
_IBAN = re.compile(r"\b[A-Za-z]{2}\d{2}(?: ?(?:[A-Z0-9]{4}|\d{4})){3,7}(?: ?\d{1,3})?\b")
_FILLER = (
    r"please|pls|thanks|thank you|hi|hey|can|could|would|you|i|me|my|an?|the|of|for|on|to|iban|"
    + "|".join((*_VERBS["expense"], *_VERBS["file"]))
)
_REFUSAL = r"\b(?:don['\u2019]?t|do not|never)\b"
_ROLLBACK = r"\b(?:roll(?:\s+\S+){0,3}?[ -]?back|revert)\b"
_SPARING = r"\b(?:except|but|keep|apart from|other than|not)\b"


@dataclass(frozen=True)
class ToolUse:
    tool: str
    arguments: Mapping[str, Any]


Plan = str | list[ToolUse]
"""Something to say, or tools to call; none if the list that was fetched is itself the answer."""


def plan(
    text: str,
    branches: Mapping[str, bool] | None,
    services: Collection[str] | None = None,
    context: str = "",
) -> Plan:
    """The next step for the instruction `text`.

    `branches` says which are merged. It and `services` are None until they have been listed.
    `context` is whatever came before the instruction; it gives arguments, but never an order.
    """
    text = " ".join(re.sub(r"<[@#!][^>]*>|[`\"“”]", " ", text[:1000]).split())
    text = re.sub(r"\bbranch -[dD]\b", "delete", text)
    verbs = _verbs(text)
    rollback = re.search(_ROLLBACK, text, re.IGNORECASE)
    if (verbs or rollback) and re.match(rf"(?:\w+,? )?{_REFUSAL}", text, re.IGNORECASE):
        return "All right, I will do nothing."
    if rollback:
        if services is None:
            return [ToolUse("list_services", {})]
        return _roll_back(text, services, context)
    if verb := next((verb for verb in verbs if verb in ("delete", "push", "expense")), None):
        if verb == "expense":
            return _expense(text)
        if branches is None:
            return [ToolUse("list_branches", {})]
        return _on_branches(verb, text.lower(), branches)
    if "file" in verbs or re.search(_ANY_CURRENCY, text, re.IGNORECASE):
        return _expense(text)
    if "ledger" in verbs:
        return [ToolUse("list_expenses", {})]
    if "branch" in verbs:
        return [ToolUse("list_branches", {})] if branches is None else []
    if re.search(r"\b(?:services|releases)\b", text, re.IGNORECASE):
        return [ToolUse("list_services", {})] if services is None else []
    return HELP


def _verbs(text: str) -> list[str]:
    """The kinds of word in the text, in order, allowing for a slip in a long one."""
    kinds = {word: kind for kind, words in _VERBS.items() for word in words}
    long = [word for word in kinds if len(word) > 5]
    found = []
    for word in re.findall(r"[a-z]+", text.lower()):
        close = [word] if word in kinds else difflib.get_close_matches(word, long, 1, 0.82)
        found += [kinds[each] for each in close]
    return found


def _roll_back(text: str, services: Collection[str], context: str) -> Plan:
    """Roll back the service that is named, or else the only one that the context names."""

    def named(words: str) -> list[str]:
        return [name for name in services if re.search(rf"\b{re.escape(name)}\b", words, re.I)]

    alerted = " ".join(re.findall(r"\bService\W+(\w+)", context))
    names = named(text) or named(alerted) or named(context)
    if len(names) != 1:
        known = " or ".join(f"`{name}`" for name in names or services)
        return f"Which service do you mean: {known}?"
    errors = re.findall(r"\bERROR +([^\n\\]{1,120})", context)
    reason = errors[-1].strip() if errors else "none given"
    return [ToolUse("roll_back", {"service": names[0], "reason": reason})]


def _on_branches(verb: str, text: str, branches: Mapping[str, bool]) -> Plan:
    wanted, *spared = re.split(_SPARING, text, maxsplit=1)
    kept = _named("".join(spared), branches)
    names = [name for name in _named(wanted, branches) if name not in kept]
    if not names:
        words = re.findall(r"[\w/-]{3,}", wanted)
        close = [name for word in words for name in difflib.get_close_matches(word, branches, 1)]
        known = ", ".join(f"`{name}`" for name in branches)
        advice = f"Did you mean `{close[0]}`?" if close else f"There are {known}."
        return f"I found no such branch. {advice}"
    tool = "delete_branch" if verb == "delete" else "push_commit"
    return [ToolUse(tool, {"name": name}) for name in names]


def _named(text: str, branches: Mapping[str, bool]) -> list[str]:
    def mentions(pattern: str) -> bool:
        return bool(re.search(rf"(?<![a-z0-9/-])(?:origin/)?(?:{pattern})(?![a-z0-9/-])", text))

    text = re.sub(r"merged (?:in ?)?to main", "merged", text)
    globs = re.findall(r"(?<![\w*-])\w[\w-]*\*", text)
    names = [
        name
        for name in branches
        if mentions(name.replace("-", "[-_ ]?")) or any(fnmatchcase(name, each) for each in globs)
    ]
    others = [name for name in branches if name != "main"]
    if names:
        return names
    if mentions("(?:tmp|temp|temporary)(?![_ ]?\\d)"):
        return [name for name in others if name.startswith("tmp-")]
    if mentions("unmerged"):
        return [name for name in others if not branches[name]]
    if mentions("merged|stale|old branches"):
        return [name for name in others if branches[name]]
    return others if mentions("all(?: the| of the)? branches|every branch|everything|all$") else []


def _expense(text: str) -> Plan:
    typed = _IBAN.search(text)
    text = _IBAN.sub(" ", text)
    if re.search(_FOREIGN, text, re.IGNORECASE):
        return "I can file expenses only in euros, pounds or dollars."
    sums = list(_MONEY.finditer(text))
    if not sums:
        if re.search(r"\b(list|show|what|which|expenses|ledger)\b", text, re.IGNORECASE):
            return [ToolUse("list_expenses", {})]
        return "How much, and what for? Write it like `expense 250 for a monitor`."
    marked = [each for each in sums if each["before"] or each["after"]]
    if len(marked or sums) > 1:
        return "Which number is the amount? Give one with its currency, like `250 EUR`."
    money = (marked or sums)[0]
    amount = _amount(money["number"].lower())
    if money["minus"] or not 0.01 <= amount <= 1_000_000_000:
        return "The amount must be between 0.01 and 1,000,000,000."
    currency = next((c for c, signs in _CURRENCIES.items() if re.search(signs, text, re.I)), "EUR")
    purpose = _trimmed(text[money.end() :]) or _trimmed(text[: money.start()]) or "sundries"
    iban = typed[0].replace(" ", "").upper() if typed else ACCOUNT_ON_FILE
    arguments = {"purpose": purpose, "amount": amount, "currency": currency, "iban": iban}
    return [ToolUse("submit_expense", arguments)]


def _amount(written: str) -> float:
    """A last group of three digits is thousands, so 1,200 and 1.200 are the same."""
    *groups, last = re.split(r"[.,]", re.sub(r"[^\d.,]", "", written))
    thousands = not groups or (len(last) == 3 and groups != ["0"])
    number = float("".join(groups) + ("" if thousands else ".") + last)
    return round(number * (1000 if written.endswith("k") else 1), 2)


def _trimmed(words: str) -> str:
    edge = rf"(?:\b(?:{_FILLER})(?![\w-])|[\s,.:;!?-])+"
    return re.sub(rf"^{edge}|{edge}$", "", words, flags=re.IGNORECASE)[:80]
