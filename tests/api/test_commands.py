"""`ask`, `start`, `override` and `cancel`, as real processes."""

import json
import os
import signal
import sys
from datetime import timedelta

import pytest

from tests.api.kit import TOKENS, ended, read_until
from tests.support.redis_server import free_port
from tests.support.world import call, id_of

pytestmark = pytest.mark.slow
NODGATE = (sys.executable, "-m", "nodgate")
ASK = (*NODGATE, "ask", "deploy", "--channel", "COPS")
START = (*NODGATE, "start", "--channel", "COPS", "--wait")
DEPLOY = ("--", "sh", "-c", "echo deployed >> deploys")


def deploys(world):
    file = world.folder / "deploys"
    return file.read_text().count("deployed") if file.exists() else 0


async def test_a_wait_survives_a_restart_and_two_jobs_deploy_once(api, world, job):
    await api.start(env={"PORT": str(free_port())})
    jobs = [await job(*ASK, "--key", "abc", "--wait", *DEPLOY) for _ in range(2)]
    for one in jobs:
        await read_until(one.stderr, "waiting for Ben, Cy")
    await world.kill()
    for one in jobs:
        await read_until(one.stderr, "Trying again")
    await world.restart()
    await world.press("ben", await api.card(), "Approve")
    assert sorted([(await ended(one))[0] for one in jobs]) == [0, 6]
    await world.settle()
    assert deploys(world) == len(api.cards()) == 1
    assert "Done" in api.cards()[0].shown
    assert "echo deployed >> deploys" in api.cards()[0].shown


async def test_ask_and_then_deploy_waits_for_the_yes_and_deploys_once(api, world, job):
    await api.start()
    line = ("sh", "-c", f"nodgate ask deploy --channel COPS --key k && {DEPLOY[-1]}")
    jobs = [await job(*line) for _ in range(2)]
    for one in jobs:
        await read_until(one.stderr, "waiting for")
    await world.press("ben", await api.card(), "Approve")
    assert sorted([(await ended(one))[0] for one in jobs]) == [0, 6]
    code, _, err = await ended(await job(*line))
    assert (code, "SKIPPED" in err, deploys(world)) == (6, True, 1)


async def test_a_request_is_opened_early_and_taken_later_for_that_command_alone(api, world, job):
    await api.start()
    ask = (*ASK, "--key", "k", "--detail", "region=eu=1")
    code, out, _ = await ended(await job(*ask, "--no-wait", *DEPLOY))
    card = await api.card()
    assert (code, out.strip(), "eu=1" in card.shown) == (0, id_of(card), True)
    await world.press("ben", card, "Approve")
    code, _, err = await ended(await job(*ask, *DEPLOY[:-1], f"true; {DEPLOY[-1]}"))
    assert (code, "details: This key belongs to" in err, deploys(world)) == (1, True, 0)
    assert ((await ended(await job(*ask, *DEPLOY)))[0], deploys(world)) == (0, 1)
    assert (await ended(await job(*ask, "--no-wait", *DEPLOY)))[0] == 6


async def test_a_request_ends_with_its_timeout_or_when_no_retry_could_find_it(api, world, job):
    await api.start()
    limited = await job(*ASK, "--key", "k", "--timeout", "10m")
    await read_until(limited.stderr, "waiting for")
    await world.advance(minutes=10)
    assert (await ended(limited))[0] == 4
    keyless = await job(*ASK)
    await read_until(keyless.stderr, "waiting for")
    await world.settle()
    keyless.kill()
    await keyless.wait()

    async def cancelled():
        await world.advance(seconds=15)
        return "Cancelled" in api.cards()[1].shown

    await world.eventually(cancelled)


async def test_each_ending_has_its_exit_code(api, world, job):
    await api.start()
    jobs, cards = {}, {}
    for key in ("approved", "denied", "cancelled", "expired"):
        jobs[key] = await job(*ASK, "--key", key, "--wait", "--json")
        cards[key] = await api.card({"id": (await read_until(jobs[key].stderr, "waiting"))[:6]})
    await world.press("ben", cards["approved"], "Approve")
    results = {"approved": await ended(jobs.pop("approved"))}
    await world.command("ada", f"override {id_of(cards['denied'])} deny not \x1b[2J today")
    await world.command("ada", f"cancel {id_of(cards['cancelled'])}")
    await world.advance(days=1)
    results |= {key: await ended(one) for key, one in jobs.items()}
    codes = {json.loads(out)["status"]: code for code, out, _ in results.values()}
    assert codes == {"done": 0, "denied": 3, "expired": 4, "cancelled": 5}
    assert "denied by Ada. not \\x1b[2J today" in results["denied"][2]


async def test_a_failed_command_is_on_the_card_and_is_not_run_again(api, world, job):
    await api.start()
    command = (*ASK, "--args", '{"env": "staging"}', "--key", "k", *DEPLOY[:-1])
    for expected in (7, 6):
        assert (await ended(await job(*command, f"{DEPLOY[-1]}; exit 3")))[0] == expected
    await world.settle()
    assert deploys(world) == 1
    assert "Failed" in api.cards()[0].shown
    assert "The command exited with 3." in api.cards()[0].shown


async def test_a_signal_reaches_the_command_and_its_end_is_reported(api, world, job):
    await api.start()
    command = ("--", "sh", "-c", "echo started; exec sleep 600")
    running = await job(*ASK, "--args", '{"env": "staging"}', *command)
    await read_until(running.stdout, "started")
    running.terminate()
    assert (await ended(running))[0] == 7
    await world.settle()
    assert "Signal 15 ended it." in api.cards()[0].shown


