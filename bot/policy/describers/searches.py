"""Calls that print from files which they do not name, such as `grep -r` and `git diff`.

Only the caller sees the disk. So it is told how each chooses its files, and lists those that a rule
may guard.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from bot.policy.describers import paths
from bot.policy.describers.usage import Reading
from store.records.calls import Call
from store.records.facts import Access, Facts, Search, Word, Workspace

_NO_LINES = {"-l", "-c", "-q", "--count", "--quiet", "--name-only"}
_NO_LINES |= {"--files-with-matches", "--files-without-match"}
_PATCH = {"-p", "-u", "-U", "-W", "--patch", "--unified", "--word-diff", "--color-words", "--check"}
_SUMMARY = {"-s", "--no-patch", "--quiet", "--raw", "--name-only", "--name-status", "--summary"}
_SUMMARY |= {"--stat", "--numstat", "--shortstat", "--dirstat", "--compact-summary"}
_SPOILS_NAMES = {"-s", "--no-patch", "--name-status", "--check", "-L"}
"""With these, git cannot be made to list plain names."""
_UNLISTED = re.compile(
    r"(?s)archive|fast-export|range-diff|merge-tree|bundle create -|format-patch.* --std"
    r"|(?:status|commit(?=.* --(?:dry|long))).* (?:-[a-z]*v|--verb)"
    r"|(?:add|checkout|commit|reset|restore|stash push|whatchanged).* (?:-[aqv]*p|--patch)"
    r"|(?:log|show|diff|reflog|stash).* (?:-c\b|--(?:cc|dd|binary|patch-with|diff-merges|remerge))"
)
"""Commands of git that print from files, and cannot be asked which."""
_FORMAT = re.compile(r"--(?:oneline|format|pretty|graph|relative)\b")


def of_command(reading: Reading) -> Search | None:
    """How a command of the table goes through the folders that it is given."""
    program, flags = reading.name[0], reading.flags
    if not reading.usage.is_read_only and program in ("cp", "mv", "ln"):
        return None  # The files keep their names, and so their rules.
    if not reading.fits:
        return Search(follows_links=True)
    if program == "diff":
        return None if flags & {"-q", "--brief"} else Search(follows_links=True)
    if flags & _NO_LINES:
        return None
    if program == "rg":
        hidden = [] if flags & {"-u", "--hidden"} else ["!.*/"]
        hidden += ["!.*"] if hidden and not flags & {"-t", "--type"} else []
        given = [word.text for kind, word in reading.values if kind == "GLOB"]
        globs = (*hidden, *_as_ripgrep(given))
        return Search(globs, not flags & {"-u", "--no-ignore"}, bool(flags & {"-L", "--follow"}))
    if program.endswith("grep") and not flags & {"-r", "-R", "--recursive"}:
        return None
    forms = {"GLOB": "{}", "SKIP": "!{}", "SKIPDIR": "!{}/"}
    own = [forms[kind].format(w.text.rstrip("/")) for kind, w in reading.values if kind in forms]
    # GNU grep reads what no pattern matches, unless the first is an --include.
    first = next((one for one in own if not one.endswith("/")), "!")
    return Search((*([] if first[:1] == "!" else ["!*"]), *own), follows_links="-R" in flags)


def of_git(
    reading: Reading, words: Sequence[Word], is_harmless: bool, *, is_stale: bool
) -> Iterator[Search]:
    """`is_stale` says that a command before it may add to what it shows."""
    name, flags = reading.name[1:], reading.flags
    if name == ("grep",):
        prints = not flags & _NO_LINES
    else:
        revisions = [word.text for kind, word in reading.values if kind == "REVISION"]
        names_files = bool(revisions) and all(re.search(r"^\S+:", one) for one in revisions)
        by_default = name == ("diff",) or (name == ("show",) and not names_files)
        is_told_to = "--patch" in reading.usage.flags and bool(flags & _PATCH)
        prints = is_told_to or (by_default and not flags & _SUMMARY)
    if not prints:
        return
    may_list = is_harmless and (name == ("grep",) or not flags & _SPOILS_NAMES)
    if may_list:
        rest = (word for word in words[len(reading.name) :] if not _FORMAT.match(word.text))
        yield Search(git=(" ".join(name), *map(_unexpanded, rest)))
    if is_stale or not may_list:
        yield Search(skips_ignored=True)


def prints_unlisted(git: Sequence[Word]) -> bool:
    return bool(_UNLISTED.match(" ".join(word.text for word in git[1:] if " " not in word.text)))


def adds_ignored(git: Sequence[Word]) -> bool:
    return Word("add") in git and any(re.match(r"-\w*f|--f", word.text) for word in git)


def of_sources(
    copies: Sequence[Sequence[Access]], searched: Access, search: Search
) -> Iterator[Access]:
    """A copy that the same call makes is not on the disk yet, so its source is searched for it."""
    for used in copies:
        targets = [end for one in used if one.how != "read" for end in one.ends]
        pairs = product(targets, searched.ends)
        if searched.is_glob or any(paths.below(a, b) or paths.below(b, a) for a, b in pairs):
            yield from (replace(one, search=search) for one in used if one.how == "read")


def _unexpanded(word: Word) -> str:
    """git reads most wildcards unlike a shell, so the whole repository stands in for those."""
    is_same = word.kind == "plain" or re.fullmatch(r"[\w./-]*\*\.\w+", word.text)
    return word.text if is_same else ":/"


def of_tool(globs: Sequence[str], *, skips_ignored: bool) -> Search:
    """The agents' search tools are ripgrep with hidden files. One text may hold several globs."""
    each = [one for text in globs for one in re.findall(r"(?:\{[^{}]*\}|[^\s,])+", text)]
    return Search(("!.git/", *_as_ripgrep(each)), skips_ignored)


def _as_ripgrep(globs: Sequence[str]) -> Iterator[str]:
    """As patterns of names. Where a folder in one is lost, more is read, and never less."""
    if not all(one.startswith("!") for one in globs):
        yield "!*"
    for glob in (one for text in globs for one in _without_braces(text)):
        if not glob.startswith("!"):
            name = glob.rstrip("/").rpartition("/")[2]
            yield from (name, f"{name}/")
        elif found := re.fullmatch(r"!(?:\*\*/([^/]+)/\*\*|(?:\*\*/)?([^/]+)(/)?)", glob):
            yield f"!{found[1] or found[2]}/"
            yield from [] if found[1] or found[3] else [f"!{found[2]}"]


def _without_braces(glob: str) -> list[str]:
    if found := re.fullmatch(r"([^{}]*)\{([^{}]*)\}([^{}]*)", glob):
        return [found[1] + one + found[3] for one in found[2].split(",")]
    return ["**/*" if "{" in glob and not glob.startswith("!") else glob]


def among(facts: Facts) -> list[Access]:
    """The paths that are searched, in the order of `Workspace.found`."""
    return [one for one in facts.paths if one.search and one.ends]


def found_in(facts: Facts) -> Iterator[Access]:
    for access, files in zip(among(facts), facts.workspace.found, strict=False):
        for file in files:
            one = paths.locate(access.how, file, facts.workspace, span=access.span, is_deep=True)
            yield replace(one, is_found=True)


def with_nothing_found(call: Call) -> Call:
    """For trying a policy on a call whose disk is gone, or never was."""
    workspace = call.ask.workspace or Workspace()
    return call.with_ask(workspace=workspace.evolve(looked_for=["*"]))
