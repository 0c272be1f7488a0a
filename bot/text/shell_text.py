"""What a shell could do with the values in a text, so that no mask hides a command."""

import re
from functools import cached_property

from bot.text.quoted_values import Strings

WORDS = r"(?:\\\n|\"[^\"\n]*+\"|'[^'\n]*+'|[^;&|\n\"'])*+"
"""The rest of a command."""
_WORD = r"(?<![\w.-])(?:{})(?![\w=-])".format
_RUNNERS = (
    "sudo|doas|su|runuser|sg|(?<![$])env|exec|command|xargs|time|timeout|nice|nohup|watch|flock"
    "|chroot|ssh|run|strace|setsid|nsenter|unshare|taskset|chrt"
)
_RUNS_A_WORD = re.compile(_WORD(_RUNNERS))
_ON_FILES = "rm|mv|cp|shred|tee|truncate|kill"
_REMOVES = re.compile(_WORD(_ON_FILES))
# To these, the word after `--password` is a file or a database.
_TAKES_NO_PASSWORD = re.compile(
    _WORD(rf"{_ON_FILES}|psql|pg_\w+|(?:create|drop)(?:db|user)|mysql\w*|mariadb")
)
_TAKE_NO_VALUE = ("-v", "-q", "-y")
_PRINTS = re.compile(_WORD("echo|printf|yes") + "|<<<")
_HANDED_ON = re.compile(r"[^;&]{0,200}[|)`]")
_OPTION = re.compile(r"(?<!\S)[\"']?(?P<option>-[\w-]*+)[\"']?(?:\s|\\\n)++")
# An assignment or a redirection, which may hold a label: `a=--password reboot`.
_BEFORE_PROGRAM = re.compile(
    r"(?:(?<![\w-])\w++(?:\[\w*+\])?\+?=|[<>][<>&|]*+[ \t]*+)"
    r"(?:\"[^\"]*+\"|'[^']*+'|`[^`]*+`|\$[({][^)}]{0,200}+[)}]|\\.|[^\s;&|\\])*+"
    r"(?P<gap>(?:\s|\\\n)*+)"
)
_EXECUTES_TEXT = re.compile(
    r"\beval\b|\balias[ .][\w-]{1,80}=|[$`]\(?(?:echo|printf|printenv)\b|\b(?:system|exec|popen)\("
    r"|\| {0,9}(?:sudo )?(?:[\w/]{0,20}/)?"
    r"(?:(?:ba|da|z|k)?sh|xargs|at|node|perl|ruby|python[\d.]{0,5}(?! -m))(?![\w.-])"
    rf"|(?:^|[;&|({{]|-[a-z]{{0,3}}c |<<<|\b(?:then|do|else|{_RUNNERS}) )[ \t]{{0,80}}+"
    r"[\"']?\$[\w{(]",
    re.MULTILINE,
)
_VARIABLE = re.compile(
    r"(?P<passed_on>(?i:bearer|token|key|password|secret)[:= ]{0,2}[\"']?)?"
    r"(?:\$\{?|printenv |(?i:env(?:iron)?)(?:\.get)?[^\w\s]{1,3} ?|(?<!\w)(?=\w++\())(?P<name>\w+)"
)
_RUN_BY_NAME = re.compile(
    r"(?:\b(?:run|run-script|task|yarn|pnpm|composer)(?: -[\w-]++){0,9}+ [\"']?|(?<!\S):)"
    r"([\w-]++)(?![=:])"
)
"""A package's script, or a variable that psql puts into a statement as it is."""
_LOOP_WORDS = re.compile(rf"\bfor \w++ in {WORDS}")
_LAST_ARGUMENT = re.compile(r"(?<![A-Za-z0-9])\$\{?_(?![\w.])")
_POWERSHELL_ASSIGNMENT = re.compile(r"\$(?:env:)?(?P<name>\w++)(?= ++= )")
_BARE_WORD = re.compile(r"(?<![\w$:-])\w++")
# A value of several words is split wherever it is used without quotes.
_SPLIT_VARIABLE = re.compile(
    r"(?P<passed_on>(?i:token|key|password|secret) \")?"
    r"(?:\$\{?|[(\[{+] ?(?!\w++ *+[=:]))(?P<name>\w++)"
)
_READS_UNNAMED = re.compile(
    r"(?<![A-Za-z0-9])\$\{?(?:[@*0-9](?![A-Za-z])|!|\w++\[)|\b(?:printenv|getopts)\b|\benv ?[>|]"
)
_TAKES_A_SETTING = ("-e", "-d", "-H", "-F")
_PROGRAM = (
    f"{_RUNNERS}|{_ON_FILES}|(?:ba|da|z|k)?sh|(?:python|pip|mkfs|mysql|mongo|pg_|redis)[\\w.-]*"
    "|reboot|shutdown|halt|poweroff|dd|rmdir|unlink|chmod|chown|ln|pkill|killall|systemctl|crontab"
    "|git|gh|docker|podman|kubectl|helm|terraform|tofu|ansible|aws|az|gcloud|psql|dropdb|dropuser"
    "|curl|wget|scp|rsync|nc|npm|npx|yarn|pnpm|node|ruby|perl|php|java|uv|make|deploy|eval|source"
)
_LIKE_A_COMMAND = re.compile(
    rf"(?:^\S*+\s|[;&|\n])\s{{0,80}}+(?:{_PROGRAM})(?![\w=-])"
    r"|\$[({]|`|\{[{%]|(?:^|\s)\$\w|\s(?:--?[a-zA-Z]|[.~]{0,2}/|[<>])|[;&|][.~]{0,2}/"
)


