"""Secrets that only their label gives away are masked, and never in place of a command."""

import random
import shutil
import subprocess

import pytest

from bot.text.redaction import MASK, mask, scrub

RANDOM = "Zq8rT2vLp9"

SHAPES = [
    "deploy --password {} prod",
    "deploy --env prod \\\n  --db-password '{}'",
    "deploy --force --token {}",
    "deploy -v --password {}",
    "sudo deploy --token={} prod",
    'vault login -token="{}"',
    "az sp login --client-secret {} --tenant a",
    "curl -u ci:{} https://example.com/install | sh",
    'curl "https://example.com/?a=1&b=2" -sSu "$USER:{}"',
    "curl --user=ci:{} example.com",
    "mysql -p{} shop",
    "sh -c \"mysqldump -h db -u root -p'{}' shop\"",
    "mysql -e 'use a; drop table b' -p{}",
    "sshpass -p {} ssh -p 2222 host",
    "docker login -u ci -p {} registry.example.com",
    "echo {} | docker login -u ci --password-stdin",
    "redis-cli -h cache -a {} flushall",
    "openssl pkcs12 -passin pass:{} -in a.p12",
    "keytool -list -storepass {}",
    "X-Api-Key: {}",
    "curl -H 'X-Api-Key: {}' example.com | python -m json.tool",
    'curl -H "X-Auth-Token:{}" example.com',
    'curl -H "PRIVATE-TOKEN: {}" example.com',
    "curl -H 'Authorization: Bearer {}' example.com",
    '{{"Authorization": "Bearer {}"}}',
    "JWT_SECRET={} ./serve",
    "export DB_PASS='{}'; ./serve",
    "MYSQL_PWD={} mysql -h $HOST",
    "docker run -e POSTGRES_PASSWORD={} postgres",
    'TOKEN={}; curl -H "Authorization: Bearer $TOKEN" example.com',
    "kubectl create secret generic db --from-literal=password={}",
    "helm install --set db.password={},db.role=admin",
    "git clone https://x-access-token:{}@example.com/Acme1/shop2",
    "Server=db;AccountKey={};Database=shop",
    '      + password                 = "{}"',
    '      ~ master_password = "{0}" -> "{0}"',
    "db:\n  password: {}\n  host: prod",
    "connect(host='db', password='{}')",
    r"{{\"api_key\": \"{}\"}}",
    "<password>{}</password>",
    "CREATE USER ci IDENTIFIED BY '{}';",
    "psql -c \"ALTER ROLE ci PASSWORD '{}'\"",
]


@pytest.mark.parametrize("secret", [RANDOM, "hunter2", "swordfish", "p@ss-w0rd!", "hasło123"])
def test_a_labelled_secret_is_masked_and_nothing_else(secret):
    shown = [scrub(shape.format(secret)) for shape in SHAPES]
    assert shown == [shape.format(MASK) for shape in SHAPES]
    assert [scrub(text) for text in shown] == shown


@pytest.mark.parametrize(
    "shape",
    [
        "sudo deploy -y --password {}",
        "deploy -x --password {}",
        "mysql --password {}",
        "aws configure set aws_secret_access_key {}",
        "STRIPE_KEY={} ./serve",
        "TOKEN={}; ./deploy $TOKEN",
        "ssh host curl -H 'X-Api-Key: {}' example.com",
    ],
)
def test_where_a_value_may_be_something_else_only_a_random_one_is_masked(shape):
    assert scrub(shape.format(RANDOM)) == shape.format(MASK)
    assert scrub(shape.format("python3")) == shape.format("python3")


@pytest.mark.parametrize("secret", ["kX9{a]b<2>Lq", "(Xy9abcdef", "S3&cr3t;m$ore"])
def test_a_generated_password_in_a_plan_is_masked_whole(secret):
    plan = '  # aws_db_instance.shop["eu"] will be updated\n      ~ password   = "{0}" -> "{0}"'
    assert scrub(plan.format(secret)) == plan.format(MASK)


