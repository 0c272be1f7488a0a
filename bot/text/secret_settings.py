"""Secrets without quotes that hold spaces or punctuation, in settings and connection strings.

To a shell, `PASSWORD=one two` runs `two`. So a value that a shell would take apart is masked only
where the text around it shows that it is data, and never in an argument that holds a command.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator

from bot.text.secret_keys import is_secret, names_a_secret
from bot.text.shell_text import Script, is_like_a_command
from bot.text.text_search import Span

_HOLDS_A_COMMAND = re.compile(
    r"(?i)command|cmd|script(?!ion)|shell|bash|code|exec|run$|arg[suv]|entrypoint|program"
    r"|stdin|chars|query|sql$|statement"
)
_HOLDS_SETTINGS = re.compile(r"(?i)env|config|setting|properties|header|variable")
_WRITES_A_FILE = re.compile(
    r"cat >>? ?[\w./~-]++ << ?(['\"]?)(\w++)\1\n(?:(?!\2$|.*\$\()[^\n\\`]*+\n)*+\2\s*+",
    re.MULTILINE,
)
"""A command that is nothing but a file's content."""

_FILE_IN_TEXT = re.compile(r"^(?:\*\*\* \w+ (?:File|to):|\+\+\+|cat >>?) ?(\S++)", re.MULTILINE)
_DATA_FILE = re.compile(
    r"(?i)(?:\.env(?:\.(?!\w*sh$)\w++)*+|\.(?:ini|cfg|conf|config|cnf|properties|ya?ml|toml|json|xml"
    r"|txt|md)|credentials|^/dev/null)$"
)
_SAYS_MORE = re.compile(
    r"[\s&;,][\w.-]++(?:=[^=\s]|: )|\s(?:[$€£]?\d[\d,.]{2}|[^\s@]++@\w[\w-]*+\.\w|\w++/\w)"
)
"""Another field, or a word that is an amount, an address or a path."""
_CALL = re.compile(r"\w\(")

_ENTRY = re.compile(
    r"^(?P<front>[ \t+-]*+(?:export )?)(?P<key>[\w.-]{1,80}+)"
    r"(?P<link>=(?!\s)|(?::|[ \t]++=)[ \t]++)(?P<value>[^\r\n]*+)"
    r"(?:(?=\r?\n[ \t+-]*+value: (?P<below>[^\r\n]*+)))?",
    re.MULTILINE,
)
_SETTINGS_LINE = re.compile(
    r"[ \t+-]*+(?:(?P<counts>(?:export )?(?!(?:\w*script|run|commands):)[\w.-]++ *+(?:=|:\s|:$)"
    r"|\[[^\]]*+\]\s*+$|\*\*\* |@@)|#(?!!)|;|\s*+$)|[+-]{3} |diff |index |cat >|[A-Z]++$"
)
_BLOCK = re.compile(r"(?:^(?!```)[^\n]*+(?:\n|\Z))++", re.MULTILINE)
_WORD = r"\w[\w!@%*+?^~=/.:#-]*+"
_WORDS = re.compile(rf"{_WORD}(?: ++{_WORD})++")
_COOKIES = re.compile(rf"{_WORD}(?:; ?[\w.-]++=(?:{_WORD})?)++")
_ONE_WORD = re.compile(rf"[\"']?({_WORD})[\"']?")
_CODE = re.compile(
    r"^[\"'\[{&*!|>]|^[\w.]++[(\[].*[)\]]$|[,;{(\\]$|\s[|=&+?]++\s|, \w++[=:]|[\"']\s"
)
"""A value that has quotes, is YAML's own syntax, or is an expression or a type of a program."""
# To SQL, `password:` is a label and `password =` a condition, after which a statement may come.
_SQL = re.compile(
    r"\b(?i:x?or|is|union|drop|delete|truncate|update|insert|alter|create|grant|revoke|deny"
    r"|exec|execute|shutdown|kill|restore|dbcc)\b"
)
_EXPRESSION = re.compile(r"\b(?:and|if|in|not|as|await|new|lambda|yield)\b")
_SCHEME = re.compile(r"(?i:bearer|basic|token|apikey|bot|ssws) ++(?=\S++$)")
_ENCLOSED = re.compile(
    r"<(?P<tag>[\w.-]{1,80}+)>(?P<text>[^<>\n]++)</(?P=tag)>"
    r"|^(?P<indent>[ \t]*+)(?P<key>[\w.-]{1,80}+): [|>][-+]?\r?\n"
    r"(?P=indent)[ \t]++(?P<lines>[^\r\n]++(?:\r?\n(?P=indent)[ \t][^\r\n]++)*+)",
    re.MULTILINE,
)

_HAS_A_SEMICOLON = re.compile(r"^[^;\n]*+;.*", re.MULTILINE)
_PAIR = re.compile(
    r"(?:^|(?<=[;\"'=]))[ ]?(?P<key>\w{1,40}+) ?=(?P<gap> ?)(?=(?P<value>"
    r"\{(?:[^}\n]|\}\}){1,500}+\}|[^\s;\"'\[{][^;\"'\r\n]{0,500}+)(?P<end>[;\"'\r\n]|$))",
    re.MULTILINE,
)
_CONNECTS = re.compile(
    r"(?i)\b(?:server|data source|host|driver|dsn|provider|database(?:name)?|initial catalog|uid"
    r"|user(?: ?id|name)?|endpoint) ?=[^;\n]{0,300}+;"
    r"|; ?(?:server|data source|host|database|uid) ?="
)
_STARTS_WITH_PAIRS = re.compile(r"(?:[ \t-]*+[\w.]++: )?(?:\w[\w .]*+=[^;\n]*+;|jdbc:[^;\s]*+;)*+")
_TAKES_CODE = re.compile(r"(?i)(?:\s-[a-cf-z] |(?:pager|editor|command|cmd|exec|foreach)[= ])$")


