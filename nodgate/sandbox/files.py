"""The Web API's methods for files, and who may download one."""

from nodgate.sandbox import chat, payloads
from nodgate.sandbox.blocks import checked_blocks
from nodgate.sandbox.errors import RefusedError, ViolationError
from nodgate.sandbox.events import EventSource
from nodgate.sandbox.layout import Json
from nodgate.sandbox.model import File

LOGIN_PAGE = "<!DOCTYPE html><html><head><title>Slack</title></head><body>Sign in</body></html>"


def visible(box: EventSource, id: str) -> File:
    """A file that the app uploaded, or that was shared where the app is."""
    file = box.files.get(id)
    if file is None or file.awaited_bytes is not None:
        raise RefusedError("file_not_found")
    if file.owner is not box.bot and not any(
        box.channels_by_id[channel].with_bot for channel in file.channels
    ):
        raise RefusedError("file_not_found")
    return file


def info(box: EventSource, args: Json) -> Json:
    return {"file": payloads.file(visible(box, args["file"])), "comments": []}


def upload_url(box: EventSource, args: Json) -> Json:
    length = str(args["length"])
    if not length.isdecimal() or not int(length):
        raise ViolationError("invalid_arguments", "length must be a whole number above 0")
    file = box.add_file(args["filename"], b"")
    file.owner, file.site, file.awaited_bytes = box.bot, box.url, int(length)
    return {"file_id": file.id, "upload_url": f"{box.url}upload/v1/{file.id}"}


def receive(box: EventSource, id: str, content: bytes) -> Json:
    file = box.files.get(id)
    if file is None or file.awaited_bytes is None:
        raise ViolationError("file_not_found", "no upload waits at this URL")
    if len(content) != file.awaited_bytes:
        reason = f"{len(content)} bytes came, but the length was given as {file.awaited_bytes}"
        raise ViolationError("invalid_arguments", reason)
    file.content = content
    return {}


def complete_upload(box: EventSource, args: Json) -> Json:
    """Finish uploads, which works once, and share them in one message if a channel is given."""
    named = args["files"]
    if not (isinstance(named, list) and all(isinstance(e, dict) and "id" in e for e in named)):
        raise ViolationError("invalid_arguments", "files must be a list of objects with an id")
    files = []
    for entry in named:
        file = box.files.get(entry["id"])
        if file is None or file.awaited_bytes is None or not file.content:
            raise RefusedError("file_not_found")
        files.append(file)
    message = None
    if "channel_id" in args:
        if args["channel_id"] in box.users_by_id:
            raise ViolationError("channel_not_found", "this takes the DM's ID, not the person's")
        channel = chat.destination(box, args["channel_id"])
        comment = args.get("initial_comment", "")
        message = box.draft(channel, box.bot, comment, chat.thread(channel, args.get("thread_ts")))
        message.blocks = [] if comment else checked_blocks(args.get("blocks", []))
        message.files = files
    for file, entry in zip(files, named, strict=True):
        file.awaited_bytes, file.title = None, entry.get("title") or file.name
    if message:
        chat.publish(box, message)
    return {"files": [payloads.file(file) for file in files]}
