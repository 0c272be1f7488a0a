"""From `init` to a round trip through Slack."""

import asyncio
import json
import re
import runpy
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
import typer
from agent_framework import Agent
from dotenv import dotenv_values
from typer.testing import CliRunner

from bot.policy.loader import load_policy, parse_policy
from nodgate.commands.check_live import check_live
from nodgate.commands.findings import Report
from nodgate.commands.init import write_project
from nodgate.settings import Settings
from store.errors import NodgateError
from tests.support import agent as test_agent
from tests.support.redis_server import free_port
from tests.support.world import POLICY, ROOT

SCRIPTED = f"{ROOT}/tests/support/agent.py:build"


def unreachable_model():
    closed = f"http://127.0.0.1:{free_port()}"
    return {"OPENAI_API_KEY": "none", "OPENAI_MODEL": "none", "OPENAI_BASE_URL": closed}


async def init(world, typed=None):
    """Run `init`, typing these lines if there are any. Returns what it printed."""
    app, settings = typer.Typer(), Settings(slack_api_url=world.slack.api_url)
    app.command("init")(lambda: write_project(settings, None, ask=typed is not None))
    lines = "".join(f"{line}\n" for line in typed or ())
    result = await asyncio.to_thread(CliRunner().invoke, app, input=lines, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


async def test_init_checks_each_answer_as_it_is_pasted(world, monkeypatch):
    monkeypatch.chdir(world.folder)
    box = world.slack
    out = await init(
        world,
        [
            *("ada", "Ada <ada@example.com>", "y"),
            *(box.app_token, "xoxp-1-2", "xoxb-wrong", f' "{box.bot_token}" '),
            *(box.bot_token, box.app_token),
        ],
    )
    for line in (
        "That is not an e-mail address.",
        "That is an app-level token, not a bot token.",
        "That is a user token, not a bot token.",
        "Slack refuses it (invalid_auth).",
        "That is a bot token, not an app-level token.",
    ):
        assert line in out
    assert box.bot_token not in out
    env = dotenv_values(world.folder / ".env")
    assert (env["SLACK_BOT_TOKEN"], env["SLACK_APP_TOKEN"]) == (box.bot_token, box.app_token)
    assert len(env["NODGATE_SIGNING_KEY"]) > 40
    policy = load_policy(world.folder / "approvals.yaml")
    assert (policy.admins, policy.defaults.asking.self_approval) == (("ada@example.com",), True)


async def test_init_links_to_the_filled_in_form_and_has_a_running_bot_keep_its_old_key(
    world, monkeypatch
):
    monkeypatch.chdir(world.folder)
    (world.folder / "approvals.yaml").write_text(POLICY)
    out = await init(world)
    query = parse_qs(urlsplit(re.search(r"https://api\.slack\.com/\S+", out)[0]).query)
    written = json.loads((world.folder / "slack-manifest.json").read_text())
    assert (query["new_app"], json.loads(query["manifest_json"][0])) == (["1"], written)
    assert len(dotenv_values(world.folder / ".env")["NODGATE_SIGNING_KEY"]) > 40
    assert "NODGATE_OLD_KEYS" in out


async def test_init_keeps_its_slash_command_in_the_manifest_and_in_env(world):
    await world.cli("init", NODGATE_COMMAND="/payments")
    assert '"/payments"' in (world.folder / "slack-manifest.json").read_text()
    assert dotenv_values(world.folder / ".env")["NODGATE_COMMAND"] == "/payments"


async def test_init_refuses_an_org_wide_token_by_name(world, monkeypatch):
    monkeypatch.chdir(world.folder)
    world.slack.org_wide = True
    out = await init(world, ["", "n", world.slack.bot_token, "", ""])
    assert "That is an org-wide token" in out
    assert dotenv_values(world.folder / ".env")["SLACK_BOT_TOKEN"] == ""


@pytest.mark.slow
async def test_init_says_what_the_files_that_it_kept_lack(world):
    kept = {".env": "A=1\n", "requirements.txt": "flask  # and nodgate?\n", "Procfile": "web: app"}
    for name, text in kept.items():
        (world.folder / name).write_text(text)
    out = (await world.cli("init"))[1]
    assert {name: (world.folder / name).read_text() for name in kept} == kept
    assert "set NODGATE_SIGNING_KEY" in out.partition("Next:")[2]
    assert "Your Procfile does not name nodgate" in out
    line, wheel = re.search(r"Your requirements.txt .*\n  ((\S+)\[openai])", out).groups()
    assert (world.folder / wheel).is_file()

    (world.folder / "requirements.txt").write_text(f"flask\n{line}\n", encoding="utf-16")
    (world.folder / ".env").write_text("NODGATE_SIGNING_KEY=my-own-long-and-random-key\n")
    (world.folder / "Procfile").unlink()
    out = (await world.cli("init"))[1]
    assert not re.search("NODGATE_SIGNING_KEY|may not deploy", out)


@pytest.mark.slow
async def test_the_starters_tool_writes_in_the_data_folder(world, monkeypatch):
    monkeypatch.chdir(world.folder)
    assert "NODGATE_SIGNING_KEY" not in await init(world)
    data = world.folder / "data"
    data.mkdir()
    for name, value in (unreachable_model() | {"DATA_FOLDER": str(data)}).items():
        monkeypatch.setenv(name, value)
    starter = runpy.run_path("agent.py")
    await world.start(agent=Agent(world.model, tools=[starter["announce"]]))
    await world.press("ben", await world.ask("announce", text="Lunch"), "Approve")
    assert (data / "announcements.txt").read_text() == "Lunch\n"
    assert not (world.folder / "announcements.txt").exists()


async def test_someone_who_starts_it_alone_is_told_of_self_approval(world):
    await world.start("admins: UADA\ndefaults: {self_approval: true}")
    assert "self_approval" not in world.logs
    await world.restart(policy="admins: UADA")
    assert "set self_approval: true" in world.logs


async def begin_check(world, *, wait=30, **env):
    """Start `check --live`. Returns its task, its report and the test card."""
    given = world.environment(http="PORT" in env) | env
    settings, report = Settings(**{k.lower(): v for k, v in given.items()}), Report()
    agent, patience = test_agent.build(world.model), timedelta(seconds=wait)
    task = asyncio.create_task(check_live(report, settings, agent, parse_policy(POLICY), patience))

    async def posted():
        return task.done() or world.slack.dms("ada")

    await world.eventually(posted)
    if task.done():
        await task
    return task, report, world.slack.dms("ada")[0]


async def do_as_the_card_says(world, card):
    words = re.search(r"check \d{6}", card.shown)[0]
    assert f"/approvals {words}" in card.text  # All that a screen reader reads.
    assert (await world.slack.press("ada", card, "Press me")).acked
    await world.slack.say("ada", words, channel="dm")
    assert (await world.slack.command("ada", f"/approvals {words}", channel="dm")).acked


@pytest.mark.parametrize("way", ["socket", "http", "beside the bot"])
async def test_a_round_trip(world, way, capsys):
    env = {"PORT": str(free_port())} if way == "http" else {}
    if env:
        world.slack.http_targets.append(f"http://127.0.0.1:{env['PORT']}/slack/events")
    if way == "beside the bot":
        await world.start()
    task, report, card = await begin_check(world, **env)
    assert world.slack.connections == (0 if env else 1)
    if way == "beside the bot":
        await world.press("ben", await world.ask(), "Approve")
        assert len(world.effects) == 1
    elif env:
        assert not (await world.slack.command("ben", "/approvals", channel="dm")).acked
    await do_as_the_card_says(world, card)
    await task
    out = capsys.readouterr().out
    assert (report.errors, report.warnings) == (0, 0), out
    assert "The model answers" in out
    assert re.search(r"Slack accepts all \d+ layouts", out)
    assert [message.shown for message in world.slack.dms("ada") if message.from_bot] == [
        "The set-up test has ended, and passed."
    ]


async def test_a_step_that_does_not_arrive_names_its_setting(world, capsys):
    task, report, _ = await begin_check(world, wait=0)
    await task
    out = capsys.readouterr().out
    assert report.errors == 3
    for setting in ("Interactivity", "message.im", "/approvals under Slash Commands"):
        assert setting in out
    assert "turn on Socket Mode" in out


@pytest.mark.slow
async def test_after_a_press_other_words_are_not_blamed_on_socket_mode(world, capsys):
    task, report, card = await begin_check(world, wait=2)
    words = re.search(r"check \d{6}", card.shown)[0]
    await world.slack.press("ada", card, "Press me")
    await world.slack.say("ada", "hello", channel="dm")
    await task
    out = capsys.readouterr().out
    assert report.errors == 2
    assert f'If you sent the bot "{words}"' in out
    assert f'If you ran "/approvals {words}"' in out
    assert "Socket Mode" not in out


async def test_it_does_not_listen_beside_a_bot_that_it_cannot_reach(world):
    await world.start()
    with pytest.raises(NodgateError, match="would take its presses"):
        await begin_check(world, NODGATE_NAMESPACE="another")
    await world.until(lambda: world.slack.connections == 1)
    assert world.slack.dms("ada") == []


async def check_live_as_a_command(world, **env):
    """Run `check --live`, and do all that its card asks. Returns the exit code and the errors."""
    (world.folder / "approvals.yaml").write_text(POLICY)
    task = asyncio.create_task(world.cli("check", "--live", "--wait", "30s", **env))
    try:
        [card] = await world.until(lambda: world.slack.dms("ada"))
        await do_as_the_card_says(world, card)
    finally:
        code, out, _ = await task
    return code, [line for line in out.splitlines() if line.startswith("ERROR")]


async def test_the_command_passes_once_slack_has_seen_each_layout(world):
    assert await check_live_as_a_command(world, NODGATE_AGENT=SCRIPTED) == (0, [])
    sent = json.dumps([call.args for call in world.slack.calls if call.method == "blocks.validate"])
    for words in (
        "Decided requests",
        '"title": {"type": "plain_text", "text": "History"',
        "request::SAMPLE",
        "requests needed your answer",
        "is in force on",
        "Outsiders may read",
        "details::SAMPLE",
        "Sign in here",
        '{"type": "section", "text": {"type": "plain_text", "text": "Deploy',
    ):
        assert words in sent


async def test_a_refused_layout_is_named_and_fails_the_command(world):
    world.slack.fail(
        "blocks.validate",
        "invalid_blocks",
        when=lambda arguments: "digest::" in json.dumps(arguments),
        detail={"errors": [{"message": "unsupported type", "pointer": "/0"}]},
    )
    code, [error] = await check_live_as_a_command(world, NODGATE_AGENT=SCRIPTED)
    assert code == 1
    assert "the layout of the digest (unsupported type at /0)" in error


@pytest.mark.slow
async def test_an_unreachable_model_fails_the_command(world):
    await world.cli("init")
    code, [error] = await check_live_as_a_command(world, **unreachable_model())
    assert code == 1
    assert "The model failed" in error
