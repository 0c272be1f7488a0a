"""An attachment whose encoding was guessed says so."""

import pytest


async def share(world, data):
    await world.start()
    file = world.slack.add_file("towns.csv", data, "text/csv")
    said = await world.say("ana", "@nodgate which towns?", files=[file])
    return "\n".join(message.text for message in world.model.seen[-1]), world.shown(said)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
async def test_a_known_encoding_is_read_without_remark(world, encoding):
    read, shown = await share(world, "Łódź,€5".encode(encoding))
    assert "> Łódź,€5" in read
    assert "guessed" not in read + str(shown)


@pytest.mark.parametrize("data", ["Łódź,5".encode("cp1250"), "東京の支店,5".encode("shift_jis")])
async def test_the_model_and_the_person_hear_of_a_guess(world, data):
    for text in await share(world, data):
        assert '"towns.csv" is not UTF-8, so its encoding was guessed' in str(text)
