"""Rules about commands and paths, from the call to the card, the grant and the trail."""

import json
from datetime import timedelta

from agent_framework import Agent, tool

from bot.policy.describers.shown import shown_facts
from bot.policy.loader import parse_policy
from bot.policy.replay import replay
from bot.queries.past_requests import past_requests
from store.change import Change
from tests.api.test_hook import PUSH, blocked, ended, hook  # noqa: F401
from tests.support.agent import effect
from tests.support.recipes import recipe
from tests.support.world import call

POLICY = """
admins: UADA
api_tools: "*"
defaults: {approvers: UBEN, grant: 1h, remind: never}
rules:
  - {read: ".env*", action: deny}
  - {run: git push, approvers: ULEAD}
  - {run: read-only, action: allow, quiet: true}
"""


def shell(command, folder="/src/shop"):
    """Without `roles`, which a coding agent's own tools do not need."""
    place = {"workspace": {"folder": folder}, "session": "s", "requester": "UANA"}
    return {"tool": "Bash", "arguments": {"command": command}, **place}


async def grant(api, command):
    request = await api.ask(command.replace(" ", "-"), **shell(command))
    card = await api.card(request)
    (label,) = [label for label in card.buttons if "1h" in label]
    await api.world.press("ben", card, label)
    return request["id"]


async def test_grants_add_up_and_each_can_be_revoked(api, world):
    await api.start(POLICY)
    await grant(api, "npm install a")
    second = await grant(api, "go mod tidy")
    both = await api.ask("both", **shell("npm install b && go mod tidy -v | tail"))
    assert both["decision"]["how"] == "grant"
    for number, other in enumerate([shell("npm install && rm a"), shell("npm install", "/src/b")]):
        assert (await api.ask(f"k{number}", **other))["status"] == "pending"
    await world.command("ben", f"revoke {second}")
    assert (await api.read(both))["status"] == "cancelled"


async def test_two_parts_need_both_sets_of_people(api, world):
    await api.start(POLICY)
    request = await api.ask(**shell("npm install && git push"))
    await world.press("lead", (await world.until(lambda: world.dm_cards("lead")))[-1], "Approve")
    assert (await api.read(request))["status"] == "pending"
    await world.press("ben", await api.card(request), "Approve")
    assert (await api.read(request))["status"] == "approved"


async def test_what_asks_is_found_in_the_masked_command_and_no_secret_gets_out(api, world):
    await api.start(POLICY)
    secret = "ghp_" + "a1B2" * 9
    card = await api.card(await api.ask(**shell(f"echo {secret} | wc; curl -u ci:{secret} a; ls")))
    await world.press("ben", card, next(label for label in card.buttons if "1h" in label))
    request = await world.request(card)
    (part,) = request.terms.parts
    assert shown_facts(request).text[slice(*part.span)] == part.text == "curl -u ci:[masked] a"
    trail = [event.model_dump_json() for event in await world.events()]
    shown = [message.shown for message in world.slack.all_messages()]
    assert secret not in json.dumps([trail, shown, request.terms.model_dump_json()])


async def test_replay_has_the_facts_of_a_request_that_only_the_trail_knows(api, world):
    await api.start(POLICY)
    card = await api.card(await api.ask(**shell("echo a > /src/shop/b")))
    change = Change()
    change.delete(await world.request(card))
    await world.store.commit(change)
    since = world.store.clock() - timedelta(days=1)
    (past,) = [one async for one in past_requests(world.store, since)]
    wider = parse_policy(POLICY + "  - {write: ./**, action: allow}")
    assert past.is_retired
    assert replay(past, wider)[1] == ["ask -> allow"]


async def test_the_bots_own_agent_has_a_shell_and_a_file_tool(world):
    @tool(approval_mode="always_require")
    def run_command(cmd: str, cwd: str = ".") -> str:
        """Run a command."""
        effect("run_command", cmd=cmd)
        return "ran"

    @tool(approval_mode="always_require")
    def save_file(path: str, text: str) -> str:
        """Save a file."""
        effect("save_file", path=path)
        return "saved"

    policy = recipe(
        "docs/reference/commands-and-files.md", "save_file", {'"@platform-admins"': "UADA"}
    )
    await world.start(policy, agent=Agent(world.model, name="a", tools=[run_command, save_file]))
    await world.say("ana", call("run_command", cmd="ls | wc -l"))
    await world.say("ana", call("run_command", cmd="cat ../.env", cwd="src"))
    await world.say("ana", call("save_file", path="notes/a", text="b"))
    card = await world.ask("save_file", path="notes/../a", text="b")
    assert [name for name, _ in world.effects] == ["run_command", "save_file"]
    assert "Approve" in card.buttons
    assert "unknown" not in card.shown


async def test_each_rule_that_asks_brings_its_preview(api, world):
    plan = world.folder / "plan"
    plan.write_text("3 to add")
    (world.folder / "facts.py").write_text(
        "def push(_):\n    return {'facts': {'Change': '2 commits'}}\n"
        f"def apply(_):\n    plan = open({str(plan)!r}).read()\n"
        "    return {'facts': {'Change': plan}, 'fingerprint': plan}\n"
    )
    await api.start(
        POLICY + "  - {run: hg push, preview: 'facts.py:push'}\n"
        "  - {run: terraform apply, preview: 'facts.py:apply'}\n"
    )
    asked = [await api.ask(key, **shell(f"hg push {key} && terraform apply")) for key in "ab"]
    for request in asked:
        card = await api.card(request)
        assert "2 commits" in card.shown
        assert "3 to add" in card.shown
        await world.press("ben", card, "Approve")
    assert (await api.report(asked[0], "running")).code == 200
    plan.write_text("9 to destroy")
    await api.report(asked[1], "running")
    assert (await api.read(asked[1]))["status"] == "not_run"


async def test_a_no_to_a_command_holds_in_other_company_and_under_a_later_grant(api, world):
    await api.start(POLICY)
    denied = await api.ask("first", **shell("ls && npm install evil"))
    await world.press("ben", await api.card(denied), "Deny")
    await grant(api, "npm install a")
    for number, command in enumerate(["npm install evil 2>&1 | tail", "rm a; npm install 'evil'"]):
        again = await api.ask(f"k{number}", **shell(command))
        assert again["status"] == "denied"
        assert denied["id"] in again["decision"]["reason"]
    await world.command("ben", f"lift {denied['id']}")
    assert (await api.ask("lifted", **shell("npm install evil")))["status"] == "approved"


async def test_the_hook_looks_at_the_disk_before_a_search(api, world, hook):  # noqa: F811
    await api.start(POLICY)
    (project := world.folder / "shop/src").mkdir(parents=True)
    (project.parent / ".env").write_text("key=1")
    search = PUSH | {"tool_input": {"command": "grep -r key ."}}
    assert (await ended(await hook(search | {"cwd": str(project)})))[:2] == (0, "{}\n")
    reason = await blocked(await hook(search | {"cwd": str(project.parent)}))
    assert "It would print from .env." in reason