def may_be_a_script(path: str) -> bool:
    return not _DATA_FILE.search(path[-80:])


def values(text: str, script: Script, key: str) -> Iterator[Span]:
    """`key` is that of the argument which holds the text, if one does."""
    is_command = bool(_HOLDS_A_COMMAND.search(key[-80:])) and not _WRITES_A_FILE.fullmatch(text)
    is_data = True if _HOLDS_SETTINGS.search(key[-80:]) else None
    if any(map(may_be_a_script, _FILE_IN_TEXT.findall(text))):
        is_command, is_data = True, False
    found = [
        *_of_entries(text, script, is_command, is_data),
        *_of_connections(text, script, is_command),
        *(() if is_command else _enclosed(text)),
    ]
    if found and not script.may_run_phrases:
        yield from (span for span in found if not is_like_a_command(text[slice(*span)]))


def _of_entries(text: str, script: Script, is_command: bool, known: bool | None) -> Iterator[Span]:
    """Lines of .env, .ini, .properties or YAML, and headers. `known` says whether they are data."""
    for block in _BLOCK.finditer(text):
        is_data = known
        for entry in _ENTRY.finditer(text, *block.span()):
            key, start = entry["key"], entry.start("value")
            value = entry["value"].partition(" #")[0].rstrip()
            if key == "name" and entry["below"] and is_secret(value, below := entry["below"]):
                if word := _ONE_WORD.fullmatch(below):
                    yield entry.start("below") + word.start(1), entry.start("below") + word.end(1)
                elif _WORDS.fullmatch(below):
                    yield entry.span("below")
            if not is_secret(key, value.replace(" ", "") if key.isupper() else value):
                continue
            if _ONE_WORD.fullmatch(value) or _SCHEME.match(value) or _CODE.search(value):
                continue
            if text.endswith("\\\n", 0, entry.start()) or key.lower() in script.split_variables:
                continue
            if is_data is None:
                is_data = _is_settings(block[0])
            if _is_all_value(entry, value, is_command=is_command, is_data=is_data):
                yield start, start + len(value)


def _is_settings(text: str) -> bool:
    lines = [_SETTINGS_LINE.match(line) for line in text.splitlines()]
    return all(lines) and sum(bool(line and line["counts"]) for line in lines) > 1


def _is_all_value(entry: re.Match[str], value: str, *, is_command: bool, is_data: bool) -> bool:
    key, link = entry["key"], entry["link"]
    is_words = bool(_WORDS.fullmatch(value))
    may_be_code = _EXPRESSION.search(value) if is_words else re.search(r"[\s(\[]", value)
    if link.strip() == "=" != link and may_be_code:
        return False
    if key.lower().endswith("cookie") and _COOKIES.fullmatch(value):
        return not is_command
    if _SAYS_MORE.search(value) or _CALL.search(value):
        return False
    if is_data and not is_command and not _SQL.search(value.partition(";")[2]):
        return bool(value)
    if link == "=" and key.isidentifier() and not (is_data and entry["front"].strip("export \t")):
        return False  # An assignment, and then a program.
    is_prose = not (is_data or re.search(r"(?i)pass|^x-|auth", key) or re.search("[0-9]", value))
    return is_words and not (is_prose or _SQL.search(value))


def _enclosed(text: str) -> Iterator[Span]:
    """In an element of XML, or in a block of YAML."""
    for found in _ENCLOSED.finditer(text):
        is_run = found["lines"] and is_like_a_command(f"\n{found['lines']}")
        says_more = _SAYS_MORE.search(found["text"] or found["lines"])
        if names_a_secret(found["tag"] or found["key"]) and not (is_run or says_more):
            yield found.span("text" if found["tag"] else "lines")


def _of_connections(text: str, script: Script, is_command: bool) -> Iterator[Span]:
    """As ADO.NET, ODBC and JDBC write them: `Server=db;Password=one two;`."""
    quoted = None
    lines = (found.span() for found in _HAS_A_SEMICOLON.finditer(text))
    for pair in (found for span in lines for found in _PAIR.finditer(text, *span)):
        key, (start, end) = pair["key"], pair.span("value")
        if not (key.lower() == "pwd" or names_a_secret(key)):
            continue
        before = text[max(0, pair.start() - 500) : pair.start()].rpartition("\n")[2]
        line = before + text[pair.start() : end + 300].partition("\n")[0]
        if not _CONNECTS.search(line):
            continue
        is_word = not pair["gap"] and _ONE_WORD.fullmatch(pair["value"])
        if not (is_word or pair["end"].strip() or _STARTS_WITH_PAIRS.fullmatch(before)):
            continue  # The rest of a sentence may follow it.
        if not is_word and (is_command or script.strings.is_read_again):
            quoted = _data_in_quotes(text, script) if quoted is None else quoted
            at = bisect_right(quoted, (start, len(text)))
            if not (at and end <= quoted[at - 1][1]):
                continue
        is_run = pair["gap"] and is_like_a_command(f"\n{pair['value']}")
        says_more = _SAYS_MORE.search(pair["value"])
        if not (is_run or says_more or key.lower() in script.split_variables):
            yield start, end


def _data_in_quotes(text: str, script: Script) -> list[Span]:
    strings = script.strings
    each = ((one.start, one.end) for one in strings.outer if not strings.readings_before(one.start))
    return [
        span for span in each if not _TAKES_CODE.search(text, max(0, span[0] - 12), span[0] - 1)
    ]
