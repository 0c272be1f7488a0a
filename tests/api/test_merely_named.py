"""What a caller merely names earns nothing: no grant of that person's, and no channel's allow."""

from bot.policy.loader import parse_policy
from store.records.calls import Caller
from tests.support.calls import call_of
from tests.support.world import call

GRANTS = "admins: UADA\ndefaults: {approvers: UBEN}\nrules: [{tool: delete_branch, grant: 1h}]"
CHANNELS = """
admins: UADA
api_tools: [refund, look]
callers:
  login: {}
  ci: {}
  shop: {repositories: 1, audience: "https://bot.example.com", people: {1: UANA}}
  desk: {repositories: 2, audience: "https://bot.example.com", people: {1: UANA}, channels: CPAY}
defaults: {approvers: UBEN}
rules:
  - {tool: refund, when: 'channel in ["CPAY", "UANA", "UBEN"]', action: allow}
  - {tool: look, when: channel != "CPAY", action: allow}
"""


async def test_a_name_does_not_earn_the_grant_that_its_person_got(api, world):
    await api.start(GRANTS)
    await api.send("hello")
    run = await api.run(wait=20)
    (root,) = (one for one in world.slack.messages("COPS") if one.ts == run["thread_ts"])
    await world.say("ana", f"@nodgate {call('delete_branch', name='hers')}", thread=root)
    await world.press("ben", await api.card(), "Approve for 1h in this thread")
    await api.send(call("delete_branch", name="main"), requester="UANA")
    await world.settle()
    assert [arguments["name"] for _, arguments in world.effects] == ["hers"]
    assert "Approve" in (await api.card()).buttons


def test_a_channel_earns_a_login_or_a_job_no_allow_unless_its_entry_lists_it():
    policy = parse_policy(CHANNELS)
    for name, tool, channel, action in [
        ("login/UANA", "refund", "CPAY", "ask"),
        ("login/UANA", "refund", "UBEN", "ask"),
        ("login/UANA", "refund", "UANA", "allow"),
        ("login/UANA", "look", "COPS", "allow"),
        ("login/UANA", "look", "CPAY", "ask"),
        ("shop/1/main", "refund", "CPAY", "ask"),
        ("desk/2/main", "refund", "CPAY", "allow"),
        ("ci", "refund", "CPAY", "allow"),
    ]:
        caller = Caller(name=name, person="UANA" if "/" in name else None)
        asked = call_of(tool, channel=channel, caller=caller, requester=caller.person)
        assert policy.decide(asked).action == action, (name, tool, channel)
