"""What the slash command says of itself."""

from handlers.views import history_page
from handlers.views.blocks import Block, Renderer, actions, bold, button, fit, message, rich, text
from handlers.views.command_forms import OPEN

_FOR_ALL = """\
$command                         what waits for you, and what you asked for
$command show ID                 a request and its history
$command history [WORDS]         decided requests, by word, person or time
$command cancel ID               withdraw your request
$command lift ID                 let a session ask for a denied call again
$command away [DAYS] [@name]     let someone answer for you
$command back                    answer for yourself again
$command grants                  approvals given in advance
$command revoke ID               end an approval given in advance
$command login CODE              confirm “nodgate login” in your terminal
$command logins                  your terminals, to revoke one"""
_FOR_ADMINS = """\
$command all                     everything that is not finished
$command stats [PERIOD]          figures, such as for last month or 7d
$command escalate ID [@name]     go up a rung now, or add a person
$command reassign ID @name       give it to someone else
$command override ID approve|deny REASON  decide it yourself
$command mark ID done|failed     settle an unknown outcome
$command pause [REASON]          start no gated tool
$command pause TOOLS until TIME  only those; also “for 2h: REASON”
$command resume [TOOLS]          let them start again
$command logins all|@name        other people's terminals
$command policy                  which version of the policy is in force"""
_FORMS = "Leave out an ID, or describe the request, and a form lets you pick it."
_RESET = "In a thread, mention me with “reset” to make the agent forget it."


def help_message(renderer: Renderer, version: str) -> Block:
    lead = "Here is what I can do."
    blocks = [
        rich(renderer.line(bold(lead)), renderer.line(_FORMS), *_entries(_FOR_ALL, renderer)),
        {"type": "divider"},
        rich(renderer.line(bold("For admins")), *_entries(_FOR_ADMINS, renderer)),
        {"type": "divider"},
        rich(renderer.line(_RESET), renderer.line(f"nodgate {version}")),
    ]
    return message(lead, blocks + _ways_on())


def unknown(renderer: Renderer, typed: str, guess: str) -> Block:
    """Answer words that are no command. `guess` is the one that they are like, if any."""
    said = f"I do not know the command “{fit(typed.split()[0], 30)}”."
    said += f" Did you mean {guess}?" * bool(guess) + f" For all of them: {renderer.command} help"
    return message(said, [rich(renderer.line(said)), *_ways_on("" if guess else typed)])


def _ways_on(search: str = "") -> list[Block]:
    forms = [button("Away…", f"{OPEN}away", ":"), button("Cancel a request…", f"{OPEN}cancel", ":")]
    own = button("My list", "list", ":")
    return actions("help::", [own, *forms]) + history_page.entrance(search)


def _entries(table: str, renderer: Renderer) -> list[Block]:
    """Each command has a line, and its meaning the next, since a phone wraps columns."""
    rows = (row.replace("$command", renderer.command).partition("  ") for row in table.splitlines())
    return [renderer.line(text(how, code=True), f"\n{what.strip()}") for how, _, what in rows]