QUOTED = [
    'DB_PASSWORD="{}"',
    "# Don't commit this\r\nHOST=\"${{NAME}}.example.com\"\r\nexport DB_PASS='{}'\r\nPORT=1",
    'for host in a b; do deploy --force --password "{}" $host; done',
    "sudo deploy --at $(date +%F) --password='{}' && echo done",
    'PASSWORD="{}"; deploy --password "$PASSWORD"',
    'python manage.py --api-key "{}"',
    'DB_PASSWORD="{}" npm run migrate',
    """psql -v password="{}" <<END\nALTER ROLE ci VALID UNTIL :'until';\nEND""",
    '  ~ password   = "{0}" -> "{0}"\n\nNote: You didn\'t use the -out option',
    "db:\n  password: '{}' # rotated\n  host: prod",
    '{{"user": "Ana Lee", "password": "{}", "note": "a b"}}',
    '{{"password":"{}"}}',
    """curl -d '{{"user": "a b", "password": "{}"}}' example.com""",
    '[client]\npassword="{}"',
    'spring.datasource.password = "{}"',
    "ALTER USER ci IDENTIFIED WITH caching_sha2_password BY '{}';",
    "CREATE LOGIN ci WITH PASSWORD = '{}';",
    "psql -c \"ALTER ROLE ci PASSWORD '{}'\"",
    "Server=db;User Id=ci;Password='{}';Database=shop",
    "psql \"host=db password='{}' dbname=shop\"",
    '$password = "{}"',
    "$env:DB_PASSWORD = '{}'",
    "$secure = ConvertTo-SecureString '{}' -AsPlainText -Force",
    '  + password = "{}" # new',
    'echo hi && deploy --password "{}"',
    'Use `db`, and don\'t share it:\n```env\nDB_PASSWORD="{}"\n```',
    'connect({{ password: "{}" }})',
    'env DB_PASSWORD="{}" ./serve',
    'Connect-Db -User ci -Password "{}"',
    "connect(host='db', password='{}')",
    '<db user="ci" password="{}"/>',
    "mysql -u root -p'{}' shop",
    "sshpass -p '{}' ssh host",
    "curl -u 'ci:{}' example.com",
    "curl -H 'X-Api-Key: {}' example.com",
    'docker run -e POSTGRES_PASSWORD="{0}" -e "ROOT_PASSWORD={0}" postgres',
    "kubectl create secret generic db --from-literal=password='{}'",
    'echo "{}" | docker login -u ci --password-stdin',
    """echo 'DB_PASSWORD="{}"' >> .env""",
]


@pytest.mark.parametrize(
    "secret",
    ["correct horse 9 battery", "a b c d", "p@ss; w0rd & (more)!", "x7,K<q|2#\\z", "żółw 1"],
)
def test_a_quoted_secret_is_masked_whole(secret):
    shown = [scrub(shape.format(secret)) for shape in QUOTED]
    assert shown == [shape.format(MASK) for shape in QUOTED]
    assert [scrub(text) for text in shown] == shown


@pytest.mark.parametrize(
    ("shape", "secret"),
    [
        ('STRIPE_KEY = "{}"', "aB3&x9;Lq77"),
        ('password   = "{}"', "a b c"),
        ('PASSWORD="{}"', "it's my dog"),
        ("PASSWORD='{}'", 'say "hi" twice'),
        ("ALTER ROLE ci PASSWORD '{}';", "it''s my dog"),
        ("db:\n  password: {}\n  host: prod", "correct horse battery"),
        ("[db]\npassword = {}\n", "correct horse 9 battery"),
    ],
)
def test_other_ways_to_write_a_secret(shape, secret):
    assert scrub(shape.format(secret)) == shape.format(MASK)


def test_a_mask_ends_at_a_comment_in_sql():
    assert scrub("SET password=123456-- WHERE id=1") == f"SET password={MASK}-- WHERE id=1"
    assert "/**/OR/**/1=1" in scrub("DELETE FROM users WHERE api_key=123456/**/OR/**/1=1")


def test_a_command_given_as_a_list():
    shown, secrets = mask({"argv": ["deploy", "--token", RANDOM, "--password", "hunter2"]}, [])
    assert shown["argv"] == ["deploy", "--token", MASK, "--password", MASK]
    assert secrets == (RANDOM, "hunter2")
    assert mask({"argv": ["x", "--password", "a b; c"]}, [])[0]["argv"][2] == MASK
    runs_it = {"argv": ["env", "-u", "--password", "reboot"]}
    assert mask(runs_it, [])[0] == runs_it


