"""Asking for approval with no agent."""

import asyncio
import json
from datetime import timedelta

from bot.text.causes import explain
from store.records.causes import Cause
from tests.api.kit import POLICY
from tests.support.world import call, id_of


async def test_an_ask_gets_a_card_and_a_press_ends_the_wait(api, world):
    await api.start()
    request = await api.ask(requester="ana@example.com")
    assert (request.code, request["status"], request["requester"]) == (201, "pending", "UANA")
    assert request["waiting_for"] == ["UBEN", "UCY"]
    waiting = asyncio.create_task(api.read(request, wait=200))
    card = await api.card(request)
    assert "through ci (API)" in card.shown
    await world.press("ben", card, "Approve")
    decided = await waiting
    assert (decided["status"], decided["decision"]["by"]) == ("approved", ["UBEN"])
    assert [event.event for event in await world.events()] == [
        "request.opened",
        "request.voted",
        "request.approved",
    ]


async def test_a_retried_job_finds_the_same_request(api, world):
    await api.start()
    await api.start()
    arguments = {"env": "prod", "big": 2**70, "ratio": 1.0, "tiny": 1e-300}
    tries = await asyncio.gather(*(api.ask(arguments=arguments, replica=n % 2) for n in range(8)))
    assert sorted(answer.code for answer in tries) == [200] * 7 + [201]
    await world.restart()
    again = await api.ask(arguments=dict(reversed(arguments.items())))
    await world.settle()
    assert {answer["id"] for answer in (*tries, again)} == set(map(id_of, api.cards()))
    assert len(await world.events("request.opened")) == 1


async def test_the_same_key_with_anything_else_is_a_conflict(api):
    await api.start()
    await api.ask(arguments={"count": 1})
    others = [
        ("arguments", {"count": 2}),
        ("arguments", {"count": True}),
        ("tool", "pay"),
        ("channel", "CELSE"),
        ("requester", "UBEN"),
    ]
    for field, value in others:
        answer = await api.ask(**{"arguments": {"count": 1}, field: value})
        assert answer.error == (409, "conflict", field)


async def test_a_token_sees_only_its_own_and_cannot_approve(api):
    await api.start()
    ours, theirs = await api.ask(), await api.ask(caller="other", arguments={})
    assert theirs.code == 201
    path = f"/v1/requests/{ours['id']}"
    assert (await api.read(ours, caller="other")).code == 404
    assert (await api.call("POST", f"{path}/cancel", caller="other")).code == 404
    assert (await api.report(ours, "running", caller="other")).code == 404
    listed = await api.call("GET", "/v1/requests", caller="other")
    assert [one["id"] for one in listed["requests"]] == [theirs["id"]]
    assert (await api.report(ours, "approved")).error == (422, "invalid", "status")
    assert (await api.report(ours, "running")).code == 409
    assert (await api.report(ours, "done")).code == 409
    assert (await api.read(ours))["status"] == "pending"


async def test_the_requester_does_not_count(api, world):
    await api.start()
    for key, who in enumerate(("UBEN", "ben@example.com")):
        request = await api.ask(str(key), requester=who)
        await world.press("ben", await api.card(request), "Approve")
        assert "someone else must decide" in world.told("ben")
        assert (await api.read(request))["waiting_for"] == ["UCY"]
    for who in ("UNOBODY", "nobody@example.com"):
        assert (await api.ask("x", requester=who)).error == (422, "invalid", "requester")


async def test_rules_escalation_and_expiry_apply(api, world):
    await api.start()
    assert (await api.ask("a", arguments={"env": "staging"}))["status"] == "approved"
    denied = await api.ask("b", arguments={"env": "moon"})
    assert denied["status"] == "denied"
    assert denied["decision"]["reason"] == "Nothing is deployed there."
    request = await api.ask("c")
    await world.advance(minutes=30)
    assert list(map(id_of, world.dm_cards("lead"))) == [request["id"]]
    await world.advance(days=1)
    assert (await api.read(request, wait=200))["status"] == "expired"


