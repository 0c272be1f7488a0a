"""Programs that run other programs, or whatever text they are given."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from bot.policy.describers.syntax import ASSIGNMENT
from store.records.facts import Word

Words = Sequence[Word]

SHELL = re.compile(r"(?:ba|z|da|k|a|fi|t?c)?sh|pwsh|powershell|su")
INTERPRETER = re.compile(
    r"(?:i?python|pypy|node|ruby|perl|php|lua)[0-9.]*|nodejs|deno|tsx|ts-node|irb|rscript|osascript"
    r"|psql|mysql|sqlite3|redis-cli|mongosh"
)
_RUNNERS = (
    "npx,bunx,uvx,npm exec,pnpm exec,pnpm dlx,yarn exec,yarn dlx,uv run,poetry run,pipenv run,"
    "pdm run,pipx run,bundle exec,mise exec,mise x,conda run"
)
RUNNERS = frozenset(tuple(name.split()) for name in _RUNNERS.split(","))
"""They run one of the project's tools."""
_OTHERS = (
    "sudo,doas,env,command,builtin,exec,eval,trap,time,nice,ionice,nohup,setsid,stdbuf,xargs,"
    "parallel,watch,strace,ltrace,busybox,caffeinate,unshare,noglob,coproc,script,screen,"
    "nix-shell,git submodule foreach,git bisect run,git rebase"
)
_WITH_OPERAND = (
    "timeout,gtimeout,flock,chroot,taskset,ssh,tmux,direnv exec,docker exec,docker run,podman exec,"
    "podman run,kubectl exec,docker compose exec,docker compose run"
)
_WRAPPERS = (
    dict.fromkeys(RUNNERS, 0)
    | {tuple(name.split()): 0 for name in _OTHERS.split(",")}
    | {tuple(name.split()): 1 for name in _WITH_OPERAND.split(",")}
)
"""Each with how many operands of its own stand before the command."""
_HARMLESS_WRAPPER = re.compile(r"(?:timeout [0-9.]+[smh]?|time(?: -p)?|nice(?: -n [0-9]+)?) ")
_HARMLESS_VARIABLE = re.compile(
    r"(?:LANG|LC_[A-Z]+|TZ|TERM|COLUMNS|CI|NO_COLOR|FORCE_COLOR|NODE_ENV|GOOS|GOARCH|CGO_ENABLED"
    r"|RUST_LOG|RUST_BACKTRACE|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE)=[\w.-]*|(?:GIT_)?PAGER=cat"
)
FILLED_IN = Word("{}", "unknown")
_XARGS = re.compile(r"xargs (?:(?:-[0r]|-[nL] ?[0-9]+|-I ?\{\}) )*")
_NAMES_A_COMMAND = re.compile(
    r"(?is)(?:[\w.]*(?:pager|editor|[._]command|sshcommand|fsmonitor|external(?:_diff)?)"
    r"|--?(?:exec|toolexec|pre))=(.+)"
)
"""A variable, a setting of git or a flag whose value is run."""
_REDIRECTING = re.compile(
    r"--?(?:exec|toolexec|vettool|upload-pack|script-shell|node-options|eval|prefix|cwd"
    r"|manifest-path)(?:=|$)|:::$|SHELL="
)
"""These make a tool run another program or task, or work on another project."""
MANY_TARGETS = ("make", "just", "task", "rake", "gradle", "gradlew", "mvn", "mvnw")


def program_of(words: Words) -> str:
    """Its name without its folder, in lower case, as some file systems ignore case."""
    return words[0].text.rpartition("/")[2].casefold().removesuffix(".exe") if words else ""


def is_harmless_variable(assignment: str) -> bool:
    return bool(_HARMLESS_VARIABLE.fullmatch(assignment))


def without_harmless_wrapper(words: Words) -> Words | None:
    """The command under a wrapper that changes nothing about what it does."""
    front = takewhile(lambda word: " " not in word.text, words[:3])
    found = _HARMLESS_WRAPPER.match("".join(f"{word.text} " for word in front))
    rest = words[found[0].count(" ") :] if found else ()
    return rest if rest and re.fullmatch(r"[\w./][\w./+-]*", rest[0].text) else None


def run_on_listed_files(words: Words) -> tuple[Words, Words] | None:
    """For a plain `xargs` or `find -exec`: what is left of it, and the command that gets files."""
    texts = [word.text if word.kind == "plain" and " " not in word.text else "" for word in words]
    if found := _XARGS.match(" ".join(texts[:8]) + " "):
        return (), words[found[0].count(" ") :]
    if texts[:1] != ["find"] or "-exec" not in texts:
        return None
    start = texts.index("-exec")
    end = next((at for at in range(start, len(texts)) if texts[at] in (";", "+")), 0)
    inner = words[start + 1 : end]
    if not end or texts[end - 1] != "{}" or any(word.kind != "plain" for word in inner):
        return None
    return [*words[:start], Word("-print"), *words[end + 1 :]], inner[:-1]


