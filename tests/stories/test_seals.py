"""Someone who can write to Redis, but lacks the signing key, cannot change the trail unnoticed."""

import hmac
import json
import re
import time
from datetime import timedelta

import pytest

from bot.audit.sealing import Sealer
from bot.audit.verifying import BrokenTrailError, verify
from store import audit, seals
from store.change import Change
from store.records.events import ALLOWED, AuditEvent
from store.records.quiet_calls import quiet_id
from store.signing import SigningKey
from tests.formats import dumps
from tests.support.trail import followed

KEY = "the key"
YEAR = timedelta(days=365)


class Trail:
    """Six events under three seals, and a way to rewrite either stream."""

    def __init__(self, store, redis):
        self.store, self.redis = store, redis
        self.sealer = self.restarted()

    def restarted(self, key=KEY):
        return Sealer(self.store, key=key, retention=YEAR)

    async def add(self, count=2):
        event = AuditEvent(at=self.store.clock(), event="request.voted", details={"amount": 2400})
        await self.store.commit(Change(events=[event] * count))

    def rows(self, stream="audit"):
        return self.redis.xrange(self.store.prefix + stream)

    def rewrite(self, rows, stream="audit"):
        self.redis.delete(self.store.prefix + stream)
        for id, fields in rows:
            self.redis.xadd(self.store.prefix + stream, fields, id)

    def change(self, position):
        rows = self.rows()
        rows[position][1]["json"] = rows[position][1]["json"].replace('"at":"2', '"at":"1')
        self.rewrite(rows)
        return rows[position][0]

    async def fault(self, keys=(KEY,), **options):
        with pytest.raises(BrokenTrailError) as caught:
            await verify(self.store, keys, **options)
        return str(caught.value)


@pytest.fixture
async def trail(store, redis_server):
    with redis_server.client() as redis:
        made = Trail(store, redis)
        await made.sealer.seal()
        for _ in range(3):
            await made.add()
            await made.sealer.seal()
        assert (await verify(store, [KEY])).intact == 6
        yield made


async def test_the_first_changed_event_is_named(trail):
    trail.change(5)
    id = trail.change(2)
    assert re.fullmatch(rf"Event {id} \(.*\), request.voted, was changed.", await trail.fault())


@pytest.mark.parametrize("position", [0, 3, 5])
async def test_a_removed_event_is_named(trail, position):
    rows = trail.rows()
    id, _ = rows.pop(position)
    trail.rewrite(rows)
    assert re.fullmatch(rf"Event {id} .* was removed.", await trail.fault())


async def test_a_payload_lies_apart_and_cannot_be_changed_or_removed_unnoticed(trail):
    id, fields = trail.rows()[2]
    key = f"{trail.store.prefix}payload:{json.loads(fields['json'])['payload']}"
    payload = trail.redis.get(key)
    assert ('"amount":2400' in payload, "amount" in fields["json"]) == (True, False)
    assert len(trail.redis.keys(f"{trail.store.prefix}payload:*")) == 6  # Each has its own salt.
    trail.redis.set(key, payload.replace(":2400", ":240"))
    assert re.fullmatch(rf"Event {id} .* was changed.", await trail.fault())
    trail.redis.delete(key)
    assert re.fullmatch(rf"Event {id} .* has lost its payload.", await trail.fault())


async def test_only_quiet_events_may_go_after_their_shorter_retention(trail):
    trail.sealer = Sealer(trail.store, key=KEY, retention=YEAR, quiet_retention=YEAR / 12)
    quiet = AuditEvent(at=trail.store.clock(), event=ALLOWED, request=quiet_id("k"), by="UANA")
    await trail.store.commit(Change(events=[quiet]))
    await trail.sealer.seal()
    rows = trail.rows()
    trail.rewrite(rows[:-1])
    assert "was removed" in await trail.fault()
    trail.rewrite(rows)
    await trail.store.advance(YEAR / 6)
    await trail.sealer.trim()
    assert (await verify(trail.store, [KEY])).intact == len(trail.rows()) == 6
    assert len(trail.redis.keys(f"{trail.store.prefix}payload:*")) == 6
    trail.rewrite(rows[1:-1])
    assert "was removed" in await trail.fault()


