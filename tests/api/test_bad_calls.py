"""Bad calls and bad settings get an error that names the field."""

import json

import pytest
from openapi_spec_validator import validate

from nodgate.settings import load_settings
from store.errors import NodgateError
from tests.api.kit import ENV, OPENAPI, SECRET, TOKENS


def with_arguments(text):
    return f'{{"key": "k", "tool": "deploy", "channel": "COPS", "arguments": {text}}}'.encode()


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


async def test_the_description_is_valid_and_current(api, world):
    await api.start()
    validate(OPENAPI)
    served = json.loads((await world.get("/v1/openapi.json"))[1])
    assert served == OPENAPI, "Run: python -m handlers.api.openapi > docs/openapi.json"


async def test_every_operation_needs_a_token(api):
    await api.start()
    for path, methods in OPENAPI["paths"].items():
        for method in (one for one in methods if methods[one].get("security") != []):
            for token in (None, "wrong", TOKENS["ci"][:-1], f"ci:{TOKENS['ci']}", "é"):
                answer = await api.call(method.upper(), path.format(id="A", key="k"), caller=token)
                assert answer.error == (401, "unauthorized", None)
    assert (await api.call("GET", "/v1/nothing")).code == 404
    assert (await api.call("PUT", "/v1/requests")).code == 405


async def test_without_tokens_the_api_is_off(api, world):
    await world.start()
    answer = await api.call("GET", "/v1/requests/A")
    assert answer.code == 404
    assert "NODGATE_API_TOKENS" in answer["error"]["message"]


async def test_a_bad_body_opens_nothing(api, world):
    await api.start()
    bodies = [
        (b"", 422, "key"),
        (b"{", 400, None),
        (b"[]", 400, None),
        (b"\xff{}", 400, None),
        (b'{"key": "a", "key": "b"}', 400, "key"),
        (b'{"\\ud800": 1}', 422, "\ufffd"),
        (with_arguments('{"a": [{"env": "staging", "env": "prod"}]}'), 400, "env"),
        (with_arguments('{"a": NaN}'), 422, "arguments"),
        (with_arguments('{"a": [1e999]}'), 422, "arguments"),
        (with_arguments('{"a": "\\ud800"}'), 422, "arguments"),
        (with_arguments('{"\\udc00": 1}'), 422, "arguments"),
        (with_arguments('{"a": ' + "9" * 5000 + "}"), 400, None),
        (with_arguments("[]"), 422, "arguments"),
        (with_arguments(nested(33)), 422, "arguments"),
        (with_arguments(nested(100_000)), 400, None),
        (with_arguments(json.dumps({"a": "x" * 256_000})), 422, "arguments"),
    ]
    for body, code, field in bodies:
        answer = await api.call("POST", "/v1/requests", body)
        assert (answer.code, answer.error[2]) == (code, field), body[:100]
    huge = with_arguments(json.dumps({"a": "x" * 2**23})).decode()
    assert (await api.call("POST", "/v1/requests", huge)).code == 413
    fields = [
        ("key", "", "Use letters"),
        ("key", "k\n", "Use letters"),
        ("key", 7, "string"),
        ("channel", "#ops", "channel's ID"),
        ("requester", "@oncall", "user ID or an e-mail"),
        ("requester", "\ud800@example.com", "unicode"),
        ("tool", "deplyo", 'Did you mean "deploy"?'),
        ("tool", "search", "api_tools"),
        ("argument", {}, 'Did you mean "arguments"?'),
        ("callback_url", "http://127.0.0.1/", "no such field"),
    ]
    for field, value, advice in fields:
        answer = await api.ask(**{field: value})
        assert answer.error == (422, "invalid", field)
        assert advice in answer["error"]["message"]
    for text in ("", "\ud800", "x" * 40_001):
        assert (await api.send(text)).error == (422, "invalid", "text")
    assert await world.events() == []


async def test_arguments_at_the_limits_are_taken(api, world):
    await api.start()
    for key, text in enumerate((nested(32), json.dumps({"a": "\0é😀 " * 15_000}))):
        assert (await api.ask(str(key), arguments=json.loads(text)))["arguments"] == json.loads(
            text
        )
        assert (await api.ask(str(key), arguments=json.loads(text))).code == 200
    await world.settle()
    assert len(api.cards()) == 2


async def test_a_bad_query_names_its_field(api):
    await api.start()
    for query in ("wait=nan", "wait=-1", "wait=301", "wait=soon", "wiat=1"):
        answer = await api.call("GET", f"/v1/requests/A?{query}")
        assert answer.error == (422, "invalid", query[:4])
    for query in ("limit=0", "after=x", "status=open"):
        assert (await api.call("GET", f"/v1/requests?{query}")).error[2] == query.split("=")[0]


URL = {"NODGATE_CALLBACK_URLS": "ci:http://127.0.0.1/private-path"}


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"NODGATE_API_TOKENS": "private-0123456789abcdef"}, "TOKENS is not usable: item 1 must"),
        ({"NODGATE_API_TOKENS": "ci:private"}, "needs 16 or more"),
        ({"NODGATE_API_TOKENS": "a:private-01234567,b:private-01234567"}, "shares its token"),
        ({"NODGATE_CALLBACK_URLS": "http://127.0.0.1/private"}, "URLS is not usable: item 1"),
        ({"NODGATE_CALLBACK_URLS": "cd:http://127.0.0.1/private"}, "no token named cd"),
        ({"NODGATE_CALLBACK_URLS": "ci:file:///private"}, "must look like https"),
        (URL, "ci has a callback URL but no secret"),
        (URL | {"NODGATE_CALLBACK_SECRETS": f"other:{SECRET}"}, "no secret"),
        (URL | {"NODGATE_CALLBACK_SECRETS": "ci:whsec_private"}, "24 bytes"),
    ],
)
def test_a_bad_setting_is_named_but_not_quoted(env, message, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, value in (ENV | env).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(NodgateError, match=message) as raised:
        load_settings()
    assert "private" not in str(raised.value)
