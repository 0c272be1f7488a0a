"""A delegate in a large group."""

from tests.stories.test_large_groups import CROWD, add_crowd


async def test_a_delegate_keeps_a_request_when_the_group_changes(world):
    crowd = add_crowd(world, 8)
    await world.start(CROWD)
    card = await world.ask()
    away = next(who for who in crowd if world.dm_cards(who))
    await world.command(away, "away for a week @fin")
    assert world.dm_cards("fin")
    newcomers = [f"{letter}{number}" for letter in "ax" for number in range(300)]
    for handle in newcomers:
        world.slack.add_person(handle)
    world.slack.groups["crowd"].members.extend(newcomers)
    await world.advance(minutes=3)
    assert "UFIN" in (await world.request(card)).routing.asked
