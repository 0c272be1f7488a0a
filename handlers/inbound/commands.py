"""The slash command."""

import difflib
import re
from contextlib import suppress

from bot.directory import NotCachedError
from bot.requests.actions import submit
from bot.requests.verbs import VERBS, action_of
from bot.version import version
from handlers.inbound import command_forms, history_command, login_commands, payloads
from handlers.slack import screens
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.slack.message_text import as_typed
from handlers.views import usage
from store.records.actions import Action
from store.records.base import Place
from store.records.notes import note
from store.records.screens import ShowScreen
from store.text import clip

_ID = r" [#`*(]*(?P<subject>[a-z0-9]{4,12})[`*).,]*"
_WHOM = r" <@(?P<whom>[UW][A-Z0-9]+)(?:\|[^<>]*)?>"
GRAMMAR = {
    "list": ("", ""),
    "all": ("", ""),
    "grants": ("", ""),
    "policy": ("", ""),
    "stats": (r"(?: (?P<period>.{1,100}))?", " [PERIOD]"),
    "show": (_ID, " ID"),
    "escalate": (rf"{_ID}(?:(?: to)?{_WHOM})?", " ID [@name]"),
    "reassign": (rf"{_ID}(?: to)?{_WHOM}", " ID @name"),
    "cancel": (rf"{_ID}(?: (?P<reason>.+))?", " ID [REASON]"),
    "override": (
        rf"{_ID}(?:\.(?P<seen>[0-9]{{1,6}}))? (?P<way>approve|deny):? (?P<reason>.+)",
        " ID approve|deny REASON",
    ),
    "mark": (rf"{_ID} (?P<way>done|failed)", " ID done|failed"),
    "lift": (_ID, " ID"),
    "revoke": (_ID, " ID"),
    "pause": (r"(?: (?P<reason>.+))?", " [TOOLS] [until TIME][: REASON]"),
    "resume": (r"(?: (?P<reason>.+))?", " [TOOLS]"),
}
"""For each word: the pattern of what follows it, and how to say that.

A word is a verb, alone or with its `way`, or else it shows a screen.
"""
_SYNONYMS = {"report": "stats", "summary": "stats"}
_WITH_OWN_GRAMMAR = {
    "history": history_command.on_command,
    "login": login_commands.on_login,
    "logins": login_commands.on_logins,
}


async def on_command(context: SlackContext, body: Payload) -> Payload:
    """Return the ack's body, which only its sender sees."""
    typed = payloads.read(payloads.Command, body)
    word, _, search = " ".join(typed.text.split()).partition(" ")
    if own := _WITH_OWN_GRAMMAR.get(word.lower()):
        return await own(context, typed.user_id, search)
    if word.lower() in command_forms.FORMS:
        return await command_forms.on_command(context, typed, word.lower(), search)
    wanted = parse(typed, context.renderer.command)
    if wanted is None:
        return usage.help_message(context.renderer, version())
    if isinstance(wanted, str):
        return context.renderer.message(note("{mistake}", mistake=wanted))
    if isinstance(wanted, Action):
        said = await submit(context.services, wanted, whisper=False)
        return context.renderer.message(said or note("That is done."))
    if wanted.what != "stats":  # An ack has three seconds, and never learns of a refused chart.
        with suppress(NotCachedError):
            return await screens.draw(context, wanted, cached_only=True)
    await context.services.queue(wanted)
    return {}


def parse(typed: payloads.Command, command: str) -> Action | ShowScreen | str | None:
    """Say what the text asks for, or else what is wrong with it. None asks for help."""
    word, *rest = typed.text.split() or ["list"]
    word, user, url = word.lower(), typed.user_id, typed.response_url
    word = _SYNONYMS.get(word, word)
    if word in ("help", "?"):
        return None
    if word not in GRAMMAR:
        close = difflib.get_close_matches(
            word[:30], [*GRAMMAR, *command_forms.FORMS, *_WITH_OWN_GRAMMAR], n=1
        )
        guess = "".join(f" Did you mean {one}?" for one in close)
        return f"I do not know that command.{guess} See {command} help"
    pattern, form = GRAMMAR[word]
    found = re.fullmatch(pattern, "".join(f" {w}" for w in rest)[:4000], re.IGNORECASE)
    parts = {name: value for name, value in (found.groupdict() if found else {}).items() if value}
    if not found:
        hint = " Pick the name from the list that Slack offers." if "@" in form else ""
        return f"Nothing was done. Write it like this: {command} {word}{form}{hint and '.' + hint}"
    subject = parts.get("subject", "").upper() or as_typed(parts.get("period", ""))
    verb = f"{word}_{parts['way'].lower()}" if "way" in parts else word
    if verb not in VERBS:
        what = "request" if word == "show" else word
        return ShowScreen(user=user, what=what, subject=subject, url=url)
    return action_of(
        verb,
        by=user,
        subject=subject,
        seen=parts.get("seen"),
        reason=clip(as_typed(parts.get("reason", "")), 1000),
        whom=parts.get("whom", "").upper() or None,
        place=Place(channel=typed.channel_id),
        url=url,
        nonce=typed.trigger_id,
    )
