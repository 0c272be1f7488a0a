"""Secrets that have no look of their own, and are known by what stands before them.

A model can put such a label before anything, so each value is judged by what a shell could make of
it. One that is plainly a label's value is masked. One that might be a program or its target is
masked only if it looks random. One that the text goes on to execute is never masked.

A quoted value may hold spaces and punctuation. A plain word stands in for it, and is judged so too.
"""

import re
from collections.abc import Iterator

from bot.text.quoted_values import Quoted
from bot.text.secret_keys import SHORTEST, is_secret, looks_random, names_a_secret
from bot.text.shell_text import WORDS, Line, Script
from bot.text.text_search import Cues, Span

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
    r"(?i:pass(?:w(?:or)?d|phrase)?|pwd|secret|token|key(?:_base|-data)?|cookie|authorization|bearer"
    r"|secret-string))"
)
_SCHEME = r"(?:(?i:bearer|basic|token|apikey|bot|ssws) {1,9})?+"
_LABELLED = re.compile(
    rf"{_KEY}(?P<link>=|>|: \w{{1,20}} = "
    rf"|(?:{_QUOTE}\]?)?(?:[ \t]{{0,200}}+(?::=|=>|=|:)[ \t]{{0,200}}+)|{_GAP})"
    rf"(?:{_QUOTE}(?=(?i:bearer|basic) ))?{_SCHEME}{_VALUE}"
    rf"(?:\" -> \"(?P<new>{_PLAIN})\")?",  # A change in a Terraform plan.
    re.ASCII,
)
_SWITCH = re.compile(
    r"-+(?:no|ask|with|without|use|skip|show|print|prompt|require|force|generate|create|change"
    r"|update|reset|rotate|revoke|delete|remove)-"
)
_NO_SECRET = re.compile(
    r"(?i:true|false|yes|no|null|none|nil|undefined|string|number|boolean|required|optional|f)"
    r"|(?:\.{0,2}|~)/[\w.-]{0,19}(?:/[\w.-]{0,19})*|id=.*|arn:.*|[\W_]+|=.*"
)

# A program, and what stands between its name and a password.
_USER = rf"(?:{_QUOTE})?[\w.@+${{}}\\-]{{0,200}}+:"
_OPTIONS = {
    "curl": rf"\s(?:-[a-zA-Z]{{0,9}}[uU] ?|--(?:proxy-)?user[ =]){_USER}"
    rf"|\s(?:-b|--cookie) (?:{_QUOTE})?[\w.-]{{1,80}}+=",
    r"(?:mysql|mariadb)[\w-]{0,9}": r"\s-p(?!rint|rune|ath\b|erm\b|[0-9]+:)",
    r"(?:redis|valkey)-cli": r"\s-a ",
    r"(?:docker|podman|registry|az|oc|cf) login|mongo(?:sh|dump|restore)?": r"\s-p ?",
    "sqlcmd": r"\s-P ?",
    "sshpass": r"(?<=sshpass) -p ?",
    "openssl": r"\spass:",
    r"ldap\w{1,9}": r"\s-w ?",
    "(?:un)?zip": r"\s-P ?",
    "htpasswd": r"(?<=htpasswd)(?: -\w{1,9}){1,5}+ [\w./~-]{1,200}+ [\w.@-]{1,80}+ ",
    "(?:gh|keyvault) secret set|ssm put-parameter(?=.{0,300}SecureString)": (
        r"\s(?:-b|--body|--value)[ =]"
    ),
}
_PROGRAMS = [
    (
        re.compile(rf"(?<![\w.-])(?:{program})(?=\s){WORDS}", re.ASCII),
        re.compile(rf"(?P<link>{option})(?!-){_VALUE}", re.ASCII),
    )
    for program, option in _OPTIONS.items()
]
_ANY_PROGRAM = re.compile(rf"(?<![\w.-])(?:{'|'.join(_OPTIONS)})\s", re.ASCII)
_IS_PLAIN = re.compile(rf"{_SCHEME}{_PLAIN}|", re.ASCII)
_QUOTED = re.compile(
    rf"(?P<link>(?i:password) N?(?=')|echo (?:-n )?(?=\S{{1,999}}+ \| \w+ login )"
    r"|echo [\"']?[\w-]{1,40}+:(?=\S{1,999}+ \| (?:sudo )?chpasswd)"
    r"|login [\w.@-]{1,80}+ password |requirepass |^ENV \w{0,60}?(?:PASSWORD|SECRET|TOKEN) "
    r"|[aA]uth=?\([\"'][\w.@-]{1,80}+[\"'], ?(?=[\"'])"
    rf"|(?i:identified (?:with \w{{1,40}} )?by|ConvertTo-SecureString(?: -String)?) (?=[\"']))"
    rf"{_VALUE}",
    re.ASCII,
)
# The label is a string beside the value, as in `name="password" value="…"`.
_BESIDE = re.compile(
    r"(?i:(?:name|key)[\"']?[=:] ?|(?P<call>(?:define|set\w{0,9}|put\w{0,3})\())"
    r"[\"'](?P<label>[\w.:-]{1,80}+)[\"'](?(call), ?|,? ?[\"']?[vV]alue[\"']?[=:] ?)(?=[\"'])"
    rf"{_VALUE}",
    re.ASCII,
)

CUES = Cues(
    """pass pwd secret token key cookie auth bearer identified curl mysql mariadb -cli login mongo
    sqlcmd securestring ldap zip""".split()  # noqa: SIM905
)
"""A line without one of these, which are far quicker to look for, matches no pattern above."""
_LINE = re.compile(r"(?:[^\\\n]++|\\\n?)++")
_IN_ADDRESS = re.compile(r"://[^\s/?;,\"']*+$")
_KEYWORD_ARGUMENT = re.compile(r"=[a-z_.]++(?:,\s|,$|\))")
_WORD_START = re.compile(r"(?:^|[\s;&{(,]|--[\w-]++=)(?:\$(?:env:)?)?(?:[\w-]++\.)*+[\"']?$")
_ENTRY_END = re.compile(r"[ \t\r]*+(?:$|#|\\?[\"'])")


