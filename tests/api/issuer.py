"""An issuer of OIDC tokens on loopback, which also hands them to jobs as GitHub's runner does."""

import time

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa

AUDIENCE = "https://nodgate.example.com"
GITHUB = {
    "repository": "acme/shop",
    "repository_id": "74",
    "ref": "refs/heads/main",
    "sha": "4f2a9c0de",
    "actor": "ana-gh",
    "actor_id": "583231",
    "workflow_ref": "acme/shop/.github/workflows/deploy.yml@refs/heads/main",
    "event_name": "push",
}
GITLAB = {
    "project_path": "acme/shop",
    "project_id": "74",
    "ref": "main",
    "ref_path": "refs/heads/main",
    "sha": "4f2a9c0de",
    "user_login": "ana-gl",
    "user_id": "583231",
    "pipeline_source": "push",
}


def new_key():
    return rsa.generate_private_key(65537, 2048)


class Issuer:
    def __init__(self):
        self.keys, self.fetches, self.handed_out, self.is_down = {"first": new_key()}, 0, 0, False

    async def __aenter__(self):
        app = web.Application()
        app.router.add_get("/.well-known/openid-configuration", self._describe)
        app.router.add_get("/keys", self._keys)
        app.router.add_get("/token", self._hand_out)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.env = {
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.url}/token?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "of-the-job",
        }
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def token(self, claims=GITHUB, *, kid="first", key=None, algorithm="RS256", **changes):
        now = int(time.time())
        usual = {"iss": self.url, "aud": AUDIENCE, "iat": now, "exp": now + 300}
        said = {name: value for name, value in (usual | claims | changes).items() if value}
        return jwt.encode(said, self.keys[kid] if key is None else key, algorithm, {"kid": kid})

    async def _describe(self, _):
        self.fetches += 1
        return web.json_response({"jwks_uri": f"{self.url}/keys"}, status=500 * self.is_down or 200)

    async def _keys(self, _):
        to_jwk = jwt.algorithms.RSAAlgorithm.to_jwk
        keys = [to_jwk(key.public_key(), True) | {"kid": kid} for kid, key in self.keys.items()]
        return web.json_response({"keys": keys})

    async def _hand_out(self, request):
        assert request.headers["Authorization"] == "Bearer of-the-job"
        self.handed_out += 1
        return web.json_response({"value": self.token(aud=request.query["audience"])})
