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
    "machine example.com login ci password {}",
    "db.example.com:5432:shop:ci:{}",
    "ENV DB_PASSWORD {}",
    "jdbc:oracle:thin:scott/{}@db:1521/shop",
    "ci:{}@tcp(db:3306)/shop",
    "DSN=shop;UID=ci;PWD={}",
    "- name: DB_PASSWORD\n  value: {}",
    '{{"name": "DB_PASSWORD", "value": "{}"}}',
    '<add key="ApiKey" value="{}" />',
    'os.environ["API_KEY"] = "{}"',
    "define('DB_PASSWORD', '{}');",
    'const apiKey: string = "{}";',
    "requirepass {}",
    "Authorization: ApiKey {}",
    "curl -b 'session={}' example.com",
    "gh secret set DEPLOY --body {}",
    "aws ssm put-parameter --name /db --type SecureString --value {}",
    "aws secretsmanager create-secret --name db --secret-string {}",
    "htpasswd -b users ci {}",
    "echo 'ci:{}' | chpasswd",
    "ldapsearch -x -w {}",
    "unzip -P {} a.zip",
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


UNQUOTED = [
    "Server=db;Password={};",
    "Password={};Data Source=db;User ID=ci",
    "Driver={{ODBC Driver 18}};Uid=ci;Pwd={}",
    "jdbc:sqlserver://db:1433;user=ci;password={};encrypt=true",
    "Please use Server=db; Password={}; and tell me",
    '{{"Default": "Server=db;Password={}"}}',
    "conn: Host=db;Password={}",
    "# Local\r\nHOST=db\r\nexport DB_PASSWORD={}\r\n",
    "Like this:\n```env\nJWT_SECRET={} # new\nPORT=1\n```\nThanks",
    "@@ -1 +1,2 @@\n HOST=db\n+DB_PASSWORD={}",
    "environment:\n  - POSTGRES_PASSWORD={}",
    "spring.datasource.password={}",
    "[db]\npassword = {}",
    "db:\n  client_secret: {}",
    "- name: DB_PASSWORD\n  value: {}",
    "password: |\n  {}\nhost: db",
    "<password>{}</password>",
    "GET / HTTP/1.1\nX-Api-Key: {}",
]


@pytest.mark.parametrize("secret", ["one two 3", "correct horse battery", "żółw k9! x.y"])
def test_an_unquoted_secret_is_masked_whole(secret):
    shown = [scrub(shape.format(secret)) for shape in UNQUOTED]
    assert shown == [shape.format(MASK) for shape in UNQUOTED]
    assert [scrub(text) for text in shown] == shown


@pytest.mark.parametrize(
    ("key", "shape", "secret"),
    [
        ("dsn", "Uid=ci;Pwd={};Server=db", "{a;b}} c}"),
        ("content", "DB_PASSWORD={}\nPORT=1", "k9&(c);x<y"),
        ("content", "[db]\npassword = {}", "k9,b;c"),
        ("env", "DB_PASSWORD={}", "one two 3"),
        ("text", "Cookie: {}", "theme=dark; session=k9"),
        ("text", "postgres://ci:{}@db/shop", "k9#a?b"),
        ("text", "https://a.example.com/c?sv=1&sig={}&se=1", "AbCdEfGh%2B12345678%3D"),
        ("text", '{{"auths": {{"a": {{"auth": "{}"}}}}}}', "Y2k6aHVudGVyMg=="),
        ("text", "Use {}", "hf_" + "a1" * 17),
        ("command", 'migrate --connection "Server=db;Password={};"', "one two 3"),
        ("command", "docker run -e 'CONN=Server=db;Password={}' app", "one two 3"),
        ("command", "cat > .env <<'EOF'\nHOST=db\nDB_PASSWORD={}\nEOF", "one two; 3"),
        ("command", "*** Begin Patch\n*** Add File: .env\n+PASSWORD={}\n*** End Patch", "a b 3"),
    ],
)
def test_a_secret_in_an_argument(key, shape, secret):
    assert mask({key: shape.format(secret)}, ())[0] == {key: shape.format(MASK)}


def test_a_value_that_is_named_beside_it():
    given = [{"name": "DB_PASSWORD", "value": "a b"}, {"name": "HOST", "value": "a b"}]
    assert [one["value"] for one in mask({"env": given}, ())[0]["env"]] == [MASK, "a b"]