async def test_an_event_that_was_put_in_is_named(trail):
    rows = trail.rows()
    trail.rewrite([("1-1", rows[0][1]), *rows])
    assert re.fullmatch(r"Event 1-1 .* was put in.", await trail.fault())


async def test_a_seal_cannot_be_made_to_fit(trail):
    before = seals.digest(trail.rows()[2])
    id = trail.change(2)
    rows = trail.rows(seals.SEALS)
    rows[2][1]["json"] = rows[2][1]["json"].replace(before, seals.digest(trail.rows()[2]))
    trail.rewrite(rows, seals.SEALS)
    assert re.match(rf"Event {id} .* its seal was changed", await trail.fault())


async def test_events_cannot_go_with_their_seals(trail):
    events, sealed = trail.rows(), trail.rows(seals.SEALS)
    trail.rewrite(events[:2] + events[4:])
    trail.rewrite(sealed[:2] + sealed[3:], seals.SEALS)
    assert "its seal was removed" in await trail.fault()
    trail.rewrite(events[4:])
    trail.rewrite(sealed[3:], seals.SEALS)
    assert "The start of the trail was cut off" in await trail.fault()


async def test_a_cut_off_end_is_found_by_a_checkpoint_or_a_running_bot(trail):
    logged = (await seals.newest(trail.store)).checkpoint
    await verify(trail.store, [KEY], checkpoint=logged)
    trail.rewrite(trail.rows()[:4])
    trail.rewrite(trail.rows(seals.SEALS)[:3], seals.SEALS)
    assert "No seal matches" in await trail.fault(checkpoint=logged)
    await trail.sealer.seal()
    assert f"found the seal {logged} gone" in await trail.fault()


async def test_a_running_bot_is_not_led_back_by_a_copy_of_an_old_seal(trail):
    await trail.store.advance(YEAR * 2)
    sealed = trail.rows(seals.SEALS)
    trail.change(5)
    trail.redis.xadd(trail.store.prefix + seals.SEALS, sealed[2][1])
    await trail.sealer.seal()
    trail.rewrite(sealed[:3] + trail.rows(seals.SEALS)[-1:], seals.SEALS)
    assert "gone, and sealed what was left" in await trail.fault()


async def test_deleting_the_seals_does_not_move_the_start_of_sealing(trail):
    trail.rewrite([], seals.SEALS)
    trail.change(0)
    assert "the seals were deleted" in await trail.fault()
    await trail.restarted().seal()
    assert "found the seal 1 gone" in await trail.fault()
    trail.rewrite([], seals.SEALS)
    trail.redis.delete(f"{trail.store.prefix}audit:sealing")
    await trail.restarted().seal()
    assert "sealing began anew" in await trail.fault()


async def test_an_old_event_without_a_seal_is_a_fault_and_a_late_seal_is_told(store, redis_server):
    with redis_server.client() as redis:
        trail = Trail(store, redis)
        await trail.sealer.seal()
        await trail.add(1)
        assert (await verify(store, [KEY])).unsealed == 1
        trail.rewrite([(f"{int(time.time() - 300)}000-0", trail.rows()[0][1])])
    assert "is not sealed" in await trail.fault()
    await trail.sealer.seal()
    assert (await verify(store, [KEY])).sealed_late == 1


async def test_a_forged_seal_cannot_have_the_bot_excuse_deletions(trail):
    forged = (await seals.newest(trail.store)).seal
    forged = forged.evolve(trimmed_before=trail.store.clock() + YEAR, after=forged.last, events={})
    turn = await seals.current_turn(trail.store)
    await seals.append(trail.store, forged, key=SigningKey("a forger's"), turn=turn)
    await trail.add()
    await trail.sealer.seal()
    trail.rewrite(trail.rows()[-2:])
    trail.rewrite(trail.rows(seals.SEALS)[-1:], seals.SEALS)
    assert "cut off" in await trail.fault()


async def test_retention_is_no_fault_unless_the_clock_was_moved_for_it(trail):
    await trail.store.advance(YEAR + timedelta(days=1))
    await trail.sealer.trim()
    await trail.add()
    await trail.sealer.seal()
    assert len(trail.rows(seals.SEALS)) == 2
    assert (await verify(trail.store, [KEY])).intact == 2
    await trail.store.advance(-YEAR)
    assert "removed too early" in await trail.fault()