async def test_no_answer_holds_a_masked_value(api, world):
    await api.start()
    arguments = {"iban": "DE89370400440532013000", "password": "hunter2hunter2"}
    request = await api.approved(arguments=arguments)
    await api.report(request, "running")
    done = await api.report(request, "done", outcome=f"sent {json.dumps(arguments)}")
    assert done["arguments"] == {"iban": "[masked]", "password": "[masked]"}
    other = await api.ask("other", arguments=arguments)
    await world.command("ada", f"override {other['id']} deny {arguments['iban']} is wrong")
    answers = [request, done, await api.read(other), await api.ask(arguments={"iban": "x"})]
    answers.append(await api.call("GET", "/v1/requests"))
    seen = repr(answers) + (await api.card(request)).shown + world.logs
    assert not [value for value in arguments.values() if value in seen]


async def test_one_claimant_wins_and_may_resend(api, world):
    await api.start()
    await api.start()
    request = await api.approved()
    claims = [api.report(request, "running", f"job-{n}", replica=n % 2) for n in range(10)]
    codes = [answer.code for answer in await asyncio.gather(*claims)]
    assert sorted(codes) == [200] + [409] * 9
    winner, loser = f"job-{codes.index(200)}", f"job-{codes.index(409)}"
    assert (await api.report(request, "running", winner))["status"] == "running"
    assert (await api.report(request, "done", loser)).code == 409
    assert (await api.call("POST", f"/v1/requests/{request['id']}/cancel")).code == 409
    for _ in range(2):
        assert (await api.report(request, "done", winner, outcome="v2 <!here>")).code == 200
    for status in ("failed", "running"):
        assert (await api.report(request, status, winner)).code == 409
    await world.settle()
    for copy in world.copies(await api.card(request)):
        assert "Done" in copy.shown
        assert "v2 <!here>" in copy.shown
    assert (
        len(await world.events("request.running")) == len(await world.events("request.done")) == 1
    )


async def test_a_claimant_that_goes_silent_leaves_an_unknown_outcome(api, world):
    await api.start()
    request = await api.approved()
    for _ in range(2):
        await api.report(request, "running", timeout=600)
        await world.advance(minutes=9)
    assert (await api.read(request))["status"] == "running"
    await world.advance(minutes=2)
    assert (await api.read(request))["status"] == "unknown"
    assert world.dm_cards("ada")[-1].buttons == ["Mark done", "Mark failed"]
    for claimant in ("job-1", "job-2"):
        assert (await api.report(request, "running", claimant)).code == 409
    await world.press("ada", world.dm_cards("ada")[-1], "Mark failed")
    assert (await api.report(request, "done"))["status"] == "done"


async def test_a_pause_holds_the_caller_back(api, world):
    await api.start()
    await world.command("ada", "pause")
    request = await api.approved()
    assert (await api.read(request, wait=0.05))["status"] == "paused"
    assert (await api.ask())["status"] == "paused"
    assert (await api.ask("rule", arguments={"env": "staging"}))["status"] == "paused"
    assert (await api.report(request, "running")).error == (409, "paused", None)
    waiting = asyncio.create_task(api.read(request, wait=200))
    await world.command("ada", "resume")
    assert (await waiting)["status"] == "approved"
    assert (await api.report(request, "running")).code == 200


async def test_an_approval_is_of_no_use_after_its_deadline(api, world):
    await api.start()
    request = await api.approved()
    await world.advance(days=1)
    assert (await api.ask())["status"] == "expired"
    assert (await api.report(request, "running")).code == 409
    await world.settle()
    assert "did not claim it before the deadline" in (await api.card(request)).shown


