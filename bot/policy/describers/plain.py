"""The facts as plain values, for conditions, a policy's functions and `nodgate explain`."""

from typing import Any

from bot.policy.describers.diffs import diff_of
from bot.policy.describers.paths import as_told
from bot.policy.describers.shown import why_asked
from store.records.calls import Call
from store.records.facts import Facts, Workspace
from store.records.terms import Terms


def plain_facts(call: Call) -> dict[str, Any]:
    """Every key is there for any call, so that no condition fails for lack of one."""
    ask = call.ask
    facts = call.facts or Facts(ask.workspace or Workspace())
    files = diff_of(ask.arguments, ask.roles) if ask.roles else ()
    commands = [[word.text for word in one.words] for one in facts.commands]
    commands = [words for words in commands if any(words[:1])]
    return {
        "commands": [" ".join(words) for words in commands],
        "programs": list(dict.fromkeys(words[0] for words in commands)),
        "reads": list(dict.fromkeys(one.path for one in facts.paths if one.how == "read")),
        "writes": list(dict.fromkeys(one.path for one in facts.paths if one.how == "write")),
        "added": sum(file.added for file in files),
        "removed": sum(file.removed for file in files),
        "understood": not any(one.unclear for one in facts.commands)
        and not any(one.unclear for one in facts.paths),
        **as_told(facts.workspace).model_dump(include={"folder", "root", "branch"}),
    }


def plain_parts(terms: Terms) -> list[dict[str, str]]:
    return [
        {"how": part.how, "text": part.text, "rule": part.rule, "why": why_asked(part)}
        for part in terms.parts
    ]