async def test_a_clock_that_was_put_forward_excuses_no_removal(trail):
    rows = trail.rows()
    trail.rewrite(rows[:2] + rows[3:])
    await trail.store.advance(YEAR * 2)
    assert "was removed" in await trail.fault()


async def test_after_a_change_of_key_the_trail_names_the_old_one_and_needs_no_secret(trail):
    await trail.add()
    await trail.restarted("new").seal()
    old, new = SigningKey(KEY).public, SigningKey("new").public
    assert f"signed with the key {old}, which you have not given" in await trail.fault([new])
    assert (await verify(trail.store, [new, old])).intact == 8
    await verify(trail.store, ["new"], since=trail.store.clock() + timedelta(minutes=2))


async def test_a_trail_that_a_forger_has_sealed_anew_does_not_pass_for_a_change_of_key(trail):
    trail.redis.delete(*trail.redis.keys(f"{trail.store.prefix}audit*"))
    forger = trail.restarted("a forger's")
    await forger.seal()
    await trail.add()
    await forger.seal()
    await trail.restarted().seal()
    assert "Otherwise it is a forger's" in await trail.fault()


def reseal_as_format_2(trail, secrets):
    """Sign the seals again as that format did, each with the next of the secrets."""
    rows, previous = trail.rows(seals.SEALS), ""
    for (id, fields), secret in zip(rows, secrets, strict=True):
        seal = json.loads(fields["json"]) | {"previous": previous}
        del seal["key"]
        fields["json"] = json.dumps(seal)
        signed = f"nodgate audit seal\n{trail.store.prefix}\n{fields['json']}"
        fields["signature"] = hmac.new(secret.encode(), signed.encode(), "sha256").hexdigest()
        previous = seals.SignedSeal.of((id, fields)).hash
    trail.rewrite(rows, seals.SEALS)


async def test_the_bot_vouches_for_seals_of_format_2_so_that_their_secret_may_go(trail):
    reseal_as_format_2(trail, [KEY] * 4)
    public = [SigningKey(KEY).public]
    assert (await verify(trail.store, [KEY])).intact == 6
    assert "of format 2" in await trail.fault(public)
    await trail.restarted().seal()
    assert (await verify(trail.store, public)).intact == 6


@pytest.mark.parametrize("secret", ["a forger's", SigningKey(KEY).public, ""])
async def test_it_does_not_vouch_if_any_of_them_is_forged(trail, secret):
    reseal_as_format_2(trail, [KEY, secret, KEY, KEY])
    await trail.restarted().seal()
    assert "of format 2" in await trail.fault([KEY, SigningKey(KEY).public])


async def test_events_of_the_first_release_are_from_before_sealing(world, redis_server):
    with redis_server.client() as redis:
        await dumps.restore(world, redis, dumps.FOLDER / "format-1.json")
        trail, count = Trail(world.store, redis), len(await world.events())
        assert (await verify(world.store, [KEY])).before_sealing == count
        await trail.sealer.seal()
        assert (await verify(world.store, [KEY])).before_sealing == count
        trail.rewrite(trail.rows()[:3] + trail.rows()[4:])
    assert "was removed" in await trail.fault()


@pytest.mark.slow
async def test_two_replicas_make_one_chain_that_the_command_verifies(world, redis_server):
    await world.start()
    await world.start()
    await world.press("ben", await world.ask("pay", to="acme", amount=2400), "Approve")
    await world.restart()
    await world.press("ben", await world.ask(), "Deny")
    await followed(world)
    await world.kill()
    lines = [json.loads(line) for line in world.logs.splitlines() if "audit.checkpoint" in line]
    assert lines[-1]["last_event"] == (await audit.newest(world.store, audit.TRAIL))[0]

    code, out, _ = await world.cli("audit", "--verify", "--checkpoint", lines[-1]["checkpoint"])
    assert code == 0
    assert f"as they were sealed: {len(await world.events())}." in out
    with redis_server.client() as redis:
        trail = Trail(world.store, redis)
        id = trail.change(1)
    code, _, err = await world.cli("audit", "--verify")
    assert code == 1
    assert id in err
