"""Short ways to write Block Kit, and to see what Slack answers."""

from slack_sdk.errors import SlackApiError


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, **options):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **options}}


def button(label, **options):
    return {"type": "button", "text": plain(label), "action_id": label.lower(), **options}


def actions(*buttons):
    return {"type": "actions", "elements": list(buttons)}


def rich(*elements, kind="section"):
    spans = [{"type": "text", "text": e} if isinstance(e, str) else e for e in elements]
    return {"type": "rich_text", "elements": [{"type": f"rich_text_{kind}", "elements": spans}]}


def option(label):
    return {"text": plain(label), "value": label.lower()}


def field(label, kind="plain_text_input", optional=False, **options):
    element = {"type": kind, "action_id": "value", **options}
    block = {"type": "input", "block_id": label.lower(), "label": plain(label)}
    return {**block, "element": element, "optional": optional}


def modal(*blocks, title="Form"):
    view = {"type": "modal", "callback_id": "form", "title": plain(title)}
    return {**view, "submit": plain("Send"), "blocks": list(blocks)}


async def error_of(call):
    try:
        await call
    except SlackApiError as error:
        return error.response["error"]
    return None


async def post(box, slack, *blocks, channel="COPS", text="A card", **options):
    sent = await slack.chat_postMessage(
        channel=channel, text=text, blocks=list(blocks) or None, **options
    )
    return box.channel(sent["channel"]).by_ts[sent["ts"]]