async def test_an_approval_is_of_no_use_once_its_facts_have_moved(api, world):
    head = world.folder / "head"
    head.write_text("abc")
    source = f"def describe(_):\n    return {{'fingerprint': open({str(head)!r}).read()}}\n"
    (world.folder / "facts.py").write_text(source)
    await api.start(POLICY + '    preview: "facts.py:describe"\n')
    first, second = await api.approved("1"), await api.approved("2")
    assert (await api.report(first, "running")).code == 200
    head.write_text("def")
    assert explain(Cause.FACTS_CHANGED) in (await api.report(second, "running"))["error"]["message"]
    assert (await api.read(second))["status"] == "not_run"
    head.unlink()
    assert (await api.ask("3"))["decision"]["how"] == "unasked"  # No rule has denied it.


async def test_cancelling_takes_the_buttons_off(api, world):
    await api.start()
    request = await api.ask()
    card = await api.card(request)
    for _ in range(2):
        answer = await api.call("POST", f"/v1/requests/{request['id']}/cancel", {"reason": "old"})
        assert answer["status"] == "cancelled"
    await world.settle()
    assert not any(copy.buttons for copy in world.copies(card))
    assert "ci (API). Reason: old" in card.shown


async def test_lists_come_in_pages_and_a_token_has_a_limit(api):
    await api.start(open_requests=5)
    allowed = await api.ask("allowed", arguments={"env": "staging"})
    ids = [(await api.ask(str(n)))["id"] for n in range(5)]
    assert (await api.ask("more")).error == (429, "too_many", None)
    assert (await api.ask("0")).code == 200
    pages, after = [], ""
    while after is not None:
        page = await api.call("GET", f"/v1/requests?status=pending&limit=2{after}")
        pages.append([one["id"] for one in page["requests"]])
        after = page["next"] and f"&after={page['next']}"
    assert pages == [ids[:2], ids[2:4], ids[4:]]
    everything = await api.call("GET", "/v1/requests")
    assert [one["id"] for one in everything["requests"]] == [allowed["id"], *ids]


async def test_many_long_polls_leave_redis_to_the_rest(api, world):
    await api.start()
    await api.start()
    request = await api.ask()
    polls = [asyncio.create_task(api.read(request, wait=200, replica=0)) for _ in range(100)]
    assert (await api.ask("meanwhile", replica=0)).code == 201
    await world.settle()
    assert not any(poll.done() for poll in polls)
    await world.press("ben", await api.card(request), "Deny", via=1)
    assert {answer["status"] for answer in await asyncio.gather(*polls)} == {"denied"}


async def test_a_key_is_retired_with_its_request(api, world):
    await api.start(retention=timedelta(days=3))
    request = await api.approved()
    await api.ask("unanswered")
    await world.advance(days=1)
    await world.advance(days=4)
    assert (await api.read(request)).code == 404
    assert await api.keys() == set()
    assert (await api.ask(arguments={"env": "other"})).code == 201


async def test_a_link_preview_changes_nothing(api, world):
    await api.start()
    request = await api.ask(arguments={"undo": f"{world.replicas[0].url}/v1/requests"})
    await api.send(call("delete_branch", name="old"))
    await world.settle()
    before = await world.events()
    links = [link for message in world.slack.all_messages() for link in message.links]
    assert links
    for link in links:
        assert link.startswith(world.slack.url)
        async with api.http.get(link) as reply:
            await reply.read()
    # Even with a token, no GET changes anything.
    for action in ("cancel", "outcome"):
        assert (await api.call("GET", f"/v1/requests/{request['id']}/{action}")).code == 405
    await world.settle()
    assert await world.events() == before
    assert (await api.read(request)).body == request.body


async def test_a_new_deny_reaches_a_caller_that_only_waits(api, world):
    await api.start()
    await world.command("ada", "pause")
    request = await api.approved()
    await api.world.restart(policy=POLICY.replace('"moon"', '"prod"'))
    await world.command("ada", "resume")
    assert (await api.read(request))["status"] == "not_run"
    await world.settle()
    assert "now denies it" in (await api.card(request)).shown
