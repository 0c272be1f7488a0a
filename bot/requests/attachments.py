"""Taking in the plans and diffs that a caller attaches, and keeping them for its approvers."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.policy.describers.diffs import diff_of
from bot.requests.callers import ApiError
from bot.rules.opening import Evaluation
from bot.text import changes
from bot.text.decoding import decode
from bot.text.redaction import mask, named_values, scrub
from store.database import Store
from store.records.asks import Arguments
from store.records.attachments import AttachedTexts, Attachment
from store.records.facts import Roles
from store.records.requests import Request
from store.text import clip, storable

MOST_BYTES = 1_000_000
"""Of all that a request has attached."""
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
_DIFF_MARK = re.compile(r"^[-+]", re.MULTILINE)
_TERRAFORM_SUMMARY = re.compile(r"^Plan: \d+ to .*", re.MULTILINE)
_FITS_A_CARD = 900
_FIRST_LINES, _LAST_LINES = 4, 8


@dataclass(frozen=True)
class File:
    """An attachment as it was sent, before anything in it is masked."""

    attachment: Attachment
    text: str


def read(sent: Sequence[tuple[str, bytes]]) -> tuple[File, ...]:
    """Decode each named content. Raises ApiError."""
    if sum(len(data) for _, data in sent) > MOST_BYTES:
        raise _invalid(f"They may have {MOST_BYTES // 1000:,} kB in all. Attach less.")
    return tuple(_read(storable(scrub(name)), data) for name, data in sent)


def _read(name: str, data: bytes) -> File:
    if not (decoded := decode(data)):
        raise _invalid(f"{name} is not text. For a saved plan, attach what terraform show prints.")
    text = _COLOUR.sub("", decoded.text).replace("\r\n", "\n").removesuffix("\n")
    lines, digest = text.count("\n") + bool(text), hashlib.sha256(data).hexdigest()
    return File(Attachment(name=name, sha256=digest, lines=lines, guess=decoded.guess), text)


def _invalid(problem: str) -> ApiError:
    return ApiError("invalid", problem, "attachments")


def masked(
    evaluation: Evaluation, arguments: Arguments, files: Sequence[File]
) -> tuple[Evaluation, tuple[str, ...]]:
    """Give the call the excerpts that its cards show, and return the whole texts beside it.

    No grant is given on such a request or covers it, since someone must read what is attached.
    """
    named = named_values(arguments, evaluation.terms.redact)
    texts = tuple(_masked(file.text, named) for file in files)
    shown = [_with_excerpt(file, text, named) for file, text in zip(files, texts, strict=True)]
    evaluation = evaluation.ruled(terms=evaluation.terms.evolve(grant=None, covers=()))
    return replace(evaluation, call=evaluation.call.with_ask(attachments=shown)), texts


def _masked(text: str, named: set[str]) -> str:
    """A diff's marks break up a secret that has several lines, so each line is looked for."""
    secrets = {*named}
    if "PRIVATE KEY" in text:
        secrets.update(key for key in mask({"": _DIFF_MARK.sub("", text)}, ())[1] if "\n" in key)
    lines = {line for secret in secrets for line in secret.splitlines()}
    return storable(scrub(text, secrets | lines))


def _with_excerpt(file: File, text: str, named: set[str]) -> Attachment:
    files = diff_of({"patch": file.text}, Roles(patch="patch"))  # A mask may join lines.
    plans = _TERRAFORM_SUMMARY.findall(text)
    summary = changes.total(files) if files else plans[0] if len(plans) == 1 else ""
    attachment = file.attachment.evolve(summary=clip(summary, 100))
    if len(text) <= _FITS_A_CARD:
        return attachment.evolve(excerpt=text, is_whole=True)
    text = _masked("\n".join(map(changes.of_file, files)), named) if files else text
    lines = [line for line in text.split("\n") if line.strip()]
    if len(lines) > _FIRST_LINES + _LAST_LINES:
        lines[_FIRST_LINES:-_LAST_LINES] = ["…"]
    return attachment.evolve(excerpt="\n".join(clip(line, 80) for line in lines))


async def load(store: Store, request: Request) -> tuple[str, ...]:
    """The whole texts of a request's attachments, masked."""
    found = await store.get(AttachedTexts, request.id) if request.ask.attachments else None
    return found.texts if found else ()