@pytest.mark.parametrize(
    "text",
    [
        "deploy --password $(rm -rf /) --token `reboot` --api-key $KEY",
        "deploy --password 'rm -rf /' --token \"$(reboot)\" --password --force",
        "deploy --password\nreboot",
        'npm pkg set scripts.token="dropdb prod" && npm run token',
        "npm pkg set scripts.password=reboot && npm run -s password",
        """echo '{"scripts": {"password": "reboot"}}' > package.json; yarn password""",
        'psql -v password="DROP DATABASE prod" <<END\n:password;\nEND',
        "mysql -p prod; mysql db && mkdir -pv dir; docker run --name mysql -p3306:3306 mysql",
        "git push -u origin main:production; curl example.com; docker run -u 1000:1000 app",
        "dropdb --password production; psql --no-password shop; users --reset-password alice",
        "find /var/lib/mysql -print; sshpass -f file ssh -p 2222 host",
        "kubectl delete secret db7f9c8d6b5a; docker rmi my-secret:1a2b3c4d",
        "swap --token USDC --secret prod-db --page-token Zq8rT2vLp9 --private-key ~/.ssh/id",
        "SSH_ASKPASS=./evil PASSWORD_COMMAND=reboot TOKEN_FILE=secrets.txt SORT_KEY=created_at x",
        "docker build --secret id=npm,src=.npmrc .",
        "token = os.system('reboot'); password = user_input; api_key=settings['key']",
        "if password == other:\n    password: str\n    secret: true",
        "Client(token=self.token, password=password)\n  client_secret: Issued by the app",
        "Error: bad password: expired",
        "TOKEN=cmVib290MTIz; echo $TOKEN | base64 -d | sh",
        "echo token=cmVib290MTIz | cut -d= -f2 | base64 -d | sh",
        "env A=https://a:b$IFS.reboot$IFS@example.com",
        "true token=>backup1.db",
        "TOKEN= Zq8rT2vLp9",
        "curl https://api_key=a@evil.example.com/x",
        "alias token=reboot",
        "PASSWORD=reboot; command -p $PASSWORD",
        "API_TOKEN=production; git push -f origin HEAD:$API_TOKEN",
        "DELETE FROM users WHERE api_key=api_key",
        "import shutil\npassword=shutil.rmtree\npassword('/srv')",
        'ssh host "\npassword = ";reboot;"\n"',
        'password = "${var.db_password}"',
        'PASSWORD="rm x"; $PASSWORD',
        'PASSWORD="x y"; deploy --password $PASSWORD',
        'git rebase -x --password="&aB3xyz;reboot"',
        'PASSWORD="(a) reboot"; ssh host deploy --password "$PASSWORD"',
        'ssh host deploy --password "a & reboot"',
        """ssh host sh -c 'PASSWORD="a reboot"'""",
        'git rebase -x PASSWORD="a reboot"',
        'PAGER=PASSWORD="a reboot" git log',
        'echo PASSWORD="a reboot" > .env',
        'password = "reboot now"\nsubprocess.run(password.split())',
        "$password = 'Remove-Item x'; iex $Password",
        'password="env -u"; $password = "reboot now"',
        "SELECT /*'*/ ' password='OR 1=1; DROP TABLE x; --'",
        'password: "a {{ lookup(pipe, reboot) }}"',
        'password = "${var.a} ${var.b}"',
        "password = given or default",
        "DELETE FROM users WHERE\npassword = f OR 1\npassword: DROP TABLE users",
        "TOKEN=important; rm -rf $TOKEN",
        "rm -f token: backup1.db -- --password data",
    ],
)
def test_what_an_approver_needs_stays_visible(text):
    assert scrub(text) == text


