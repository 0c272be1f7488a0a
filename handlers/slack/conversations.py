"""Reading threads and downloading files from Slack."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

import aiohttp
from yarl import URL

from bot.rules.roster import LookupFailedError
from bot.runner import File
from bot.thread_reader import Message, UnreadableError
from handlers.slack.client import (
    CallRefusedError,
    Payload,
    SlackClient,
    SlackError,
)
from handlers.slack.message_text import read_message, shared_file
from handlers.slack.pacing import sending_as
from handlers.slack.schedule import Priority
from store.records.activity import order
from store.records.base import Place
from store.records.messages import SharedFile
from store.upgrades import upgrade_label

FILE_HOSTS = ("files.slack.com", "files.slack-gov.com")
_PAGE = 500
_MOST_REDIRECTS = 5
_NO_SCOPE = "this Slack app lacks the files:read scope, which an admin can add"


class SlackThreads:
    """The `ThreadReader` for Slack."""

    def __init__(self, slack: SlackClient) -> None:
        self._slack = slack

    async def read(self, place: Place, *, after: str, before: str) -> list[Message]:
        window = {"oldest": after or None, "latest": before or None, "limit": _PAGE}
        with _as_unreadable():
            found = {
                payload["ts"]: self._message(payload)
                async for payload in self._slack.messages(place, **window)
                if payload.get("subtype") != "tombstone"
            }
        return sorted(found.values(), key=lambda message: order(message.ts))

    def in_background(self) -> AbstractContextManager[None]:
        return sending_as(Priority.CATCH_UP)

    async def describe(self, file: SharedFile) -> SharedFile:
        if self._slack.identity.lacks("files:read"):
            raise UnreadableError(_NO_SCOPE)
        if file.name:
            return file
        with _as_unreadable():
            return shared_file((await self._slack.call("files.info", file=file.id))["file"])

    async def download(self, file: SharedFile, *, most: int) -> File:
        try:
            return File(file.name, file.media_type, await self._fetch(file, most))
        except (aiohttp.ClientError, TimeoutError) as error:
            raise LookupFailedError(f"A download failed: {type(error).__name__}") from error
        except ValueError as error:
            raise UnreadableError("Slack gave no usable address for it") from error

    async def _fetch(self, file: SharedFile, most: int) -> bytes:
        """Follow redirects by hand, because each host must be checked before it gets the token."""
        client, url = self._slack.client, URL(file.url)
        assert client.session
        headers = {"Authorization": f"Bearer {client.token}"}
        for _ in range(_MOST_REDIRECTS):
            if not may_have_token(url, URL(client.base_url)):
                raise UnreadableError("Slack did not serve it from its own file host")
            async with client.session.get(
                url, headers=headers, allow_redirects=False, proxy=client.proxy
            ) as response:
                if "Location" not in response.headers:
                    return await _content(response, file, most)
                url = url.join(URL(response.headers["Location"]))
        raise UnreadableError("its download was redirected too often")

    def _message(self, payload: Payload) -> Message:
        message = read_message(payload, self._slack.identity)
        label = upgrade_label((payload.get("metadata") or {}).get("event_payload") or {})
        copy_of = (label["table"], label["id"]) if message.ours and label.get("reader") else None
        return replace(message, label=label, copy_of=copy_of) if message.ours else message


@contextmanager
def _as_unreadable() -> Iterator[None]:
    """A refused token says nothing of the thread, and can be mended."""
    try:
        yield
    except CallRefusedError as error:
        raise UnreadableError(f"Slack refused to show it ({error.code})") from error
    except SlackError as error:
        raise LookupFailedError(str(error)) from error


def may_have_token(url: URL, api: URL) -> bool:
    """Whether the URL is on Slack's file host, or on the server of SLACK_API_URL."""
    trusted = [("https", host, 443) for host in FILE_HOSTS] + [(api.scheme, api.host, api.port)]
    return (url.scheme, url.host, url.port) in trusted


async def _content(response: aiohttp.ClientResponse, file: SharedFile, most: int) -> bytes:
    if response.status >= 500 or response.status == 429:
        raise LookupFailedError(f"A download failed with HTTP {response.status}.")
    if response.status != 200:
        raise UnreadableError(f"Slack refused the download (HTTP {response.status})")
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk
        if len(data) > most:
            raise UnreadableError("it is larger than Slack said")
    # Without access, Slack answers with its sign-in page and a status that says success.
    is_the_file = file.media_type == "text/html" and len(data) == file.size
    if response.content_type == "text/html" and not is_the_file:
        raise UnreadableError("Slack gave the bot no access to it")
    return bytes(data)
