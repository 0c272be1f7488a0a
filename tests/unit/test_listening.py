"""Instruction or talk, stop words, and reading a Slack message."""

import pytest
from yarl import URL

from bot.rules.listening import is_instruction, is_stop
from handlers.slack.client import Identity
from handlers.slack.conversations import may_have_token
from handlers.slack.message_text import as_typed, read_message
from store.records.activity import Line
from store.records.base import Place
from store.records.threads import Thread

US = Identity("UBOT", "BBOT", "T1", None, "", None)
THREAD = Thread(id="C:1", place=Place(channel="C", thread_ts="1"))


@pytest.mark.parametrize(
    ("written", "listen", "expected"),
    [
        ("ana@ ana", "auto", True),
        ("ana@ ana ana", "auto", True),
        ("ana@ ben", "auto", False),
        ("ana@ ben ana", "auto", False),
        ("ana@ ben ana@ ana", "auto", True),
        ("ana@ ben@ ana", "auto", False),
        ("ana@ ana+", "auto", False),
        ("ana@ ana+ ana", "auto", False),
        ("ana@+ ana", "auto", True),
        ("ana@ ana", "mentions", False),
        ("ana@ ben+", "everything", True),
    ],
)
def test_the_last_message_is_an_instruction_or_talk(written, listen, expected):
    """@ marks a mention of the bot, and + one of somebody else."""
    *before, last = [
        Line(ts=str(ts), author=word[:3], addressed="@" in word, names_others="+" in word)
        for ts, word in enumerate(written.split(), 8)
    ]
    assert is_instruction(last, reversed(before), THREAD, listen) is expected


def test_only_a_whole_message_is_a_stop():
    stops = ["stop", "STOP!!", "cancel", "never mind, cancel that", "Nevermind.", "no wait, stop"]
    stops += ["*stop* :pray:", "please cancel my request", "don\u2019t do that", "nvm", "abort"]
    others = ["cancel order 55", "stop?", "stop the database", "don't stop", "no", "ok", "stop 停"]
    assert [text for text in stops + others if is_stop(text)] == stops


def test_markup_becomes_what_was_typed():
    markup = (
        "<!here> <#C1|ops> <!subteam^S1|@oncall> <@U1|ana> <http://a.io|a.io> "
        "<https://a.io/?x=1&amp;y=2|docs> <mailto:a@b.c|a@b.c> <tel:555|555> &lt;b&gt; &amp;lt;"
    )
    assert as_typed(markup) == (
        "@here #ops @oncall <@U1> a.io docs (https://a.io/?x=1&y=2) a@b.c 555 <b> &lt;"
    )


def test_an_apps_blocks_are_read_and_its_buttons_are_not():
    item = {"type": "rich_text_section", "elements": [{"type": "user", "user_id": "UBOT"}]}
    item["elements"].append({"type": "text", "text": " check a<b"})
    blocks = [
        {"type": "header", "text": {"type": "plain_text", "text": "Disk full"}},
        {"type": "section", "fields": [{"type": "mrkdwn", "text": "*Host* db-1"}]},
        {"type": "actions", "elements": [{"type": "button", "text": {"text": "Mute"}}]},
        {"type": "rich_text", "elements": [{"type": "rich_text_list", "elements": [item]}]},
    ]
    message = read_message({"ts": "1", "bot_id": "B1", "text": "Disk full", "blocks": blocks}, US)
    assert (message.text, message.mentions_bot) == ("Disk full\n*Host* db-1\n• check a<b", True)


def test_the_token_goes_only_to_slacks_file_host_or_the_api_server():
    api = URL("http://127.0.0.1:5000/api/")
    trusted = ["https://files.slack.com/x", "http://127.0.0.1:5000/files-pri/x"]
    others = ["http://files.slack.com/x", "https://files.slack.com.example.com/x"]
    others += ["https://files.slack.com@example.com/x", "http://127.0.0.1:5001/x", "/x"]
    assert [url for url in trusted + others if may_have_token(URL(url), api)] == trusted