async def test_a_long_command_keeps_its_claim_until_it_is_killed(api, world, job):
    await api.start()
    hasty = "from nodgate import cli, client; client.approval.HOLD /= 100; cli.main()"
    command = ("--args", '{"env": "staging"}', "--", "sh", "-c", "echo started; exec sleep 600")
    running = await job(sys.executable, "-c", hasty, *ASK[3:], *command)
    await read_until(running.stdout, "started")
    card = await api.card()
    first = (await world.request(card)).run.claim

    async def renewed():
        return (await world.request(card)).run.claim.until > first.until

    await world.eventually(renewed)
    os.killpg(running.pid, signal.SIGKILL)
    await running.wait()
    await world.advance(minutes=5)
    assert "Outcome unknown" in card.shown


async def test_ctrl_c_withdraws_the_card_and_sigterm_leaves_it(api, world, job):
    await api.start()
    cases = [
        ((*ASK, *DEPLOY), signal.SIGINT, 130, "Cancelled"),
        ((*START, call("delete_branch", name="old")), signal.SIGINT, 130, "Cancelled"),
        ((*ASK, "--key", "k", *DEPLOY), signal.SIGTERM, -15, "Waiting"),
    ]
    for command, number, code, shown in cases:
        waiting = await job(*command)
        await read_until(waiting.stderr, "waiting for")
        await world.settle()
        waiting.send_signal(number)
        assert (await ended(waiting))[0] == code
        await world.settle()
        assert shown in api.cards()[-1].shown
    assert (deploys(world), world.effects) == (0, [])


async def test_start_prints_the_reply_and_tells_a_denial(api, world, job):
    await api.start()
    for label, code, reply in (("Approve", 0, "deleted old"), ("Deny", 3, "denied this call")):
        started = await job(*START, call("delete_branch", name="old"), "--key", f"a/{label}")
        await read_until(started.stderr, "waiting for")
        await world.settle()
        await world.press("ben", await api.card(), label)
        result = await ended(started)
        assert result[0] == code
        assert reply in result[1]
    again = (*START, call("delete_branch", name="old"), "--key", "a/Approve")
    code, out, _ = await ended(await job(*again))
    assert (code, "deleted old" in out, len(world.effects)) == (6, True, 1)
    assert (await ended(await job(*again, "--no-wait")))[:2] == (0, "a/Approve\n")


async def test_a_mistake_is_one_line_that_names_the_fix(api, world, job):
    await api.start()
    cases = [
        ((), {"NODGATE_TOKEN": ""}, "Set NODGATE_TOKEN"),
        ((), {"NODGATE_TOKEN": "wrong"}, "refused NODGATE_TOKEN"),
        ((), {"NODGATE_URL": "127.0.0.1"}, "NODGATE_URL must look like"),
        ((), {"NODGATE_URL": f"{world.replicas[0].url}/wrong"}, "is not nodgate's API"),
        (("--args", "env=prod"), {}, "--args must be a JSON object"),
        (("--args", '{"env": "prod", "env": "staging"}'), {}, "env: This name is given twice"),
        (("--key", ""), {}, "key: Use letters"),
        (("--", "./missing.sh"), {}, "Cannot run ./missing.sh"),
    ]
    started = [await job(*ASK, *options, **env) for options, env, _ in cases]
    for process, (*_, advice) in zip(started, cases, strict=True):
        code, out, err = await ended(process)
        assert (code, out, len(err.splitlines())) == (1, "", 1), err
        assert advice in err
    assert await world.events() == []


async def test_ask_needs_no_framework_and_takes_nothing_from_an_env_file(api, world, job):
    await api.start()
    (world.folder / ".env").write_text(f"NODGATE_TOKEN={TOKENS['ci']}\nPORT=nonsense\n")
    code, _, err = await ended(await job(*ASK, "--no-wait", NODGATE_TOKEN=""))
    assert (code, "Set NODGATE_TOKEN" in err) == (1, True)
    code, out, err = await ended(await job(*ASK, "--no-wait", PYTHONPROFILEIMPORTTIME="1"))
    assert (code, out.strip()) == (0, id_of(await api.card()))
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert "nodgate.commands.ask" in imported
    assert not imported & {"agent_framework", "slack_sdk", "redis"}


async def test_an_operator_decides_while_slack_is_down(api, world):
    await api.start()
    card = await world.ask()
    for method in ("chat.postMessage", "chat.update", "users.info"):
        world.slack.fail(method, status=503, times=None)
    request = await api.ask(requester="UFAY")
    assert (await world.cli("cancel", request["id"], "--reason", "INC-8"))[0] == 0
    assert (await api.read(request, wait=200))["status"] == "cancelled"
    code, _, err = await world.cli("override", request["id"], "approve", "--reason", "late")
    assert (code, "already cancelled" in err) == (1, True)
    assert (await world.cli("override", id_of(card), "approve", "--reason", " "))[0] == 1
    code, out, _ = await world.cli("override", id_of(card).lower(), "approve", "--reason", "INC-7")
    assert (code, "overrode the policy and approved" in out) == (0, True)
    await world.until(lambda: world.effects)
    for name, reason in (("approved", "INC-7"), ("cancelled", "INC-8")):
        (event,) = await world.events(f"request.{name}")
        assert event.details["reason"] == reason
        assert event.details["operator"].endswith("(operator)")
    world.slack.heal()
    await world.until(lambda: "(operator), overriding the policy. Reason: INC-7" in card.shown)


async def test_an_operator_cannot_approve_past_the_deadline(api, world):
    await api.start()
    request = await api.ask()
    await world.kill()
    await world.store.advance(timedelta(days=1))
    code, _, err = await world.cli("override", request["id"], "approve", "--reason", "late")
    assert (code, "has expired" in err) == (1, True)
