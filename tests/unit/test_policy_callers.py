"""What the policy makes of a caller, and of a requester who is merely named."""

import pytest

from bot.policy.errors import PolicyError
from bot.policy.loader import parse_policy
from store.records.calls import Caller
from tests.rules.kit import table
from tests.support.calls import call_of

CI = Caller(name="ci")
ALLOW = "{tool: pay, action: allow}"
JOB = "repositories: 1, audience: https://bot.example.com, people: {2: UANA}"


def policy(rules="", callers=""):
    return parse_policy(f"admins: UADA\nrules: [{rules}]\n" + (callers and f"callers: {callers}"))


@table(
    "rules, approver",
    {
        "by a rule for them": ("{tool: pay, when: requester == 'UANA', action: allow}", "UADA"),
        "by any name": ("{tool: pay, when: requester != '', action: allow}", "UADA"),
        "as one of a list": (
            "{tool: pay, when: \"requesters.all(one, one == 'UANA')\", action: allow}",
            "UADA",
        ),
        "by escaping a deny": (
            "{tool: pay, when: requester != 'UANA', action: deny}, " + ALLOW,
            "UADA",
        ),
        "by escaping an ask": (
            "{tool: pay, when: requester != 'UANA', approvers: UFIN}, " + ALLOW,
            "UFIN",
        ),
    },
)
def test_a_name_earns_no_allow(rules, approver):
    decide = policy(rules).decide
    assert decide(call_of("pay", requester="UANA", caller=CI)).stages[0].approvers == (approver,)
    for caller in (None, CI.evolve(is_trusted=True), CI.evolve(person="UANA")):
        assert decide(call_of("pay", requester="UANA", caller=caller)).action == "allow"


def test_a_name_still_denies_and_costs_no_allow_that_anyone_has():
    decide = policy("{tool: pay, when: requester == 'UZED', action: deny}, " + ALLOW).decide
    assert decide(call_of("pay", requester="UZED", caller=CI)).action == "deny"
    assert decide(call_of("pay", requester="UANA", caller=CI)).action == "allow"


def test_a_name_earns_nothing_once_a_person_goes_on_in_the_thread():
    decide = policy("{tool: pay, when: \"'UANA' in requesters\", action: allow}").decide
    call = call_of("pay", requester="UBEN", earlier=["UANA"])
    assert decide(call).action == "allow"
    assert decide(call.evolve(named_earlier=["UANA"])).action == "ask"


@table(
    "callers, name, channel, action",
    {
        "no list": ("", "ci", "C1", "allow"),
        "no list, and a login": ("", "login/UANA", "C1", "deny"),
        "listed": ("{ci: {tools: 'p*', channels: C1}}", "ci", "C1", "allow"),
        "listed with nothing": ("{ci: }", "ci", "C1", "allow"),
        "not listed": ("{other: {}}", "ci", "C1", "deny"),
        "among the others": ("{'*': {}}", "ci", "C1", "allow"),
        "a login is not among the others": ("{'*': {}}", "login/UANA", "C1", "deny"),
        "another tool": ("{ci: {tools: deploy}}", "ci", "C1", "deny"),
        "another channel": ("{ci: {channels: C2}}", "ci", "C1", "deny"),
        "a DM": ("{ci: {channels: C2}}", "ci", "UANA", "deny"),
        "a DM that is listed": ("{ci: {channels: [C2, dm]}}", "ci", "UANA", "allow"),
        "a token with a job's name": (f"{{ci: {{{JOB}}}}}", "ci", "C1", "deny"),
        "a token called login": ("{login: {}}", "login", "C1", "deny"),
    },
)
def test_bounds(callers, name, channel, action):
    call = call_of("pay", caller=Caller(name=name), channel=channel)
    assert policy(ALLOW, callers).decide(call).action == action


def test_conditions_read_the_caller_and_its_job():
    rule = "{tool: pay, when: caller == 'ci' && job.ref == 'refs/heads/main', action: allow}"
    decide = policy(rule, f"{{ci: {{{JOB}}}}}").decide
    main, other = (Caller(name="ci/1", job={"ref": f"refs/heads/{b}"}) for b in ("main", "x"))
    actions = [decide(call_of("pay", caller=one)).action for one in (main, other, None)]
    assert actions == ["allow", "ask", "ask"]


def test_bounds_are_part_of_the_hash():
    assert len({policy(callers=one).hash for one in ("", "{ci: }", "{ci: {tools: a}}")}) == 3


@table(
    "callers, words",
    {
        "no names": ("{}", "needs names"),
        "no tools": ("{ci: {tools: []}}", "tools is empty"),
        "a list without brackets": ("{ci: {tools: 'a, b'}}", "as a list"),
        "a misspelt key": ("{ci: {tool: a}}", '"tools"'),
        "a pattern": ("{'ci-*': {}}", "no name of a token"),
        "a repository's name": (f"{{ci: {{{JOB.replace('1', 'a/b')}}}}}", "gh api repos/a/b"),
        "an account's name": (f"{{ci: {{{JOB.replace('2', 'ana')}}}}}", "gh api users/ana"),
        "a group as a person": (f"{{ci: {{{JOB.replace('UANA', 'S123')}}}}}", "one person's"),
        "no audience": ("{ci: {repositories: 1}}", '"audience" is missing'),
        "a plain issuer": (f"{{ci: {{{JOB}, issuer: 'http://example.com'}}}}", "https://HOST"),
        "a repository twice": (f"{{ci: {{{JOB}}}, cd: {{{JOB}}}}}", "ci has one of these"),
        "a trusted login": ("{login: {trust_requester: true}}", "only as its own person"),
        "a misspelt caller": ("{cj: {}}", 'caller is never "ci"'),
    },
)
def test_what_cannot_work_is_refused(callers, words):
    with pytest.raises(PolicyError, match=words):
        policy("{tool: pay, when: caller == 'ci', action: deny}", callers)


def test_a_name_does_not_lead_out_of_a_strict_rule():
    softer = "{tool: pay, when: requester == 'UANA', approvers: UBEN}"
    decide = policy(softer + ", {tool: pay, approvers: UFIN, strict: true}").decide
    for caller, approver in ((CI, "UFIN"), (CI.evolve(is_trusted=True), "UBEN")):
        terms = decide(call_of("pay", requester="UANA", caller=caller))
        assert terms.stages[0].approvers == (approver,)
