"""The demo's incident: what is in the thread before anyone asks the bot for anything."""

from nodgate.sandbox import Message, Sandbox

CHANNEL = "ops"
SERVICE = "inventory"
INSTRUCTION = "roll back the service above"
QUESTION = "Did v42 change the database? Is it safe to go back?"
ANSWER = "No migration in v42, so it is safe."
ERROR = "stock cache returned a negative count"
_LOG = f"""\
INFO  release v42 started
ERROR {ERROR}
WARN  order 8812 failed with 500
"""


async def break_out(box: Sandbox) -> Message:
    """Post an alert, and two colleagues' talk under it. Returns the alert.

    Only the alert names the service and only the log has the error, so an agent must read both.
    """
    fields = {"Service": SERVICE, "Failed orders": "31% for 5 minutes"}
    alert = await box.alert(CHANNEL, "FIRING: error rate above 5%", fields=fields)
    await box.say("maya", "Customers cannot order. Did we ship anything today?", thread=alert)
    log = box.add_file("errors.log", _LOG)
    await box.say("ana", "Yes, just before it began.", thread=alert, files=[log])
    return alert
