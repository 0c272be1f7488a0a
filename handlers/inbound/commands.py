"""The slash command."""

import difflib

from bot.version import version
from handlers.inbound import (
    command_forms,
    history_command,
    login_commands,
    payloads,
    request_commands,
)
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.slack.message_text import as_typed
from handlers.views import usage
from handlers.views.command_forms import UNSURE
from store.records.actions import PauseAction
from store.records.notes import Note
from store.records.requests import Request
from store.records.screens import ShowScreen
from store.text import clip

_SCREENS = ("list", "all", "grants", "policy", "stats")
_WITH_OWN_GRAMMAR = {
    "history": history_command.on_command,
    "login": login_commands.on_login,
    "logins": login_commands.on_logins,
}
_SYNONYMS = {
    "": "list",
    "?": "help",
    "pending": "list",
    "approve": "show",
    "deny": "show",
    "unpause": "resume",
    "logout": "logins",
    "find": "history",
    "search": "history",
    "report": "stats",
    "summary": "stats",
}
WORDS = (*_SCREENS, *_WITH_OWN_GRAMMAR, *command_forms.FORMS, "help")


async def on_command(context: SlackContext, body: Payload) -> Payload:
    """Return the ack's body, which only its sender sees."""
    typed = payloads.read(payloads.Command, body)
    user, text = typed.user_id, " ".join(typed.text.split())
    word, _, words = text.partition(" ")
    word = _SYNONYMS.get(word.lower(), word.lower().rstrip(":,."))
    if word not in WORDS:
        [guess] = difflib.get_close_matches(word[:30], WORDS, n=1, cutoff=0.75) or [""]
        if guess in request_commands.COMMANDS:  # A guess never acts: it opens the form.
            word, words = guess, f"{words[:1000]} {UNSURE}"
        elif (await request_commands.find_id(context, text.split(), Request))[1]:
            word, words = "show", text
        else:
            return usage.unknown(context.renderer, text, guess)
    if own := _WITH_OWN_GRAMMAR.get(word):
        return await own(context, user, words)
    meant: command_forms.Meant
    if word == "pause":  # Its form comes afterwards: in doubt it must pause everything at once.
        meant = PauseAction(verb=word, by=user, reason=clip(as_typed(words), 1000))
    elif word in command_forms.FORMS:
        meant = await command_forms.FORMS[word].understand(context, user, words)
        if word == "show" and isinstance(meant, Note):  # It may be an old one.
            return await history_command.on_command(context, user, words.removesuffix(UNSURE))
    elif word in _SCREENS:
        meant = ShowScreen(user=user, what=word, subject=as_typed(words[:100]) * (word == "stats"))
    else:
        return usage.help_message(context.renderer, version())
    return await command_forms.answer(context, typed, meant)
