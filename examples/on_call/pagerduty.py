"""Ask whoever is on call in PagerDuty. Copy this file beside your policy, and write there:

    approvers: {call: "pagerduty.py:on_call"}
    escalate: {after: 15m, to: {call: "pagerduty.py:backup"}}

Set PAGERDUTY_TOKEN to a read-only REST API key, and PAGERDUTY_ESCALATION_POLICY to the ID at the
end of the escalation policy's address, such as PT20YPA. For an account in the EU, also set
PAGERDUTY_URL=https://api.eu.pagerduty.com. People need the same e-mail address there as in Slack.
"""

import os
from typing import Any

import aiohttp


async def on_call(request: dict[str, Any]) -> list[str]:
    return await _at_level(1)


async def backup(request: dict[str, Any]) -> list[str]:
    return await _at_level(2)


async def _at_level(level: int) -> list[str]:
    """The addresses of those who are on call now at one level. Raises if PagerDuty fails."""
    url = os.environ.get("PAGERDUTY_URL", "https://api.pagerduty.com").rstrip("/") + "/oncalls"
    headers = {
        "Authorization": f"Token token={os.environ['PAGERDUTY_TOKEN']}",
        "Accept": "application/vnd.pagerduty+json;version=2",
    }
    # Without `since` and `until` it lists the present. Without `include`, users have no address.
    query = {
        "escalation_policy_ids[]": os.environ["PAGERDUTY_ESCALATION_POLICY"],
        "include[]": "users",
        "limit": "100",
    }
    shifts: list[dict[str, Any]] = []
    async with aiohttp.ClientSession(headers=headers, raise_for_status=True) as http:
        while True:
            async with http.get(url, params=query | {"offset": str(len(shifts))}) as response:
                page = await response.json()
            shifts += page["oncalls"]
            if not (page.get("more") and page["oncalls"]):
                break
    return sorted({one["user"]["email"] for one in shifts if one["escalation_level"] == level})
