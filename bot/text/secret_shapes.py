"""Secrets that have no look of their own, and are known by what stands before them.

A model can put such a label before anything, so each value is judged by what a shell could make of
it. One that is plainly a label's value is masked. One that might be a program or its target is
masked only if it looks random. One that the text goes on to execute is never masked.

A quoted value may hold spaces and punctuation. A plain word stands in for it, and is judged so too.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from bot.text.quoted_values import Quoted, Strings
from bot.text.text_search import Span

SHORTEST = 6
"""A shorter secret is masked where it is the value of its key, but not looked for in other text."""

DOLLAR = r"\$\$|\$(?![\w({@*])"
"""A dollar sign that expands nothing. `x$IFS/bin/rm` would be two words."""

_QUOTE = r"\\?[\"']"
_SQL_COMMENT = r"/\*|--(?!\S)"
_PLAIN = rf"(?:(?u:\w)|(?!{_SQL_COMMENT})[.~%!*+=/@^#:?-]|{DOLLAR})++"
# Not a function that is called, nor the first of several words in quotes.
_VALUE = rf"(?P<quote>{_QUOTE})?(?!\$)(?P<value>{_PLAIN})(?(quote)(?![ \t])|(?![(\[]))"
_GAP = r"(?:[ \t]|\\\n){1,200}+"
_KEY = (
    r"(?<![\w-])(?P<key>[\w-]{0,60}?"
    r"(?i:pass(?:w(?:or)?d|phrase)?|pwd|secret|token|key(?:_base)?|cookie|authorization|bearer))"
)
_SCHEME = r"(?:(?i:bearer|basic|token) {1,9})?+"
_LABELLED = re.compile(
    rf"{_KEY}(?P<link>=|>|(?:{_QUOTE})?(?:[ \t]{{0,200}}+(?::=|=>|=|:)[ \t]{{0,200}}+)|{_GAP})"
    rf"(?:{_QUOTE}(?=(?i:bearer|basic) ))?{_SCHEME}{_VALUE}"
    rf"(?:\" -> \"(?P<new>{_PLAIN})\")?",  # A change in a Terraform plan.
    re.ASCII,
)
_SECRET_KEY = re.compile(
    r"(?:pass(?:word|wd|phrase|code)|authorization|(?:^|_)(?:cookie|cvv|cvc)|^bearer|_pwd|key_base"
    r"|(?:db|admin|root|user|smtp|mail|ssh|store|key)_?pass"
    r"|(?:api|private|secret|access|signing|encryption|master|account|subscription|auth)_?key"
    r"|(?:api|app|client|signing|webhook|jwt|session)_?secret"
    r"|(?:access|api|app|auth|bearer|bot|refresh|session)_?token)s?$"
)
# These as often hold the name of a secret, or a currency, which the approver needs to see.
_DOUBTFUL_KEY = re.compile(r"(?<!page_)(?<!next_)(?<![a-z])(?:token|secret|credentials?|pass)$")
_SWITCH = re.compile(
    r"-+(?:no|ask|with|without|use|skip|show|print|prompt|require|force|generate|create|change"
    r"|update|reset|rotate|revoke|delete|remove)-"
)
_NO_SECRET = re.compile(
    r"(?i:true|false|yes|no|null|none|nil|undefined|string|number|boolean|required|optional|f)"
    r"|(?:\.{0,2}|~)/[\w.-]{0,19}(?:/[\w.-]{0,19})*|id=.*|arn:.*|[\W_]+|=.*"
)
_CURRENCY = re.compile(r"[A-Z]{1,10}|0x[0-9a-fA-F]{40}")
_NAME = re.compile(r"[a-z_./-]+(?:[_./-]v?[0-9]{1,4})?|[A-Z_]+|arn:\S+")

# A program, and what stands between its name and a password.
_WORDS = r"(?:\\\n|\"[^\"\n]*+\"|'[^'\n]*+'|[^;&|\n\"'])*+"
_USER = rf"(?:{_QUOTE})?[\w.@+${{}}\\-]{{0,200}}+:"
_OPTIONS = {
    "curl": rf"\s(?:-[a-zA-Z]{{0,9}}[uU] ?|--(?:proxy-)?user[ =]){_USER}",
    r"(?:mysql|mariadb)[\w-]{0,9}": r"\s-p(?!rint|rune|ath\b|erm\b|[0-9]+:)",
    r"(?:redis|valkey)-cli": r"\s-a ",
    r"(?:docker|podman|registry|az|oc|cf) login|mongo(?:sh|dump|restore)?": r"\s-p ?",
    "sqlcmd": r"\s-P ?",
    "sshpass": r"(?<=sshpass) -p ?",
    "openssl": r"\spass:",
}
_PROGRAMS = [
    (
        re.compile(rf"(?<![\w.-])(?:{program})(?=\s){_WORDS}", re.ASCII),
        re.compile(rf"(?P<link>{option})(?!-){_VALUE}", re.ASCII),
    )
    for program, option in _OPTIONS.items()
]
# A whole line of YAML or of an ini file, which needs no quotes around several words.
_SETTING = re.compile(
    r"[ \t-]*+[\w.-]{0,60}?(?i:pass(?:word|wd|phrase))(?::|[ \t]++=(?=.*[ \t][0-9]))[ \t]++"
    # To SQL, `password:` is a label and `password =` a condition, after which a statement may come.
    r"(?!.*\b(?i:x?or|is|union|drop|delete|truncate|update|insert|alter|create|grant|revoke|deny"
    r"|exec|execute|shutdown|kill|restore|dbcc)\b)"
    r"(?P<value>\w[\w!@%*+?^~-]*+(?: \w[\w!@%*+?^~-]*+)++)\s*+"
)
_IS_PLAIN = re.compile(rf"{_SCHEME}{_PLAIN}|", re.ASCII)
_QUOTED = re.compile(
    rf"(?P<link>(?i:password) N?(?=')|echo (?:-n )?(?=\S{{1,999}}+ \| \w+ login )"
    rf"|(?i:identified (?:with \w{{1,40}} )?by|ConvertTo-SecureString(?: -String)?) (?=[\"']))"
    rf"{_VALUE}",
    re.ASCII,
)

_CUE = re.compile(
    "pass|pwd|secret|token|key|cookie|authorization|bearer|identified"
    "|curl|mysql|mariadb|-cli| login|mongo|sqlcmd|securestring"
)
"""A line without one of these, which are far quicker to look for, matches no pattern above."""
_LINE = re.compile(r"(?:[^\\\n]++|\\\n?)++")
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
_IN_ADDRESS = re.compile(r"://[^\s/?;,\"']*+$")
_KEYWORD_ARGUMENT = re.compile(r"=[a-z_.]++(?:,\s|,$|\))")
_ENTRY_END = re.compile(r"[ \t\r]*+(?:$|#|\\?[\"'])")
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
_LOOP_WORDS = re.compile(rf"\bfor \w++ in {_WORDS}")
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
_WORD_START = re.compile(r"(?:^|[\s;&{(,]|--[\w-]++=)(?:\$(?:env:)?)?(?:[\w-]++\.)*+[\"']?$")
_TAKES_A_SETTING = ("-e", "-d", "-H", "-F")


def labelled(text: str) -> Iterator[Span]:
    """Where the text has a secret behind a flag, a key, a header or a program's option."""
    if not _CUE.search(text.lower()):
        return
    script = _Script(text)
    yield from _by_line(text, script, _Line)
    strings = script.strings
    for level in (strings.outer, strings.inner):
        values = [each for each in strings.values(level) if not _is_plain(text, each)]
        if values and not script.may_run_phrases:
            spans = {(each.start, each.end) for each in values}
            found = _by_line(_with_stand_ins(text, values), script, _LineWithStandIns)
            yield from filter(spans.__contains__, found)