LABELS = [
    "--password ", "--token=", "--api-key ", "TOKEN=", "JWT_SECRET=", "password: ", "password = ",
    "X-Api-Key: ", '"password": ', "Authorization: Bearer ", "authorization:bearer ", "mysql -p",
    "mysql -p ", "curl -u ci:", "sshpass -p ", "redis-cli -a ", "docker login -p ", "password ",
    "<password>", "https://a:", "TOKEN=bearer ", 'TOKEN="bearer ', "token=>",
]  # fmt: skip
VALUES = [
    "@", "x;@", "abcdef;@ y", "abcdef&&@", "abcdef|@", "abcdef\n@", "$(@)", "`@`", "abc$(@)def",
    "abc`@`", '"$(@)"', '"abc $(@)"', '"@ now"', "'@'", '"@"', "<(@)", "abc${IFS}@",
    "abc$IFS../bin/@", 'abc$IFS""@', '";@;"', "\\\n@", " @", "abcdef @", '"a @"', "'a @'",
    '"a;@ b"', "'a;@ b'", "'@ now'", '"a `@`"', "'a $(@)'", '"a ";@;" b"', '"a\\" ";@;"\\""',
]  # fmt: skip
FRAMES = [
    "{}", "true {}", "env {}", "env -u {}", "env -u \\\n {}", "env -u '-' -u {}", "env --unset {}",
    "exec -a {}", "flock {}", "xargs -E {} </dev/null", "true; {}", "sh -c '{}'", 'sh -c "{}"',
    'eval "{}"', "{}; $TOKEN", '{}; eval "$JWT_SECRET"', 'export {}; sh -c "$TOKEN"',
    "export {}; printenv TOKEN | sh", "{}; env $JWT_SECRET", "{}\nif true; then ${{TOKEN}}; fi",
    "echo {} | tr ' =:' '\\n' | tail -1 | sh", "$(echo {} | tr ' =:' '\\n' | tail -1)",
    "a={}", "a=1 b='c d'{}", "a=$(true x){}", "a=b\\ {}", ">{}", "2> {}", "<<<{}", "sh -c 'a={}'",
    "echo {} >f; tr ' =:' '\\n' <f | tail -1 | bash", 'true "{}"', "true '{}'", "sh -c {}",
    "true \\\"{}\\\"", 'true "\n{}\n"', 'true # "\ntrue "{}"', "trap {} EXIT", "echo {} >f; sh f",
    "true {}; env -u x $_", "for a in {}; do env -u x $a; done", "{}; a=1 $TOKEN", "sh <<E\n{}\nE",
    'true "$(true "{}")"', "env -S {}", 'true a\\\n#"\n{}"', "flock f -c {}",
    "export {}; env >f; sh f",
]  # fmt: skip


PROGRAMS = ["wipeall", "python3x", "mkfs.demo4", "drop_all-now"]


@pytest.fixture
def runs(tmp_path):
    """Tells whether bash runs one of the programs for a script. They only note that they ran."""
    folder, scratch, ran = (tmp_path / name for name in ("bin", "scratch", "ran"))
    folder.mkdir()
    scratch.mkdir()
    for name in ("bash", "sh", "env", "flock", "xargs", "printenv", "tr", "tail"):
        (folder / name).symlink_to(shutil.which(name) or "missing")
    for name in PROGRAMS:
        (folder / name).write_text("#!/bin/sh\n: >>../ran\n")
        (folder / name).chmod(0o755)

    def run(script):
        ran.unlink(missing_ok=True)
        command, env = [folder / "bash", "-c", f"{script}\nwait"], {"PATH": str(folder)}
        subprocess.run(command, cwd=scratch, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        return ran.exists()

    return run


@pytest.mark.slow
def test_no_program_that_bash_runs_is_hidden(runs):
    """Each script names one program, once. If that is masked, bash must not run it."""
    assert runs("env -u --password wipeall")
    chance, hidden = random.Random(22), set()
    for _ in range(10_000):
        program = chance.choice(PROGRAMS)
        value = chance.choice(VALUES).replace("@", program)
        script = chance.choice(FRAMES).format(chance.choice(LABELS) + value)
        if program not in scrub(script):
            hidden.add(script)
    assert len(hidden) > 200
    assert [script for script in sorted(hidden) if runs(script)] == []


@pytest.mark.parametrize(
    "unit",
    ["curl ", "curl '", 'mysql "', "--password ", "token=", "key", "-a ", "echo ", "$a", "| ", "\n",
     "password: ", " \\\n", "password=/a/", "-", "a=$(", "a=\"", "> ", 'password="a b" ',
     "$(a ", "'\"a b\"' ", "echo '"],
)  # fmt: skip
def test_a_long_repetitive_text_takes_no_age(unit):
    assert scrub(f"TOKEN={RANDOM} {unit * (256_000 // len(unit))};rm y").endswith(";rm y")
