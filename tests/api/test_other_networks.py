"""The gate reaches its server, and a job its token, by the same rules as the client its bot."""

import pytest

from nodgate.client import credentials, proxies
from nodgate.commands.mcp.upstream import Upstream, transport_to
from tests.api.network_kit import clear_environment, gateway, page
from tests.api.test_network import authority  # noqa: F401


@pytest.fixture(autouse=True)
def network(monkeypatch):
    clear_environment(monkeypatch)


async def ping_through_the_gate(url):
    upstream = Upstream(transport_to([url], ["X-Key: sesame"]), print)
    try:
        return await upstream.request({"jsonrpc": "2.0", "method": "ping"})
    finally:
        await upstream.close()


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
async def test_the_key_for_a_local_mcp_server_never_goes_to_the_proxy(monkeypatch, path):
    with gateway(page(500)) as server, gateway(page(500)) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        await ping_through_the_gate(server.url + path)
        assert ([headers["X-Key"] for _, headers in server.seen], proxy.seen) == (["sesame"], [])
        monkeypatch.setattr(proxies, "is_this_machine", lambda _: False)
        await ping_through_the_gate(server.url + path)
        assert (len(server.seen), len(proxy.seen)) == (1, 1)


async def test_a_private_authority_counts_for_an_mcp_server(monkeypatch, authority):  # noqa: F811
    pong = page(200, {"jsonrpc": "2.0", "id": 1, "result": {}}, Content_Type="application/json")
    with gateway(pong, tls=authority[1]) as server:
        assert "certificate verify failed" in str(await ping_through_the_gate(server.url))
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(authority[0] / "ca.pem"))
        assert await ping_through_the_gate(server.url) == {"result": {}}


def test_a_private_authority_counts_for_a_jobs_token(monkeypatch, authority):  # noqa: F811
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(authority[0] / "ca.pem"))
    with gateway(page(200, {"value": "jwt"}), tls=authority[1]) as github:
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", f"{github.url}/token?api-version=2.0")
        assert credentials.token_for("https://bot.acme.test", "")() == "jwt"
