"""What a press costs, and deciding in the modal that shows the whole call."""

from contextvars import ContextVar

import pytest

from handlers.inbound import buttons
from tests.stories.test_stray_clicks import a_second_passes, no_time_passes
from tests.support.models import call as model_call


def count_round_trips(world, monkeypatch):
    """Collect what a press sends to Redis while nothing else of its own is under way."""
    connection = world.replicas[0].server.context.store.connection
    call, on_press, under_way, sent = connection.call, buttons.on_press, ContextVar("calls"), []

    async def marked(context, body):
        under_way.set([])
        await on_press(context, body)

    async def counted(name, *args):
        if (calls := under_way.get(None)) == []:
            sent.append(name)
        (calls := [] if calls is None else calls).append(name)
        try:
            return await call(name, *args)
        finally:
            calls.pop()

    monkeypatch.setattr(buttons, "on_press", marked)
    monkeypatch.setattr(connection, "call", counted)
    return sent


@pytest.mark.parametrize(
    ("where", "label", "trips"), [("thread", "Approve", 2), ("dm", "Deny", 2), ("dm", "Approve", 3)]
)
async def test_a_press_loads_once_and_commits_once(world, monkeypatch, where, label, trips):
    """A yes from outside the thread also loads what was written there."""
    await world.start()
    card = await world.ask()
    await world.press("zed", card, "Deny")  # Now Redis knows the scripts.
    sent = count_round_trips(world, monkeypatch)
    await world.press("ben", card if where == "thread" else world.dm_cards("ben")[0], label)
    assert (await world.request(card)).decision.by == ("UBEN",)
    assert len(sent) == trips, sent


async def long_card(world, length):
    await world.start()
    world.model.replies += [model_call("delete_branch", name="x" * length), "ok"]
    return world.cards(await world.say("ana", "go"))[0]


async def test_whoever_has_read_it_all_approves_there_but_not_by_a_double_click(world):
    card = await long_card(world, 5000)
    await world.press("ana", card, "Show all")
    assert world.slack.modal("ana").buttons == []
    await world.press("ben", card, "Show all")
    modal = world.slack.modal("ben")
    await no_time_passes(world)
    await world.press("ben", modal, "Approve")
    assert world.effects == []
    await a_second_passes(world)
    await world.press("ben", modal, "Approve")
    assert len(world.effects) == 1
    assert "Approve" not in modal.buttons


async def test_a_yes_before_the_last_page_opens_the_dialog(world):
    await world.press("ben", await long_card(world, 200_000), "Show all")
    await a_second_passes(world)
    await world.press("ben", world.slack.modal("ben"), "Approve")
    assert world.slack.modal("ben").title == "Read first: 1 of 2"
    assert world.effects == []
