"""When calls go to Slack. The clock is moved by hand."""

import heapq
from datetime import UTC, datetime, timedelta

import pytest

from handlers.outbox.senders import priority_of
from handlers.slack import schedule
from handlers.slack.schedule import Priority, SlackCall
from nodgate.sandbox import RateLimits
from store.records.base import Place
from store.records.budgets import Budget
from store.records.outbox import PostCard, PostReply
from store.records.screens import ShowScreen

START = datetime(2027, 1, 4, 9, tzinfo=UTC)
UPDATE = SlackCall("chat.update")


class Clockwork:
    def __init__(self):
        self.budget, self.now = Budget(), START

    def wait_for(self, call):
        self.budget, wait = schedule.spend(self.budget, self.now, call=call)
        return wait.total_seconds()

    def pass_time(self, seconds):
        self.now += timedelta(seconds=seconds)

    def refuse(self, call, seconds):
        retry_after = timedelta(seconds=seconds)
        self.budget, _ = schedule.learn(self.budget, self.now, call=call, retry_after=retry_after)

    def drain(self, calls):
        """Send calls, each coming back when it is told to. Yields each one and its attempts."""
        queue = [(self.now, number, call, 1) for number, call in enumerate(calls)]
        while queue:
            self.now, number, call, attempts = heapq.heappop(queue)
            if wait := self.wait_for(call):
                again = self.now + timedelta(seconds=wait)
                heapq.heappush(queue, (again, number, call, attempts + 1))
            else:
                yield call, attempts


def post(channel, priority=Priority.AWAITED):
    return SlackCall("chat.postMessage", channel, priority)


@pytest.mark.parametrize(
    ("calls", "seconds"),
    [([UPDATE] * 200, 240), ([post("C1")] * 60, 60), ([post(f"C{n}") for n in range(300)], 60)],
    ids=["updates", "one channel", "many channels"],
)
def test_a_backlog_goes_at_full_rate_with_no_refusal_and_no_stampede(calls, seconds):
    clock, slack = Clockwork(), RateLimits()
    for call, attempts in clock.drain(calls):
        assert slack.spend(call.method, call.channel, clock.now) is None
        assert attempts <= 2
    assert clock.now - START <= timedelta(seconds=seconds)


def test_higher_priorities_go_first_whenever_they_were_queued():
    calls = [SlackCall("chat.update", None, rank) for rank in reversed(Priority) for _ in range(30)]
    order = [call.priority for call, _ in Clockwork().drain(calls)]
    last = [max(n for n, sent in enumerate(order) if sent is rank) for rank in Priority]
    assert last[0] == min(last) < 45
    assert last[-1] == max(last)


def test_what_a_person_waits_for_finds_room_in_the_middle_of_a_backlog():
    clock = Clockwork()
    for number, _ in enumerate(
        clock.drain([SlackCall("chat.update", None, Priority.CATCH_UP)] * 100)
    ):
        if number == 50:
            assert [clock.wait_for(UPDATE) for _ in range(7)] == [0] * 7


def test_a_429_holds_its_channel_and_no_other():
    clock = Clockwork()
    clock.refuse(post("C1"), 30)
    assert (clock.wait_for(post("C1")), clock.wait_for(post("C2"))) == (30, 0)


def test_429s_in_three_channels_hold_them_all():
    clock = Clockwork()
    for channel in ("C1", "C2", "C3"):
        clock.refuse(post(channel), 30)
    assert clock.wait_for(post("C4")) == 30


def test_after_a_429_it_goes_more_slowly_for_a_while():
    def gap():
        waits = [clock.wait_for(UPDATE) for _ in range(20)]
        return waits[-1] - waits[-2]

    clock = Clockwork()
    for _ in range(8):  # Calls that were under way together.
        clock.refuse(UPDATE, 5)
    clock.pass_time(5)
    assert gap() == pytest.approx(1.5)
    clock.pass_time(601)
    assert gap() == pytest.approx(1.2)


def test_timers_write_to_a_person_seldom_and_hold_up_no_new_card():
    clock = Clockwork()
    assert [clock.wait_for(post("UBEN", Priority.TIMED)) for _ in range(2)] == [0, 40]
    assert clock.wait_for(post("UBEN")) == clock.wait_for(post("UCY", Priority.TIMED)) == 0


def test_channels_are_forgotten():
    clock = Clockwork()
    for number in range(500):
        clock.wait_for(post(f"C{number}"))
        clock.pass_time(0.5)
    assert len(clock.budget.buckets) < 5


def test_the_order_of_entries():
    dm = PostCard(to=Place(channel="UBEN"), request="R", reader="UBEN")
    reply = PostReply(to=Place(channel="C1"), markdown="")
    ranks = [
        priority_of(dm.evolve(first=True), urgent=True),
        priority_of(dm, urgent=True),
        priority_of(reply, urgent=False),
        priority_of(dm.evolve(first=True, timed=True), urgent=True),
        priority_of(ShowScreen(user="UBEN", what="home", follows=True), urgent=True),
    ]
    assert ranks == sorted(set(ranks))
