"""Agent threads that start over the API."""

import asyncio
from datetime import timedelta

from tests.api.kit import POLICY
from tests.support.world import call

DELETE = call("delete_branch", name="old")


def root(world):
    return world.slack.messages("ops")[-1]


async def test_a_run_asks_in_a_new_thread_and_gives_its_reply(api, world):
    await api.start()
    assert (await api.send(DELETE, requester="ben@example.com")).code == 202
    waiting = asyncio.create_task(api.run(wait=200))
    await world.settle()
    run, card = await api.run(), await api.card()
    assert (run["status"], run["thread_ts"]) == ("suspended", root(world).ts)
    assert world.cards(root(world)) == [card]
    assert run["requests"][0]["waiting_for"] == ["UCY"]
    await world.press("cy", card, "Approve")
    run = await waiting
    assert (run["status"], run["reply"]) == ("completed", "Results: deleted old")
    assert [request["status"] for request in run["requests"]] == ["done"]
    assert "Results: deleted old" in world.shown(root(world))
    assert world.effects == [("delete_branch", {"name": "old", "force": False})]


async def test_a_retry_starts_nothing_and_new_text_continues(api, world):
    await api.start()
    search = call("search", query="x")
    tries = await asyncio.gather(*(api.send(search, "alerts/db:7") for _ in range(5)))
    assert sorted(answer.code for answer in tries) == [200] * 4 + [202]
    await api.run("alerts/db:7", wait=200)
    second = await api.send("and then?", "alerts/db:7")
    assert (second["status"] == "completed") == bool(second["reply"])
    assert (await api.run("alerts%2Fdb%3A7", wait=200))["reply"] == "Heard: and then?"
    assert search in [one.text for one in world.model.seen[-1]]
    assert (await api.send(search, "alerts/db:7")).code == 200
    await world.settle()
    assert len(world.effects) == 1
    assert (await api.send(search, "alerts/db:7", message_id="again")).code == 202
    await world.settle()
    assert len(world.effects) == 2
    assert len(world.slack.messages("ops")) == 1
    assert (await api.send("x", "alerts/db:7", channel="CELSE")).error[2] == "channel"


async def test_people_follow_up_in_its_slack_thread(api, world):
    await api.start()
    await api.send("disk is full <!channel>")
    await world.settle()
    assert "ci (API) wrote:\ndisk is full <!channel>" in root(world).shown
    assert not world.slack.pings
    await world.say("ana", f"@nodgate {DELETE}", thread=root(world))
    assert "disk is full <!channel>" in [one.text for one in world.model.seen[-1]]
    assert (await world.request(await api.card())).thread.startswith("api:")
    # What a person asks there is theirs, not the token's.
    assert (await api.call("GET", "/v1/requests"))["requests"] == []
    assert (await api.run())["reply"] == "Heard: disk is full <!channel>"


async def test_a_message_waits_while_its_run_is_suspended(api, world):
    await api.start()
    await api.send(DELETE)
    await api.send("thanks")
    await world.settle()
    run = await api.run()
    assert run["status"] == "suspended"
    await world.press("ben", await api.card(), "Deny")
    run = await api.run()
    assert (run["status"], run["reply"]) == ("completed", "Heard: thanks")


async def test_a_token_cannot_claim_its_agents_call_or_see_anothers_run(api, world):
    await api.start()
    await world.command("ada", "pause")
    await api.send(DELETE)
    await world.press("ben", await api.card(), "Approve")
    refused = await api.report((await api.run())["requests"][0], "running")
    assert "is run by the agent" in refused["error"]["message"]
    assert (await api.run(caller="other")).code == 404
    assert (await api.call("DELETE", "/v1/runs/run", caller="other")).code == 404
    assert (await api.send(DELETE, caller="other")).code == 202


async def test_deleting_withdraws_the_card_and_frees_the_key(api, world):
    await api.start()
    await api.send(DELETE)
    await world.settle()
    card, stale = await api.card(), (await api.card()).snapshot()
    assert (await api.call("DELETE", "/v1/runs/run")).code == 204
    assert (await api.run()).code == 404
    await api.send("hello")
    await world.press("ben", stale, "Approve")
    assert "Cancelled" in card.shown
    assert world.effects == []
    assert [[one.text for one in turn] for turn in world.model.seen] == [[DELETE], ["hello"]]
    assert len([key for key in await api.keys() if key.startswith("session:")]) == 1


async def test_nothing_of_a_run_outlasts_retention(api, world):
    await api.start(retention=timedelta(days=3))
    await api.send("hello", "finished")
    await api.send(DELETE, "expired")
    await api.send("hello", "lost", channel="CNOWHERE")
    await api.send(DELETE, "deleted")
    await api.call("DELETE", "/v1/runs/deleted")
    await world.settle()
    await world.advance(days=1)
    await world.advance(days=4)
    assert await api.keys() == set()


async def test_a_run_that_cannot_begin_says_why(api, world):
    await api.start(POLICY + "talk: [UANA]\n")
    await api.send(call("search", query="x"), "a", channel="CNOWHERE")
    await api.send(call("search", query="x"), "b", requester="UZED")
    for key, why in (("a", "channel_not_found"), ("b", "not among the people")):
        run = await api.run(key, wait=200)
        assert run["status"] == "failed"
        assert why in run["error"]
    assert world.effects == []


async def test_a_failed_turn_fails_the_run_and_the_next_message_goes_on(api, world):
    await api.start()

    def fail(_):
        raise RuntimeError("the model is down")

    world.model.replies += [fail] * 4
    await api.send("hello")
    run = await api.run(wait=200)
    assert run["status"] == "failed"
    assert "the model is down" in run["error"]
    await api.send("again")
    run = await api.run(wait=200)
    assert (run["status"], run["error"]) == ("completed", "")


async def test_a_lost_reply_from_slack_makes_one_thread(api, world):
    await api.start()
    world.slack.fail("chat.postMessage", stored=True)
    await api.send(call("search", query="x"))
    assert (await api.run(wait=200))["status"] == "completed"
    assert len(world.slack.messages("ops")) == len(world.effects) == 1


async def test_a_reply_is_masked(api, world):
    await api.start()
    await api.send(call("pay", to="acme", amount=5, iban="DE89370400440532013000"))
    await world.press("ben", await api.card(), "Approve")
    run = await api.run()
    assert run["reply"] == "Results: paid 5 to acme [masked]"
    assert "DE89" not in repr(run)
