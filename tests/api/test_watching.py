"""What on-call sees: metrics, alerts, logs and spans."""

import json
import re
import shutil
import subprocess
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML

from store import gauges
from store.change import Change
from store.records.entries import TimerDue
from tests.api.kit import TOKENS
from tests.support.redis_server import RedisServer
from tests.support.world import ROOT, World, call, id_of

ALERTS = ROOT / "deploy/alerts.yaml"
RULES = YAML(typ="safe").load(ALERTS)["groups"][0]["rules"]
needs_promtool = pytest.mark.skipif(
    not shutil.which("promtool"), reason="promtool is absent; Debian's prometheus package has it"
)


async def scrape(world, replica=-1):
    status, text = await world.get("/metrics", replica)
    assert status == 200
    return {
        " ".join((sample.name.removeprefix("nodgate_"), *sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def promtool(*arguments, text=None):
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


async def test_metrics_follow_what_happens(api, world):
    await api.start()
    slow, _ = await api.ask("slow"), await api.ask("ignored")
    await world.advance(minutes=31)
    await world.press("lead", world.dm_cards("lead")[0], "Approve")
    await api.report(await api.approved("lost"), "running", timeout=1)
    await world.advance(minutes=1)
    await world.command("ada", "pause")
    await world.press("ben", await world.ask(), "Approve")
    await api.ask("nowhere", channel="CNOWHERE")
    await world.settle()
    seen = await scrape(world)
    expected = {
        "ready": 1,
        "paused": 1,
        "requests_total": 5,
        "pending_requests": 2,
        "approved_requests api": 1,
        "approved_requests agent": 1,
        "unknown_outcomes": 1,
        "outcomes_total unknown": 1,
        "escalations_total": 2,
        "decisions_total expired": 0,
        "decision_seconds_count": 3,
        "decision_seconds_bucket 1800.0": 2,
        "parked_entries": 1,
        "timer_lag_seconds": 0,
    }
    assert {name: seen[name] for name in expected} == expected
    assert seen["slack_errors_total channel_not_found chat.postMessage"] == 1
    assert seen["oldest_pending_seconds"] >= 32 * 60
    await world.advance(days=1)
    assert (await scrape(world))["decisions_total expired"] == 2
    assert slow["id"] not in (await world.get("/metrics"))[1]


async def test_lag_shows_when_nothing_works_the_timers(api, world):
    await api.start()
    await api.ask()
    await world.settle()
    await world.kill()
    await world.store.advance(timedelta(minutes=40))
    assert 600 <= (await gauges.read(world.store)).timer_lag < 1800
    change = Change()
    change.push(TimerDue(table="thread", id="late"), delay=timedelta(minutes=-5))
    await world.store.commit(change)
    lags = (await gauges.read(world.store)).lane_lag
    assert 300 <= lags["work"] < 600
    assert lags["outbox"] == 0


@pytest.mark.slow
async def test_without_redis_the_api_and_the_metrics_say_so(api, tmp_path):
    redis = RedisServer(tmp_path / "redis").start()
    try:
        async with World(redis.url, tmp_path) as api.world:
            await api.start()
            redis.kill()
            assert (await api.ask()).error == (503, "unavailable", None)
            seen = await scrape(api.world)
            assert (seen["redis_up"], seen["ready"]) == (0, 0)
            assert "pending_requests" not in seen
    finally:
        redis.kill()


async def test_each_alert_reads_real_metrics_and_has_advice(api, world, receiver):
    await api.start(env=receiver.env)
    await api.ask(channel="CNOWHERE")
    await world.settle()
    exposed = {f"nodgate_{name.split()[0]}" for name in await scrape(world)}
    manual = (ROOT / "docs/reference/operations.md").read_text()
    for rule in RULES:
        assert set(re.findall(r"nodgate_\w+", rule["expr"])) <= exposed
        assert f"`{rule['alert']}`" in manual


TROUBLE = {
    "NodgateDown": ("up", "1x300", "0x300", {}),
    "NodgateRedisDown": ("nodgate_redis_up", "1x300", "0x300", {}),
    "NodgateNotReady": ("nodgate_ready", "1x300", "0x300", {}),
    "NodgateOutcomeUnknown": ("nodgate_unknown_outcomes", "0x300", "1x300", {}),
    "NodgateApprovedNotRun": ('nodgate_approved_requests runner="agent"', "0x300", "1x300", {}),
    "NodgatePaused": ("nodgate_paused", "0x300", "1x300", {}),
    "NodgateRequestWaitsLong": ("nodgate_oldest_pending_seconds", "0+60x300", "90000x300", {}),
    "NodgateRequestsExpire": ('nodgate_decisions_total status="expired"', "9x300", "0+1x300", {}),
    "NodgateTimersLate": ("nodgate_timer_lag_seconds", "1x300", "90x300", {}),
    "NodgateQueueLate": (
        'nodgate_queue_lag_seconds queue="work"',
        "1x300",
        "90x300",
        {"queue": "work"},
    ),
    "NodgateSlackErrors": ("nodgate_slack_errors_total", "9x300", "0+1x300", {}),
    "NodgateCallbacksFail": ("nodgate_callback_errors_total", "9x300", "0+1x300", {}),
    "NodgateEntriesParked": ("nodgate_parked_entries", "0x300", "1x300", {}),
}
"""For each alert: its series, healthy values, bad ones, and the labels that it then adds."""


def alert_case(broken):
    """Five hours in which only this alert's series is bad."""
    series, checks = [], []
    for rule in RULES:
        name, good, bad, labels = TROUBLE[rule["alert"]]
        metric, _, label = name.partition(" ")
        fires = rule["alert"] == broken
        series.append(
            {"series": f'{metric}{{job="nodgate",{label}}}', "values": bad if fires else good}
        )
        alert = {
            "exp_labels": {"job": "nodgate", **rule["labels"], **labels},
            "exp_annotations": rule["annotations"],
        }
        checks.append(
            {"eval_time": "5h", "alertname": rule["alert"], "exp_alerts": [alert] * fires}
        )
    return {"interval": "1m", "input_series": series, "alert_rule_test": checks}


@pytest.mark.slow
@needs_promtool
def test_each_alert_fires_for_its_own_trouble_alone(tmp_path):
    promtool("check", "rules", ALERTS)
    cases = {"rule_files": [str(ALERTS)], "tests": [alert_case(one) for one in (None, *TROUBLE)]}
    (tmp_path / "cases.yaml").write_text(json.dumps(cases | {"evaluation_interval": "10m"}))
    promtool("test", "rules", tmp_path / "cases.yaml")


@pytest.mark.slow
@needs_promtool
async def test_promtool_accepts_the_metrics(api, world):
    await api.start()
    await api.approved()
    promtool("check", "metrics", text=(await world.get("/metrics"))[1])


@pytest.mark.slow
async def test_spans_and_log_lines_follow_a_call_through_its_approval(api, world):
    replica = await api.start(agent="tests/api/traced_agent.py:agent")
    await api.send(call("delete_branch", name="old"))
    card = await api.card()
    await world.press("ben", card, "Approve")
    await api.send(call("spans"))
    traced = (await api.run(wait=200))["reply"]
    assert traced.count("None > invoke_agent traced") >= 2
    assert traced.count("invoke_agent > execute_tool delete_branch") == 1

    text = replica.log.read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    ours = [line for line in lines if line["event"].startswith("request.")]
    assert {line["event"] for line in ours} >= {"request.opened", "request.running", "request.done"}
    thread = (await world.request(card)).thread
    assert {(line["request"], line["thread"]) for line in ours} == {(id_of(card), thread)}
    assert TOKENS["ci"] not in text