def is_like_a_command(value: str) -> bool:
    """Whether it has an option, a path, an expansion, or a well-known program after a word."""
    return bool(_LIKE_A_COMMAND.search(value))


class Script:
    """What the whole text does with the values in it."""

    def __init__(self, text: str) -> None:
        self._whole = text

    @cached_property
    def _text(self) -> str:
        """Without what PowerShell assigns to. A shell would run that, had it been given a value."""
        bare = set(_BARE_WORD.findall(self._whole))
        return _POWERSHELL_ASSIGNMENT.sub(
            lambda found: found[0] if found["name"] in bare else "_", self._whole
        )

    @cached_property
    def strings(self) -> Strings:
        return Strings(self._whole)

    @cached_property
    def executes_text(self) -> bool:
        return bool(_EXECUTES_TEXT.search(self._text))

    @cached_property
    def run_by_name(self) -> set[str]:
        return set(_RUN_BY_NAME.findall(self._text))

    @cached_property
    def reads_last_argument(self) -> bool:
        return bool(_LAST_ARGUMENT.search(self._text))

    @cached_property
    def may_run_phrases(self) -> bool:
        """Whether a value of several words may become a command, under whatever name."""
        return self.executes_text or bool(_READS_UNNAMED.search(self._text))

    @cached_property
    def split_variables(self) -> set[str]:
        """Those whose words it may take apart, in lower case."""
        uses, again = _SPLIT_VARIABLE.finditer(self._text), self.strings.is_read_again
        names = {found["name"] for found in uses if again or not found["passed_on"]}
        return {name.lower() for name in names | self.variables}

    @cached_property
    def variables(self) -> set[str]:
        """Those that it reads or calls, other than to pass them on as secrets."""
        return {found["name"] for found in _VARIABLE.finditer(self._text) if not found["passed_on"]}


class Line:
    """What a shell could make of the words of one line. A match is a label with its value."""

    def __init__(self, text: str, script: Script) -> None:
        self.text, self.script = text, script
        self._first: dict[re.Pattern[str], int] = {}

    def is_handed_on(self, found: re.Match[str]) -> bool:
        """Whether it is printed into a pipe or a substitution of a text that executes some."""
        return self.may_be_printed_and_run(found) and bool(_HANDED_ON.match(self.text, found.end()))

    def may_be_printed_and_run(self, found: re.Match[str]) -> bool:
        return self._follows(_PRINTS, found) and self.script.executes_text

    def may_lose_its_label(self, found: re.Match[str]) -> bool:
        """Whether a loop's variable, or `$_`, takes the value by itself."""
        return found.start() in self._looped_over or self.script.reads_last_argument

    def may_start_a_command(self, position: int) -> bool:
        return position in self._programs

    def may_take_code(self, position: int) -> bool:
        """Whether the word there may be given as a command, as in `git rebase -x WORD`."""
        option = self._options.get(position, "")
        return len(option) == 2 and option not in (*_TAKE_NO_VALUE, *_TAKES_A_SETTING)

    def may_be_run(self, found: re.Match[str]) -> bool:
        """Whether the label may be an argument itself, as in `env -u --password reboot`."""
        option = self.option_before(found)
        if found[0].startswith("-"):
            is_short = len(option) == 2 and option not in _TAKE_NO_VALUE
            takes_it = bool(option) and (is_short or self._follows(_RUNS_A_WORD, found))
            return takes_it or self._follows(_TAKES_NO_PASSWORD, found)
        return bool(option) or self._follows(_RUNS_A_WORD, found) or self._follows(_REMOVES, found)

    def option_before(self, found: re.Match[str]) -> str:
        """The word before the match, if that is an option."""
        return self._options.get(found.start(), "")

    @cached_property
    def _programs(self) -> set[int]:
        """Where a program's name may stand because of the word before it."""
        return {found.end() for found in _BEFORE_PROGRAM.finditer(self.text) if found["gap"]}

    @cached_property
    def _looped_over(self) -> set[int]:
        return {at for found in _LOOP_WORDS.finditer(self.text) for at in range(*found.span())}

    @cached_property
    def _options(self) -> dict[int, str]:
        return {found.end(): found["option"] for found in _OPTION.finditer(self.text)}

    def _follows(self, word: re.Pattern[str], found: re.Match[str]) -> bool:
        if word not in self._first:
            first = word.search(self.text)
            self._first[word] = first.start() if first else len(self.text)
        return self._first[word] < found.start()
