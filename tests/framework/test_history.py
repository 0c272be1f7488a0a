"""Whatever the order of calls, results and text, the model gets a history that it accepts."""

import json

from agent_framework import Content, Message
from hypothesis import given
from hypothesis import strategies as st

from bot.framework.adapt import call_pairing, stored_history
from bot.framework.guard.pending_calls import PendingCalls
from tests.support.models import check

IDS = st.lists(st.sampled_from("abc"), min_size=1, max_size=3, unique=True)


def calls(ids):
    return Message("assistant", [Content.from_function_call(i, "f", arguments="{}") for i in ids])


def results(ids):
    return Message("tool", [Content.from_function_result(i, result="ok") for i in ids])


TEXTS = st.builds(lambda role: Message(role, ["text"]), st.sampled_from(["user", "assistant"]))
HISTORIES = st.lists(st.one_of(IDS.map(calls), IDS.map(results), TEXTS), max_size=14)


def count(messages, kind):
    return sum(content.type == kind for message in messages for content in message.contents)


@given(HISTORIES)
def test_mending_loses_no_call_or_text_and_leaves_a_sound_history_alone(messages):
    mended = call_pairing.pair_calls_with_results(messages, whole=True)
    check(mended)
    for kind in ("function_call", "text"):
        assert count(mended, kind) == count(messages, kind)
    assert call_pairing.pair_calls_with_results(mended, whole=True) == mended


@given(HISTORIES, st.integers(2, 3000))
def test_trimming_keeps_the_newest_turns_within_the_limit(messages, limit):
    stored = [
        message.to_dict() for message in call_pairing.pair_calls_with_results(messages, whole=True)
    ]
    kept = stored_history.trim(stored, limit, paused=False)
    check([Message.from_dict(message) for message in kept])
    assert len(json.dumps(kept)) <= limit
    assert kept == stored[len(stored) - len(kept) :]


def test_fields_of_a_later_release_are_kept():
    open_ask = {"ask": {"tool": "pay"}, "request": {}, "later": 1}
    saved = {"entries": {"key": open_ask}, "newer": [2]}
    pending_calls = PendingCalls.model_validate(saved)
    assert pending_calls.model_dump(exclude_defaults=True) == saved
    assert pending_calls.emptied().model_dump(exclude_defaults=True) == {"newer": [2]}
