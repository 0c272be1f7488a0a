"""Programs that run other programs, or whatever text they are given."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from bot.policy.describers.syntax import ASSIGNMENT
from bot.policy.describers.usage import names
from store.records.agent_tools import FOLDER_FLAGS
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
_RUNNER_PROGRAMS = {name[0] for name in RUNNERS}
_FOLDER_FLAG = re.compile(rf"(?s)(?:-C|(?:{'|'.join(FOLDER_FLAGS)})(?:=|$))(.*)")
_OTHERS = (
    "sudo,doas,env,command,builtin,exec,eval,trap,time,nice,ionice,nohup,setsid,stdbuf,xargs,"
    "parallel,watch,strace,ltrace,busybox,caffeinate,unshare,noglob,coproc,script,screen,"
    "nix-shell,git submodule foreach,git bisect run"
)
_WITH_OPERAND = (
    "timeout,gtimeout,flock,chroot,taskset,ssh,tmux,direnv exec,docker exec,docker run,podman exec,"
    "podman run,kubectl exec,docker compose exec,docker compose run"
)
_WRAPPERS = (
    dict.fromkeys(RUNNERS, 0)
    | {tuple(name.split()): 0 for name in _OTHERS.split(",")}
    | {tuple(name.split()): 1 for name in _WITH_OPERAND.split(",")}
    | {("git", "rebase"): 2}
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
    r"|manifest-path|basetemp|install-types)(?:=|$)|:::$|SHELL="
    r"|.*(?:[.-](?:runner|linker|extld)|rustc-wrapper) ?="
)
"""These make a tool run another program or task, work on another project, or empty a folder."""
_TAKES_VALUE = {"ssh": r"-[46AnqtTv]*[bcDEeFIiJLlmOopQRSWw]", "shell": r"[-+]\w*[oO]|--rcfile"}
_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_HARMLESS_GIT_OPTION = re.compile(
    r"-C .*|-P|--no-pager|--no-optional-locks"
    r"|-c (?:core\.pager=cat|(?:color\.\w+|core\.quote[pP]ath)=\w+)",
    re.DOTALL,
)
MANY_TARGETS = ("make", "just", "task", "rake", "gradle", "gradlew", "mvn", "mvnw")
_SAME_TASK = re.compile(
    r"-[Bknqs]*j?[0-9]*|[0-9]+|--(?:jobs=?[0-9]*|keep-going|no-print-directory|quiet|silent|info)"
    r"|(?:V|VERBOSE|DEBUG|\w*ARGS|TESTS?|PKGS?|FILTER|-Dtest)=[\w ./:,=-]*"
)
"""What those may be given. Any other flag or variable may name a program or a file of tasks."""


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


def without_git_options(words: Words) -> tuple[Words, Words, bool]:
    """Also the folders that they move to, and whether that is all that they change."""
    start, folders, is_plain = 1, list[Word](), True
    while start + 1 < len(words) and words[start].text.startswith("-"):
        option = words[start : start + 1 + (words[start].text in _GIT_OPTIONS_WITH_VALUE)]
        folders += option[1:] if option[0].text == "-C" else []
        is_plain &= bool(_HARMLESS_GIT_OPTION.fullmatch(" ".join(word.text for word in option)))
        start += len(option)
    return [words[0], *words[start:]], folders, is_plain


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
    is_another = has_targets and not all(map(_SAME_TASK.fullmatch, rest))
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
    if SHELL.fullmatch(program) and _has_c(words):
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
    elif program.startswith("git-") and program[4:] in names("git commands"):
        yield [Word("git"), Word(program[4:]), *words[1:]]
    elif starts := [at for at, word in enumerate(words) if (program, word.text) in RUNNERS]:
        yield [words[0], *words[starts[0] :]]  # As in `uv -q run`.
    else:  # Any program may be a wrapper, and a shell with -c after it is sure to be run.
        for start in range(1, len(words) - 2):
            if SHELL.fullmatch(program_of([words[start]])) and _has_c(words[start : start + 4]):
                yield words[start:]
                return


def _has_c(words: Words) -> bool:
    return any(re.fullmatch(r"-\w*c\w*", word.text) for word in words)


def folders_inside(words: Words) -> Iterator[Word]:
    """Other folders that it may run its command in. As for `cd`, "-" is one that is not known."""
    program, texts = program_of(words), [word.text for word in words]
    moves = program in ("env", "sudo") and any(re.match(r"-\w*[CD]|--ch", one) for one in texts[:4])
    if moves or (program == "find" and {"-execdir", "-okdir"} & {*texts}):
        yield Word("-")
    for word, after in pairwise(words) if program in _RUNNER_PROGRAMS else ():
        if found := _FOLDER_FLAG.fullmatch(word.text):
            yield Word(found[1], word.kind) if found[1] else after


def writes_unnamed_files(words: Words) -> bool:
    """Whether it applies a patch, changes git's settings, or leaves a job for later."""
    program = program_of(words)
    if program == "git":
        return any(word.text in ("apply", "am", "config") for word in words[1:2])
    is_for_later = program in ("at", "crontab") and Word("-l") not in words[-1:]
    return is_for_later or program in ("patch", "apply_patch")


def gives_new_names(words: Words) -> bool:
    """Whether it may let a command run under a name that no rule has."""
    program = program_of(words)
    is_git_alias = program == "git" and any("alias." in word.text.casefold() for word in words)
    return is_git_alias or program in ("alias", "hash")


def may_be_git_alias(words: Words) -> bool:
    named = without_git_options(words)[0][1:2] if program_of(words) == "git" else ()
    return any(word.text not in names("git commands") and word.text[:1] != "-" for word in named)


def reads_code_from_input(words: Words) -> bool:
    """Whether it is a shell or an interpreter that is given no script."""
    program, texts = program_of(words), [word.text for word in words[1:]]
    flag = _TAKES_VALUE.get("shell" if SHELL.fullmatch(program) else program, "(?!)")
    free = (text for before, text in pairwise(["", *texts]) if not re.fullmatch(flag, before))
    operands = [text for text in free if not text.startswith("-")]
    if program == "ssh":
        return len(operands) == 1 and not {"-N", "-G"} & {*texts}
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
