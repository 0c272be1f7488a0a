"""A small client of nodgate's API, to copy. It needs NODGATE_URL, NODGATE_TOKEN and CHANNEL."""

import asyncio
import os
import uuid

import httpx


async def ask(key, tool, arguments):
    body = {"key": key, "tool": tool, "arguments": arguments, "channel": os.environ["CHANNEL"]}
    return (await _call("POST", "/requests", body)).raise_for_status().json()


async def decision(request):
    while request["status"] in ("pending", "paused"):
        answer = await _call("GET", f"/requests/{request['id']}?wait=25")
        request = answer.raise_for_status().json()
    return request


async def once(request, action):
    """Run the action if the request is approved and nobody has claimed it. Returns its result."""
    path, claimant = f"/requests/{request['id']}/outcome", uuid.uuid4().hex

    async def report(status, outcome=""):
        return await _call(
            "POST", path, {"status": status, "claimant": claimant, "outcome": outcome}
        )

    claim = await report("running")
    if claim.status_code == 409:
        return None
    claim.raise_for_status()
    try:
        result = action()
    except Exception as error:
        await report("failed", type(error).__name__)
        raise
    await report("done", result)
    return result


async def _call(method, path, body=None):
    """Every call is safe to send again, so sit out a restart of the bot, or an admin's pause."""
    url = f"{os.environ['NODGATE_URL']}/v1{path}"
    headers = {"Authorization": f"Bearer {os.environ['NODGATE_TOKEN']}"}
    async with httpx.AsyncClient(headers=headers, timeout=30) as http:
        while True:
            try:
                answer = await http.request(method, url, json=body)
                paused = answer.status_code == 409 and answer.json()["error"]["code"] == "paused"
                if answer.status_code < 502 and not paused:
                    return answer
            except httpx.TransportError as error:
                print(f"No answer from nodgate ({error!r}); trying again.", flush=True)
            await asyncio.sleep(2)