def runs_more(words: Words, named: int) -> bool:
    """Whether what follows the first words makes it run more than they say: `make test deploy`."""
    rest = [word.text for word in words[named:]]
    has_targets = named > 1 and program_of(words) in MANY_TARGETS
    is_another = has_targets and any(not re.match(r"-|[0-9]+$|\w+=", text) for text in rest)
    return is_another or any(map(_REDIRECTING.match, rest))


def wrapper_of(words: Words) -> tuple[str, ...]:
    name = (program_of(words), *(word.text for word in words[1:3]))
    return next((name[:length] for length in (3, 2, 1) if name[:length] in _WRAPPERS), ())


def inner_commands(words: Words, variables: Words) -> Iterator[Words | str]:
    """All that the command may run, as words or as a script.

    The flags of wrappers are not known, so a word after one may be its value or the program.
    """
    program = program_of(words)
    named = (_NAMES_A_COMMAND.fullmatch(word.text) for word in (*variables, *words))
    yield from (found[1] for found in named if found)
    if SHELL.fullmatch(program) and any(re.fullmatch(r"-\w*c\w*", word.text) for word in words):
        yield from (word.text for word in words[1:] if not word.text.startswith("-"))
    elif program == "find":
        for start, word in enumerate(words, 1):
            if word.text in ("-exec", "-execdir", "-ok", "-okdir"):
                inner = takewhile(lambda one: one.text not in (";", "+"), words[start:])
                yield [FILLED_IN if "{}" in one.text else one for one in inner]
    elif name := wrapper_of(words):
        own, may_be_value = _WRAPPERS[name], False
        added = [FILLED_IN] if program in ("xargs", "parallel") else []
        for start, word in enumerate(words[len(name) :], len(name)):
            if attached := re.match(r"(?s)-(?:S|-split-string=|-command=)(.+)", word.text):
                yield attached[1]
            if word.text.startswith("-") or ASSIGNMENT.match(word.text):
                may_be_value = word.text != "--" and "=" not in word.text
                continue
            if program in ("eval", "ssh", "watch") or re.search(r"[\s;|&]", word.text):
                yield " ".join(one.text for one in words[start:])
            else:
                yield [*words[start:], *added]
            if not may_be_value and (own := own - 1) < 0:
                return
            may_be_value = False


def changes_folder(words: Words) -> bool:
    """Whether it may run its command in another folder."""
    program, texts = program_of(words), [word.text for word in words]
    if program == "find":
        return "-execdir" in texts or "-okdir" in texts
    return program in ("env", "sudo") and any(re.match(r"-\w*[CD]|--ch", one) for one in texts[:4])


def writes_unnamed_files(words: Words) -> bool:
    """Whether it applies a patch, or changes git's settings."""
    program = program_of(words)
    if program == "git":
        return any(word.text in ("apply", "am", "config") for word in words[1:2])
    return program in ("patch", "apply_patch")


def gives_new_names(words: Words) -> bool:
    """Whether it may let a command run under a name that no rule has."""
    program = program_of(words)
    is_git_alias = program == "git" and any("alias." in word.text.casefold() for word in words)
    return is_git_alias or program in ("alias", "hash")


def reads_code_from_input(words: Words) -> bool:
    """Whether it is a shell or an interpreter that is given no script."""
    program, texts = program_of(words), [word.text for word in words[1:]]
    operands = [text for text in texts if not text.startswith("-")]
    if program == "ssh":
        return len(operands) == 1
    if program == "sudo":
        return not operands and bool({"-i", "-s"} & {*texts})
    if not (SHELL.fullmatch(program) or INTERPRETER.fullmatch(program)):
        return False
    if SHELL.fullmatch(program) and not {"--version", "--help"} & {*texts}:
        flags = "".join(text for text in texts if re.fullmatch(r"-\w+", text))
        has_no_script = program == "su" or operands[:1] in ([], ["/dev/stdin"]) or "s" in flags
        return has_no_script and "c" not in flags
    if {"-c", "-e", "-m", "--version", "-V", "--help", "--test"} & {*texts} or texts == ["-v"]:
        return "-i" in texts and program not in ("perl", "ruby")
    takes_no_script = program in ("psql", "mysql", "sqlite3", "mongosh")
    is_told_to = texts[:1] in (["-"], ["-i"], ["/dev/stdin"])
    return not operands or is_told_to or (takes_no_script and len(operands) == 1)
