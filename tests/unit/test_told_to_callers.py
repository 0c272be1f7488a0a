"""The line in which a terminal, or a coding agent, reads how its request was decided."""

import pytest

from nodgate.client.shapes import describe


@pytest.mark.parametrize(
    ("status", "how", "reason", "told"),
    [
        ("approved", "vote", "", "approved by Ben."),
        ("approved", "grant", "grant VKKV8D", "approved in advance by Ben (grant VKKV8D)."),
        ("denied", "unasked", "It has no preview.", "refused. It has no preview."),
        ("denied", "vote", "Not on a Friday.", "denied by Ben. Not on a Friday."),
    ],
)
def test_a_yes_in_advance_does_not_pass_for_one_to_this_call(status, how, reason, told):
    decision = {"how": how, "by": ["UBEN"], "operator": "", "reason": reason}
    request = {"status": status, "claimed": False, "decision": decision, "names": {"UBEN": "Ben"}}
    assert describe(request) == told
