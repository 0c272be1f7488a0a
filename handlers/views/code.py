"""The call of a shell or a file tool, as code or as a diff.

An argument is left out only if what is drawn shows it, so nothing can hide behind the layout.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from bot.policy.describers.paths import below, in_project
from bot.policy.describers.shown import shown_diff, why_asked
from bot.rules.titles import asking_parts, part_words
from bot.text import changes
from bot.text.characters import as_code, visible, visible_lines
from bot.text.text_search import merged
from handlers.views import call_text
from handlers.views.blocks import Block, Renderer, bold, code, fit, fit_ends, size, text
from store.records.asks import Arguments
from store.records.facts import Facts, FileDiff, Part, Roles
from store.records.requests import Request

_ROOMY = 1000
"""With less room, as in a list, only the call itself is drawn."""
_MOST_PARTS = 3
_MOST_FILES = 5
_DESCRIPTION_ROOM = 200
_ALL = "all of it"
_SAYS = "Its agent says, unchecked: "


def call_lines(request: Request) -> list[str]:
    """Any call, whole, as lines of which none can pass for another."""
    if not (call := Code.of(request)):
        return call_text.lines(request.shown)
    command = "$ " + "\n│ ".join(call.command_lines) if call.facts.text else ""
    asks = [
        f"{call.lead} {f'“{visible(words)}”' if words else _ALL}. {why}" for words, why in call.asks
    ]
    said = call.description and _SAYS + call.description
    rest = [*call_text.lines(call.other_arguments), *call.where, *asks, said]
    total = [changes.total(call.diff)] if call.diff else []
    return list(filter(None, [command, *total, *_diff_lines(call.diff, headed=True), *rest]))


@dataclass(frozen=True)
class Code:
    request: Request
    roles: Roles
    facts: Facts
    diff: tuple[FileDiff, ...]

    @classmethod
    def of(cls, request: Request) -> "Code | None":
        if not ((roles := request.ask.roles) and (facts := call_text.facts_of(request))):
            return None
        return cls(request, roles, facts, shown_diff(request) if roles.write or roles.patch else ())

    def draw(self, renderer: Renderer, room: int) -> tuple[list[Block], bool]:
        """Draw it within `room`, and say whether any of the call had to be cut."""
        notes = self._notes(renderer) if room >= _ROOMY else []
        where, where_cut = call_text.excerpt(self.where, max(room // 8, 130))
        others, others_cut = call_text.excerpt(
            call_text.lines(self.other_arguments),
            max(room // 4, 130) if self.facts.text or self.diff else room,
        )
        room = max(room - size(where + others) - len(str(notes)) // 2, room // 2)
        command, command_cut = self._command(room // 2 if self.diff else room)
        diff, diff_cut = self._diff(renderer, room // 2 if self.facts.text else room)
        drawn = [*command, *diff, *([code(others)] if others else []), renderer.line(where), *notes]
        return drawn, where_cut or others_cut or command_cut or diff_cut

    @property
    def command_lines(self) -> list[str]:
        return [visible(line.replace("\t", "    ")) for line in self.facts.text.split("\n")]

    @property
    def description(self) -> str:
        return visible(" ".join(self.facts.workspace.description.split()))

    @property
    def lead(self) -> str:
        return "Denied for" if self.request.terms.action == "deny" else "Asks about"

    @property
    def parts(self) -> list[Part]:
        """What asks, unless that is plainly all of it."""
        parts, command = asking_parts(self.request), self.facts.text
        if command:
            is_all = all(part.span == (0, len(command)) for part in parts)
        else:
            is_all = {path.path for path in self.facts.paths} <= {part.text for part in parts}
        return [part for part in parts if part.why or not is_all]

    @property
    def asks(self) -> list[tuple[str, str]]:
        """Each part's words (none for the whole call) and why: once, however many rules ask."""
        said = (
            ("" if part.text in ("", self.facts.text) else part_words(part), why_asked(part))
            for part in self.parts
        )
        return list(dict.fromkeys(said))

    @property
    def where(self) -> list[str]:
        """The tool, its folder and branch, and each symlink that leads out of the project."""
        place = self.facts.workspace
        # The paths of a diff start from the project's root.
        folder = place.root if self.diff and not self.facts.text else place.folder
        is_named = self.request.ask.workspace and self.request.ask.workspace.folder
        inside = below(folder, place.home) if place.home else None
        folder = f" in {f'~/{inside}' if inside else folder}" if is_named else ""
        branch = place.branch and f", on the branch {place.branch}"
        links = dict.fromkeys(
            f"{path.path} is a link to {path.ends[-1]}"
            for path in self.facts.paths
            if len(path.ends) > 1 and not path.path.startswith(("/", "~", "../"))
            if not in_project(path.ends[-1], place)
        )
        return [visible(line) for line in (self.request.ask.tool + folder + branch or "?", *links)]

    @property
    def other_arguments(self) -> Arguments:
        roles, others = self.roles, dict(self.request.shown)
        command = others.get(name := roles.command or roles.script)
        if isinstance(command, list):
            command = shlex.join(map(str, command))
        if command and command == self.facts.text:
            del others[name]
        said = self.facts.workspace.description
        if others.get("description") == said and size(self.description) <= _DESCRIPTION_ROOM:
            del others["description"]
        if not self.diff:
            return others
        if isinstance(others.get(roles.patch), str):
            drawn = {roles.patch}
        elif self.diff[0].change == "write":
            drawn = {*roles.write, roles.content}
        elif isinstance(edits := others.get(roles.edits), list):
            texts = (roles.old, roles.new)
            rest = [{k: v for k, v in dict(it).items() if k not in texts} for it in edits]  # type: ignore[arg-type]
            others[roles.edits] = [*rest]
            drawn = {*roles.write} if any(rest) else {*roles.write, roles.edits}
        else:
            drawn = {*roles.write, roles.old, roles.new}
        return {name: value for name, value in others.items() if name not in drawn}

    def _command(self, room: int) -> tuple[list[Block], bool]:
        """The parts that ask are bold, where the command is whole."""
        if not (command := self.facts.text):
            return [], False
        shown, cut = call_text.excerpt(self.command_lines, room, most=room // 40)
        if cut or not self.parts:
            return [code(shown)], cut
        spans = list(merged([part.span for part in self.parts]))[: _MOST_PARTS * 2]
        edges = [0, *(edge for span in spans for edge in span), len(command)]
        pieces = [
            (bold if number % 2 else text)(visible_lines(piece.replace("\t", "    ")))
            for number, (start, end) in enumerate(pairwise(edges))
            if (piece := command[start:end])
        ]
        return [code(shown) | {"elements": pieces}], False

    def _diff(self, renderer: Renderer, room: int) -> tuple[list[Block], bool]:
        if not (files := self.diff):
            return [], False
        names = [visible(changes.of_file(one)) for one in files[: _MOST_FILES * (room > 500)]]
        alone = len(files) == 1 and bool(names) and size(names[0]) <= 100
        lead = [renderer.line(bold(names[0] if alone else changes.total(files)))]
        if len(files) > 1 and names:
            more = [f"and {len(files) - len(names):,} more"] * (len(files) > len(names))
            listed = "\n".join(fit_ends(name, 70) for name in (*names, *more))
            lead, room = [*lead, renderer.line(listed)], room - size(listed)
        body, cut = call_text.excerpt(
            _diff_lines(files, headed=not alone, narrow=True), room, most=room // 40
        )
        return lead + ([code(body)] if body else []), cut

    def _notes(self, renderer: Renderer) -> list[Block]:
        asks, notes = self.asks, []
        for words, why in asks[:_MOST_PARTS]:
            short = fit_ends(visible(words.replace("\n", " ⏎ ")), 100)
            named = text(short, code=True) if words else _ALL
            notes.append(renderer.line(f"{self.lead} ", named, f". {fit(why, 150)}"))
        if (more := len(asks) - _MOST_PARTS) > 0:
            notes.append(renderer.line(f"And about {more} more."))
        if self.description:
            said = text(fit(self.description, _DESCRIPTION_ROOM), italic=True)
            notes.append(renderer.line(_SAYS, said))
        return notes


def _diff_lines(files: Sequence[FileDiff], *, headed: bool, narrow: bool = False) -> list[str]:
    """For a `narrow` screen, the indentation that all of an edit's lines share is taken off."""
    drawn = []
    for file in files:
        body = [as_code(line) for line in file.lines[file.lines[:1] == ("@@",) :]]
        if narrow:
            texts = [line[1:] for line in body if line[1:].strip() and line[0] != "@"]
            indent = min((len(line) - len(line.lstrip()) for line in texts), default=0)
            body = [line if line[:1] == "@" else line[:1] + line[1 + indent :] for line in body]
        drawn += [f"── {visible(changes.of_file(file))}", *body] if headed else body
    return drawn