def labelled(text: str, script: Script) -> Iterator[Span]:
    """Where the text has a secret behind a flag, a key, a header or a program's option."""
    yield from _by_line(text, script, _Line)
    strings = script.strings
    for level in (strings.outer, strings.inner):
        values = [each for each in strings.values(level) if not _is_plain(text, each)]
        if values and not script.may_run_phrases:
            spans = {(each.start, each.end) for each in values}
            found = _by_line(_with_stand_ins(text, values), script, _LineWithStandIns)
            yield from filter(spans.__contains__, found)


def _by_line(text: str, script: Script, kind: type["_Line"]) -> Iterator[Span]:
    for found in _LINE.finditer(text):
        if CUES.among(found[0]):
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


class _Line(Line):
    _TRUSTS_RANDOM = True

    def secrets(self) -> Iterator[Span]:
        for found in _LABELLED.finditer(self.text):
            for group in ("value", "new"):
                value = found[group]
                if value and is_secret(found["key"], value) and self._may_mask(found, value):
                    yield found.span(group)
        beside = _BESIDE.finditer(self.text)
        named = (found for found in beside if is_secret(found["label"], found["value"]))
        for found in (*_QUOTED.finditer(self.text), *named):
            if self._allows(found, doubtful=self.may_be_run(found)):
                yield found.span("value")
        for program, option in _PROGRAMS if _ANY_PROGRAM.search(self.text) else ():
            for command in program.finditer(self.text):
                for found in option.finditer(self.text, *command.span()):
                    # In `time -o sshpass -p reboot`, the program's name is only a file's.
                    doubtful = found["link"].endswith(" ") and bool(self.option_before(command))
                    if self._allows(found, doubtful=doubtful):
                        yield found.span("value")

    def _may_mask(self, found: re.Match[str], value: str) -> bool:
        """Judge a key's value by what links the two."""
        key, link, script = found["key"], found["link"], self.script
        if value == key:
            return False  # As in `WHERE api_key=api_key`, which holds for every row.
        if key in script.run_by_name and not (self._TRUSTS_RANDOM and looks_random(value)):
            return False  # As in `npm pkg set scripts.token=reboot; npm run token`.
        if _IN_ADDRESS.search(self.text, max(0, found.start() - 300), found.start()):
            return False  # The value would take the host with it. A URL has a pattern of its own.
        is_tag = link == ":" and not key.lower().startswith("x-")
        if (is_tag or link.isspace()) and key[0] != "-" and not names_a_secret(key):
            return False  # As in `docker rmi my-secret:TAG` and `kubectl delete secret NAME`.
        if key in script.variables and link == "=":
            return not script.executes_text and self._allows(found, doubtful=True)
        if ">" in link:  # To a shell, the value is a file to write over.
            doubtful = not self.text.startswith(f"</{key}>", found.end())
        elif not re.search(r"\s", self.text[found.end("key") : found.start("value")]):
            # One word, so no program.
            doubtful = is_tag or bool(_KEYWORD_ARGUMENT.match(self.text, found.end("key")))
        elif link.startswith(("= ", "=\t")):
            return False  # An empty value, and then a program.
        elif key.startswith("-"):
            if value.startswith("-") or _SWITCH.match(key):
                return False
            doubtful = self.may_be_run(found)
        elif link.isspace():
            doubtful = True
        else:
            doubtful = self.may_be_run(found) or self._is_prose_or_code(found)
        return self._allows(found, doubtful=doubtful or script.executes_text)

    def _allows(self, found: re.Match[str], *, doubtful: bool) -> bool:
        """What holds for every shape. A `doubtful` value is masked only if it looks random."""
        value = found["value"]
        if _NO_SECRET.fullmatch(value) or self.is_handed_on(found):
            return False
        doubtful |= self.may_be_printed_and_run(found) or self.may_lose_its_label(found)
        doubtful |= self.may_start_a_command(found.start("quote" if found["quote"] else "value"))
        return (self._TRUSTS_RANDOM and looks_random(value)) or not doubtful

    def _is_prose_or_code(self, found: re.Match[str]) -> bool:
        """Whether an unquoted value may be a word of a sentence, a type or a variable."""
        value = found["value"]
        if found["quote"] or re.search("[0-9]", value) or found["key"].lower() == "authorization":
            return False
        before = self.text[max(0, found.start() - 40) : found.start()].rstrip(" \t-")
        is_entry = found["link"].strip() == ":" and before[-1:] in ("", '"', "'")
        is_whole = _ENTRY_END.match(self.text, found.end())
        return not (is_entry and is_whole) or len(value) < SHORTEST or "." in value


class _LineWithStandIns(_Line):
    """A word in place of several must also stay one piece of data wherever it goes."""

    _TRUSTS_RANDOM = False  # `aB3;reboot` looks so too.

    def _allows(self, found: re.Match[str], *, doubtful: bool) -> bool:
        if key := found.groupdict().get("key"):
            if key.lower() in self.script.split_variables and not key.startswith("-"):
                return False
            # As in `git rebase -x PASSWORD="a reboot"` and `PAGER=PASSWORD="a reboot"`.
            reach = max(0, found.start() - 80)
            before = _WORD_START.search(self.text[reach : found.start()])
            if not before:
                return False
            doubtful |= self.may_take_code(reach + before.start() + 1)
        return super()._allows(found, doubtful=doubtful)
