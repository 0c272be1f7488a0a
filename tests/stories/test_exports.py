"""An outsider checks a period of the trail, with a file and a public key."""

import json
import shlex
from datetime import timedelta

import pytest

from bot.audit import exports
from bot.audit.verifying import BrokenTrailError
from store.signing import SigningKey
from tests.stories.test_seals import KEY, reseal_as_format_2, trail  # noqa: F401
from tests.support.recipes import recipe

PUBLIC = SigningKey(KEY).public


async def exported(store, keys=(KEY,), since=None, until=None):
    lines = []
    await exports.export(store, keys, lines.append, since, until)
    return lines


def checked(lines, key=PUBLIC, checkpoint=""):
    return exports.verify(lambda: lines, [key], checkpoint)[0]


def changed(lines, number, old, new):
    assert old in lines[number]
    return [*lines[:number], lines[number].replace(old, new), *lines[number + 1 :]]


# The lines are three times a seal and its two events, and then the statement.
DAMAGE = {
    "was changed": lambda lines: changed(lines, 4, ":2400", ":240"),
    "request.denied, was changed": lambda lines: changed(lines, 4, ".voted", ".denied"),
    "was removed": lambda lines: lines[:4] + lines[5:],
    "was put in": lambda lines: lines[:5] + lines[4:],
    "seal .* was changed": lambda lines: changed(lines, 3, "P1Y", "P1D"),
    "seal before .* was removed": lambda lines: lines[:3] + lines[6:],
    "lines are missing": lambda lines: lines[3:],
    "not what was exported": lambda lines: lines[:6] + lines[9:],
    "It was cut off": lambda lines: lines[:-1],
    "statement was changed": lambda lines: changed(lines, 9, '"events\\":6', '"events\\":5'),
    "Line 5 is not": lambda lines: changed(lines, 4, '{"event"', '{"payload": "{}", "event"'),
    "Line 1 is not": lambda lines: ["[]", *lines],
}


async def test_every_change_to_the_file_is_found(trail):  # noqa: F811
    lines = await exported(trail.store)
    statement = checked([line.replace("\n", "\r\n") for line in lines])
    assert statement.events == 6
    checked(lines, checkpoint=statement.checkpoint)
    for fault, damage in DAMAGE.items():
        with pytest.raises(BrokenTrailError, match=fault):
            checked(damage(lines))
    with pytest.raises(BrokenTrailError, match="another key"):
        checked(lines, SigningKey("staging").public)
    with pytest.raises(BrokenTrailError, match="No seal of this period"):
        checked(lines, checkpoint="2:abc")


async def test_a_period_holds_no_other_events_even_of_the_same_seal(trail):  # noqa: F811
    times = []
    for _ in range(3):
        times.append(trail.store.clock())
        await trail.add(1)
    await trail.sealer.seal()
    lines = await exported(trail.store, since=times[1], until=times[2])
    assert [next(iter(json.loads(line))) for line in lines] == ["seal", "event", "statement"]
    assert checked(lines).events == 1
    assert checked(await exported(trail.store, since=times[2] + timedelta(days=1))).events == 0


async def test_the_newest_key_answers_for_older_keys_and_formats(trail):  # noqa: F811
    reseal_as_format_2(trail, [KEY] * 4)
    await trail.restarted().seal()
    await trail.add()
    await trail.restarted("new").seal()
    with pytest.raises(BrokenTrailError, match="NODGATE_OLD_KEYS"):
        await exported(trail.store, ["new"])
    lines = await exported(trail.store, ["new", PUBLIC])
    assert checked(lines, SigningKey("new").public).events == 8


@pytest.mark.slow
async def test_the_commands_of_the_manual(world):
    await world.start()
    await world.press("ben", await world.ask(), "Approve")
    key = (await world.cli("audit", "--public-key"))[1].strip()
    own = {"2027-01-01": "1d", " --until 2027-02-01": "", "ed25519:KEY": key}
    export, verify = recipe("docs/reference/audit.md", "--export", own).splitlines()[1:]
    assert (await world.cli(*shlex.split(export, comments=True)[1:]))[0] == 0
    outsider = {"REDIS_URL": "none", "SLACK_BOT_TOKEN": ""}
    code, out, _ = await world.cli(*shlex.split(verify, comments=True)[1:], **outsider)
    assert (code, f"as they were sealed: {len(await world.events())}." in out) == (0, True)