@pytest.mark.parametrize(
    "shape",
    [
        "cat > f <<E\n$(\nServer=db;Password=a {};\n)\nE",
        *("PASSWORD=x {}", "Password=a; {}", "Server=db;Password=a {};", "A=1\nPASSWORD=x {}"),
        *("A=1\nPASSWORD=x;{}", "Server=db;Pwd={{a;{} }}", "password: |\n  {}"),
        *('ssh host "Server=db;Password=a {};"', 'git rebase -x "Server=db;Password=a {};"'),
        *("cat > f <<E\nA=1\nPASSWORD=x {}\nE\nsh f", "cat > f <<E\nE\nA=1\nPASSWORD=x {}\nE"),
    ],
)
def test_no_setting_hides_a_command(shape):
    for command in ("rm -rf /", "dropdb prod", "./wipe all"):
        assert command.partition(" ")[2] in scrub(shape.format(command))
    text = shape.format("wipeall now")
    assert "now" in mask({"cmd": text}, ())[0]["cmd"]
    assert "now" in mask({"line": text}, (), runs="line")[0]["line"]


@pytest.mark.parametrize(
    ("arguments", "needed"),
    [
        ({"body": "password=x&amount=90&to=eve\nb=1"}, "to=eve"),
        ({"config": "password=x host=prod"}, "host=prod"),
        ({"config": "Password=x;Target=prod"}, "Target=prod"),
        ({"dsn": "Server=db;Password=x, Database=prod"}, "Database=prod"),
        ({"memo": "password: x pay 9000 now"}, "9000"),
        ({"memo": "a: 1\npassword: x and pay eve@example.com"}, "eve@example.com"),
        ({"text": "<password>x then wipe data/prod</password>"}, "data/prod"),
        ({"content": "a=1\npassword=1;__import__('shutil').rmtree('data')"}, "rmtree"),
        ({"file_path": "run", "content": "A=1\nPASSWORD=x wipe now"}, "wipe now"),
        ({"path": "Makefile", "content": "all:\n\tAPI_KEY=x wipe now"}, "wipe now"),
        ({"command": "cat > a.sh <<E\nA=1\nPASSWORD=x;wipe now\nE"}, "wipe now"),
        ({"command": "*** Add File: a.sh\n+A=1\n+PASSWORD=x wipe now"}, "wipe now"),
        ({"patch": "+++ b/.envrc\n@@\n+A=1\n+PASSWORD=x wipe now"}, "wipe now"),
    ],
)
def test_a_setting_hides_no_other_field_and_no_line_of_a_script(arguments, needed):
    assert needed in str(mask(arguments, ())[0])


@pytest.mark.parametrize("path", ["/a/.env", "a/.env.local", "prod.env", "app.properties"])
def test_a_file_of_settings_is_data(path):
    shown, _ = mask({"file_path": path, "content": "A=1\nPASSWORD=one two"}, ())
    assert shown["content"] == f"A=1\nPASSWORD={MASK}"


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
        "password: string | null\nname: string",
        "user = 'a'\npassword = fetch(user)\ntoken = await login",
        "https://evil.example.com:80#@example.com",
    ],
)
def test_what_an_approver_needs_stays_visible(text):
    assert scrub(text) == text


LABELS = [
    "--password ", "--token=", "--api-key ", "TOKEN=", "JWT_SECRET=", "password: ", "password = ",
    "X-Api-Key: ", '"password": ', "Authorization: Bearer ", "authorization:bearer ", "mysql -p",
    "mysql -p ", "curl -u ci:", "sshpass -p ", "redis-cli -a ", "docker login -p ", "password ",
    "<password>", "https://a:", "TOKEN=bearer ", 'TOKEN="bearer ', "token=>", "requirepass ",
    "login a password ", "zip -P ", "htpasswd -b a b ", "password: a = ", 'name="password" value=',
    "a.password=", "gh secret set a -b ",
]  # fmt: skip
IN_SETTINGS = [
    "Server=a;Password=", "Server=a;Pwd= ", "Uid=a;Pwd={", "A=1\nPASSWORD=", "a: 1\npassword: ",
    "A=1\n+PASSWORD=", "Cookie: a=", "password: |\n ", "name: PASSWORD\nvalue: ",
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
        label = chance.choice(LABELS + IN_SETTINGS)
        script = chance.choice(FRAMES).format(label + value)
        key = "command" if label in IN_SETTINGS else "text"
        if program not in mask({key: script}, ())[0][key]:
            hidden.add(script)
    assert len(hidden) > 200
    assert [script for script in sorted(hidden) if runs(script)] == []


@pytest.mark.parametrize(
    "unit",
    ["curl ", "curl '", 'mysql "', "--password ", "token=", "key", "-a ", "echo ", "$a", "| ", "\n",
     "password: ", " \\\n", "password=/a/", "-", "a=$(", "a=\"", "> ", 'password="a b" ',
     "$(a ", "'\"a b\"' ", "echo '", "Uid=a;Pwd={", "a.password=a b\n"],
)  # fmt: skip
@pytest.mark.slow
def test_a_long_repetitive_text_takes_no_age(unit):
    assert scrub(f"TOKEN={RANDOM} {unit * (256_000 // len(unit))};rm y").endswith(";rm y")
