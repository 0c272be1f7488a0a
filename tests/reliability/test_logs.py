"""No token or redacted value reaches a log, at debug level either, whoever writes it."""

import io
import logging

import pytest
import structlog
from pydantic import BaseModel, ValidationError

from nodgate import logs
from tests.chaos.replica import Replica
from tests.support.redis_server import RedisServer
from tests.support.world import POLICY, call

IBAN, DETAIL = "DE89370400440532013000", 'it\'s a "secret"\tsäuce'
REDACTING = POLICY + "  redact: [iban, detail]\n"


@pytest.mark.slow
@pytest.mark.parametrize("http", [False, True])
async def test_a_whole_process_at_debug_level_logs_no_secret(http, keep, world_at, tmp_path):
    redis = keep(RedisServer(tmp_path / "redis", password="open-sesame"))
    world = await world_at(redis.url.replace("//", "//:open-sesame@"))
    world.faults.remove("listener.malformed")
    box, loud = world.slack, {"OPENAI_LOG": "debug", "ENABLE_SENSITIVE_DATA": "true"}
    env = {"NODGATE_LOG_LEVEL": "debug", "ENABLE_INSTRUMENTATION": "true", **loud}
    replica = await Replica(world, policy=REDACTING, http=http, **env).ready()
    box.fail("chat.postMessage", status=500)
    box.fail("chat.update", lose_reply=True)
    card = await world.ask("pay", to="acme", amount=5, iban=IBAN)
    await box.press("ben", card, "Approve", value=IBAN)
    await world.press("ben", card, "Approve")
    await world.press("ben", await world.ask("explode", detail=DETAIL), "Approve")
    await world.say("ana", call("pay", to="acme", amount="much", iban=[IBAN]))
    await world.say("ana", call("pay", to="acme", iban=IBAN)[:-1])
    await world.say("ana", call("unheard_of", iban=IBAN))
    box.revoke_token()
    await world.say("ana", f"my token is {box.bot_token}")

    log = replica.log.read_text()
    assert len(world.effects) == 2
    assert '"debug"' in log
    assert "agent_framework" in log
    for secret in (box.bot_token, box.app_token, box.signing_secret, "sesame", IBAN[:12], "uce"):
        assert secret not in log


def test_secrets_are_masked_wherever_they_sit_in_a_line():
    class Payment(BaseModel):
        amount: int

    stream = io.StringIO()
    logs.configure("debug", secrets=["signing-secret-1"], stream=stream)
    structlog.get_logger().info(
        "nested", a={"b": ["signing-secret-1"]}, c=KeyError("signing-secret-1")
    )
    for name in ("slack_sdk.web", "openai._base_client", "any_library"):
        logging.getLogger(name).setLevel(logging.DEBUG)
        logging.getLogger(name).debug("sent %s", IBAN)
        logging.getLogger(name).setLevel(logging.NOTSET)
    with structlog.contextvars.bound_contextvars(secrets=(DETAIL,)):
        logging.getLogger("agent_framework").warning("raised %r", RuntimeError(DETAIL))
    try:
        Payment(iban=IBAN)
    except ValidationError:
        logging.getLogger("their_agent").exception("invalid")
    written = stream.getvalue()
    assert len(written.splitlines()) == 3
    assert not [part for part in ("signing-secret", "uce", IBAN[-8:]) if part in written]