def _by_line(text: str, script: "_Script", kind: type["_Line"]) -> Iterator[Span]:
    for found in _LINE.finditer(text):
        if _CUE.search(found[0].lower()):
            for start, end in kind(found[0], script).secrets():
                yield found.start() + start, found.start() + end


def _is_plain(text: str, value: Quoted) -> bool:
    content = text[value.start : value.end]
    return bool(_IS_PLAIN.fullmatch(content) or _NO_SECRET.fullmatch(content))


def _with_stand_ins(text: str, values: list[Quoted]) -> str:
    """Put for each value a word of its length, which is no name, and as random as it is."""
    parts, position = [], 0
    for start, end, _ in values:
        value = text[start:end]
        word = "X1" if " " not in value and looks_random(value) else "X"
        parts += [text[position:start], word.ljust(len(value), "x")]
        position = end
    return "".join(parts) + text[position:]


def looks_random(value: str) -> bool:
    """Whether it is too jumbled to be a word, a program or a path."""
    digits = len(re.findall("[0-9]+", value))
    mixed = value != value.lower() and value != value.upper()
    if "/" in value or "." in value:
        return len(value) >= 24 and mixed and digits > 1
    if mixed or len(value) >= 20:
        return len(value) >= 8 and digits > 0
    return len(value) >= 8 and digits > 1 and value.isalnum()


