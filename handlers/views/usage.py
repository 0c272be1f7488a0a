"""What the slash command says of itself."""

from handlers.views.blocks import Block, Renderer, code, message, rich

HELP = """\
$command                         what waits for you, and what you asked for
$command show ID                 a request and its history
$command history [WORDS]         decided requests, by word, person or time
$command cancel ID               withdraw your request
$command lift ID                 let a session ask for a denied call again
$command away [DAYS] [@name]     let someone answer for you
$command back                    answer for yourself again
$command grants                  approvals given in advance
$command revoke ID               end one
$command login CODE              confirm `nodgate login` in your terminal
$command logins                  your terminals, to revoke one

For admins:
$command all                     everything that is not finished
$command stats [PERIOD]          figures, such as for last month or 7d
$command escalate ID [@name]     go up a rung now, or add a person
$command reassign ID @name       give it to someone else
$command override ID approve|deny REASON
$command mark ID done|failed     settle an unknown outcome
$command pause [REASON]          start no gated tool
$command pause TOOLS until TIME  or: TOOLS for 2h: REASON
$command resume [TOOLS]
$command logins all|@name        other people's terminals
$command policy                  which version of the policy is in force

In a thread, mention me with "reset" to make the agent forget it."""


def help_message(renderer: Renderer, version: str) -> Block:
    lead = "Here is what I can do."
    commands = code(HELP.replace("$command", renderer.command))
    return message(lead, [rich(renderer.line(lead), commands, renderer.line(f"nodgate {version}"))])
