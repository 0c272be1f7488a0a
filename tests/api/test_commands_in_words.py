"""What the history and `show` say of a command."""

from tests.support.trail import history

POLICY = """
admins: UADA
api_tools: Bash
defaults: {approvers: UBEN}
rules: [{name: hard to undo, run: rm}]
"""
BASH = {"tool": "Bash", "roles": {"command": "command"}, "requester": "UANA"}


async def test_a_command_reads_as_typed_and_bears_only_a_rule_that_it_meets(api, world):
    await api.start(POLICY)
    for command, is_named in (('rm "a b"', True), ('$TOOL "a b"', False), ("rm $X", True)):
        request = await api.ask(str(len(command)), arguments={"command": command}, **BASH)
        await world.press("ben", await api.card(request), "Deny")
        shown = (await world.command("ana", f"show {request['id']}")).shown
        assert ("named by hard to undo" in shown, "may apply" in shown) == (is_named, not is_named)
    rows = (await history(world, "ana")).shown
    assert ('Bash: rm "a b"' in rows, "\\" in rows) == (True, False)