def is_secret(key: str, value: str | float) -> bool:
    """Whether the key says that its value is a secret."""
    if isinstance(value, bool):
        return False
    snake = _snake(key)
    if _SECRET_KEY.search(snake):
        return True
    if not isinstance(value, str) or re.search(r"\s", value):
        return False
    if not _DOUBTFUL_KEY.search(snake):
        return key.endswith("_KEY") and looks_random(value)
    if snake.endswith("token"):
        is_name = bool(_CURRENCY.fullmatch(value))
    else:
        is_name = bool(_NAME.fullmatch(value)) and not re.search("[A-Za-z]{20}", value)
    return len(value) >= SHORTEST and (key.isupper() or not is_name)


def _snake(key: str) -> str:
    """The end of a key, in snake case."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", key[-40:]).lower()


class _Script:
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


class _Line:
    _TRUSTS_RANDOM = True

    def __init__(self, text: str, script: _Script) -> None:
        self._text, self._script = text, script
        self._first: dict[re.Pattern[str], int] = {}

    def secrets(self) -> Iterator[Span]:
        if (setting := _SETTING.fullmatch(self._text)) and not self._script.may_run_phrases:
            yield setting.span("value")
        for found in _LABELLED.finditer(self._text):
            for group in ("value", "new"):
                value = found[group]
                if value and is_secret(found["key"], value) and self._may_mask(found, value):
                    yield found.span(group)
        for found in _QUOTED.finditer(self._text):
            if self._allows(found, doubtful=self._may_be_run(found)):
                yield found.span("value")
        for program, option in _PROGRAMS:
            for command in program.finditer(self._text):
                for found in option.finditer(self._text, *command.span()):
                    # In `time -o sshpass -p reboot`, the program's name is only a file's.
                    doubtful = found["link"].endswith(" ") and bool(self._option_before(command))
                    if self._allows(found, doubtful=doubtful):
                        yield found.span("value")

    def _may_mask(self, found: re.Match[str], value: str) -> bool:
        """Judge a key's value by what links the two."""
        key, link, script = found["key"], found["link"], self._script
        if value == key:
            return False  # As in `WHERE api_key=api_key`, which holds for every row.
        if key in script.run_by_name and not (self._TRUSTS_RANDOM and looks_random(value)):
            return False  # As in `npm pkg set scripts.token=reboot; npm run token`.
        if _IN_ADDRESS.search(self._text, max(0, found.start() - 300), found.start()):
            return False  # The value would take the host with it. A URL has a pattern of its own.
        is_tag = link == ":" and not key.lower().startswith("x-")
        if (is_tag or link.isspace()) and key[0] != "-" and not _SECRET_KEY.search(_snake(key)):
            return False  # As in `docker rmi my-secret:TAG` and `kubectl delete secret NAME`.
        if key in script.variables and link == "=":
            return not script.executes_text and self._allows(found, doubtful=True)
        if ">" in link:  # To a shell, the value is a file to write over.
            doubtful = not self._text.startswith(f"</{key}>", found.end())
        elif not re.search(r"\s", self._text[found.end("key") : found.start("value")]):
            # One word, so no program.
            doubtful = is_tag or bool(_KEYWORD_ARGUMENT.match(self._text, found.end("key")))
        elif link.startswith(("= ", "=\t")):
            return False  # An empty value, and then a program.
        elif key.startswith("-"):
            if value.startswith("-") or _SWITCH.match(key):
                return False
            doubtful = self._may_be_run(found)
        elif link.isspace():
            doubtful = True
        else:
            doubtful = self._may_be_run(found) or self._is_prose_or_code(found)
        return self._allows(found, doubtful=doubtful or script.executes_text)

    def _allows(self, found: re.Match[str], *, doubtful: bool) -> bool:
        """What holds for every shape. A `doubtful` value is masked only if it looks random."""
        value = found["value"]
        if _NO_SECRET.fullmatch(value):
            return False
        if self._follows(_PRINTS, found) and self._script.executes_text:
            if _HANDED_ON.match(self._text, found.end()):
                return False
            doubtful = True
        # A loop's variable, or `$_`, takes the value without its label.
        doubtful |= found.start() in self._looped_over or self._script.reads_last_argument
        starts_command = found.start("quote" if found["quote"] else "value") in self._programs
        return (self._TRUSTS_RANDOM and looks_random(value)) or not (doubtful or starts_command)

    def _may_be_run(self, found: re.Match[str]) -> bool:
        """Whether the label may be an argument itself, as in `env -u --password reboot`."""
        option = self._option_before(found)
        if found[0].startswith("-"):
            is_short = len(option) == 2 and option not in _TAKE_NO_VALUE
            takes_it = bool(option) and (is_short or self._follows(_RUNS_A_WORD, found))
            return takes_it or self._follows(_TAKES_NO_PASSWORD, found)
        return bool(option) or self._follows(_RUNS_A_WORD, found) or self._follows(_REMOVES, found)

    def _is_prose_or_code(self, found: re.Match[str]) -> bool:
        """Whether an unquoted value may be a word of a sentence, a type or a variable."""
        value = found["value"]
        if found["quote"] or re.search("[0-9]", value) or found["key"].lower() == "authorization":
            return False
        before = self._text[max(0, found.start() - 40) : found.start()].rstrip(" \t-")
        is_entry = found["link"].strip() == ":" and before[-1:] in ("", '"', "'")
        is_whole = _ENTRY_END.match(self._text, found.end())
        return not (is_entry and is_whole) or len(value) < SHORTEST or "." in value

    def _option_before(self, found: re.Match[str]) -> str:
        """The word before the match, if that is an option."""
        return self._options.get(found.start(), "")

    @cached_property
    def _programs(self) -> set[int]:
        """Where a program's name may stand because of the word before it."""
        return {found.end() for found in _BEFORE_PROGRAM.finditer(self._text) if found["gap"]}

    @cached_property
    def _looped_over(self) -> set[int]:
        return {at for found in _LOOP_WORDS.finditer(self._text) for at in range(*found.span())}

    @cached_property
    def _options(self) -> dict[int, str]:
        return {found.end(): found["option"] for found in _OPTION.finditer(self._text)}

    def _follows(self, word: re.Pattern[str], found: re.Match[str]) -> bool:
        if word not in self._first:
            first = word.search(self._text)
            self._first[word] = first.start() if first else len(self._text)
        return self._first[word] < found.start()


class _LineWithStandIns(_Line):
    """A word in place of several must also stay one piece of data wherever it goes."""

    _TRUSTS_RANDOM = False  # `aB3;reboot` looks so too.

    def _allows(self, found: re.Match[str], *, doubtful: bool) -> bool:
        if key := found.groupdict().get("key"):
            if key.lower() in self._script.split_variables and not key.startswith("-"):
                return False
            # As in `git rebase -x PASSWORD="a reboot"` and `PAGER=PASSWORD="a reboot"`.
            reach = max(0, found.start() - 80)
            before = _WORD_START.search(self._text[reach : found.start()])
            if not before:
                return False
            option = self._options.get(reach + before.start() + 1, "")
            takes_code = len(option) == 2 and option not in _TAKE_NO_VALUE
            doubtful |= takes_code and option not in _TAKES_A_SETTING
        return super()._allows(found, doubtful=doubtful)
