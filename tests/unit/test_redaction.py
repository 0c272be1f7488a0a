import json
import random

import pytest

from bot.text.redaction import MASK, mask, scrub, scrub_and_clip

# Put together here, so that secret scanners do not take this file for a leak.
BODY = "a1B2c3D4e5F6g7H8i9J0"
TOKENS = [
    "xoxb" + f"-1234-5678-{BODY}",
    "xapp" + f"-1-A1-{BODY}",
    "ghp_" + BODY * 2,
    "github_pat_" + f"{BODY}_{BODY}",
    "sk-" + BODY * 2,
    "sk-proj" + f"-{BODY}_x-y",
    "AKIA" + "ABCDEFGH23456789",
    "sk_live" + f"_{BODY}",
    "eyJhbGciOiJIUzI1NiJ9" + f".eyJzdWIiOiIxIn0.{BODY}",
]
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
IBAN = "DE89370400440532013000"


@pytest.mark.parametrize("token", TOKENS)
def test_a_token_is_masked_and_nothing_around_it(token):
    arguments = {"steps": [{"run": f"login '{token}';rm -rf /"}], "line": f"a\\n{token}"}
    shown, secrets = mask(arguments, [])
    assert shown == {"steps": [{"run": f"login '{MASK}';rm -rf /"}], "line": f"a\\n{MASK}"}
    assert secrets == (token,)
    assert token in arguments["steps"][0]["run"]


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("postgres://app:{}@db.example.com/prod", "p@ss:w0rd"),
        ("redis://:{}@cache:6379", "x"),
        ("curl -H 'Authorization: Bearer {}' example.com", "abcdef"),
        ("Authorization: Basic {}", "dXNlcjpwYXNz"),
        ("use bearer {} now", BODY),
        ("PGPASSWORD={} dropdb prod", "hunter2!"),
        ("https://example.com/?token={}&drop=all", BODY),
        ('{{"api_key": "{}", "env": "prod"}}', BODY),
        ("aws_secret_access_key = {}", BODY * 2),
        (BEGIN + "\n{}\n" + END, f"{BODY * 3}\n{BODY * 3}\nAbc="),
        (BEGIN + "\\n{}\\n" + END, f"{BODY * 3}\\nAbc="),
        (BEGIN + "\n{}\nrm -rf /\n" + END, BODY * 3),
    ],
)
def test_secrets_in_free_text(around, secret):
    assert scrub(around.format(secret)) == around.format(MASK)
    assert scrub(around.format(MASK)) == around.format(MASK)


@pytest.mark.parametrize(
    "arguments",
    [
        {"max_tokens": 5000, "sort_key": "created_at", "key": "reports/2027.csv", "pwd": "/srv"},
        {"token": "USDC", "secret": "prod-db", "page_token": BODY, "secret_name": "Prod1Db"},
        {"reset_password": True, "password": None, "api_key": ""},
        {"credentials": {"user": "root"}},
        {"run": f"echo {BEGIN}\nreboot\n{END}"},
        {"run": "curl http://a:$(reboot)@example.com http://a:b;reboot;@example.com"},
        {"run": "PASSWORD=$(reboot) true; password= reboot"},
        {"text": "bearer bonds on disk-0123456789abcdef0123456789, sk-learn-prod-cluster-one"},
        {"url": "https://example.com:8080/@ana?x=a@b"},
    ],
)
def test_what_an_approver_needs_stays_visible(arguments):
    assert mask(arguments, []) == (arguments, ())


@pytest.mark.parametrize(
    "key", ["password", "DB_PASSWORD", "apiKey", "X-Api-Key", "clientSecret", "token", "npm_token"]
)
def test_a_key_that_names_a_secret(key):
    assert mask({"env": {key: "hunter2x"}}, []) == ({"env": {key: MASK}}, ("hunter2x",))


def test_calling_a_value_a_password_hides_it_nowhere_else():
    shown, _ = mask({"database": "production", "password": "production"}, [])
    assert shown == {"database": "production", "password": MASK}


def test_named_arguments_at_any_depth_and_inside_others():
    arguments = {"memo": f"to {IBAN}.", "payees": [{"IBAN": IBAN, "pin": 12, "amount": 12}]}
    shown, secrets = mask(arguments, ["iban", "Pin"])
    assert shown == {"memo": f"to {MASK}.", "payees": [{"IBAN": MASK, "pin": MASK, "amount": 12}]}
    assert secrets == (IBAN, "12")


def test_a_path_and_a_whole_object():
    arguments = {"payee": [{"id": "p1"}], "order": {"id": "o1"}, "card": {"number": 4242424242}}
    shown, secrets = mask(arguments, ["payee.id", "card"])
    assert shown == {"payee": [{"id": MASK}], "order": {"id": "o1"}, "card": MASK}
    assert secrets == ("p1", "4242424242")


def test_secret_keys_are_masked_and_their_entries_kept():
    shown, _ = mask({"roles": {TOKENS[0]: "admin", TOKENS[1]: "guest"}}, [])
    assert shown == {"roles": {MASK: "admin", f"{MASK} (2)": "guest"}}


def test_scrub_skips_short_secrets_and_finds_escaped_ones():
    assert scrub("a cat at 12", ["a", "12", ""]) == "a cat at 12"
    assert scrub(json.dumps('pä"ssword'), ['pä"ssword']) == f'"{MASK}"'


def test_scrub_agrees_with_a_plain_search_when_secrets_overlap():
    chance = random.Random(3)
    for _ in range(300):
        text = "".join(chance.choices("xy", k=60))
        secrets = ["".join(chance.choices("xy", k=chance.randint(6, 9))) for _ in range(4)]
        spans = [range(i, i + len(s)) for s in secrets for i in range(60) if text.startswith(s, i)]
        left = "".join(c for i, c in enumerate(text) if not any(i in span for span in spans))
        assert scrub(text, secrets).replace(MASK, "") == left


@pytest.mark.parametrize(
    "unit",
    ["eyJ", "eyJaaaaaa..", "://a:", "://", "bearer ", " ", "sk-", "A", "password", f"{BEGIN}\n"],
)
def test_long_repetitive_text_comes_back_whole(unit):
    text = unit * (256_000 // len(unit)) + "!"
    shown, _ = mask({"text": text, "token": "a" * 256_000 + " "}, [])
    assert shown["text"] == text


def test_thousands_of_named_values_inside_thousands_of_others():
    ids = [f"id-{number:07}" for number in range(8000)]
    shown, _ = mask({"ids": ids, "notes": [f"see {one}" for one in ids]}, ["ids"])
    assert shown == {"ids": MASK, "notes": [f"see {MASK}"] * 8000}


def test_a_retyped_secret_is_masked_wherever_it_stands_in_a_long_text():
    retyped = "de89 3704-0044  0532\xa00130 00"
    for gap in range(4085, 4100):
        text = f"\u0130\ud800 - {'x' * gap} {{0}} - {{0}}{{1}}."
        assert scrub(text.format(retyped, IBAN), [IBAN]) == text.format(MASK, MASK)


@pytest.mark.parametrize("secret", [IBAN, TOKENS[-1]])
def test_no_cut_shows_the_start_of_a_secret(secret):
    # Long tokens shrink to little, which brings text from far behind the limit into view.
    for length in (*range(20_050, 20_110, 7), *range(40_050, 40_400, 7)):
        shown = scrub_and_clip(f"xoxb-{'1' * length} {secret} {'x' * 50_000}", 100, [IBAN])
        assert secret[:3] not in shown
        assert len(shown) <= 100
        assert shown.endswith("…")


def test_a_short_text_is_scrubbed_and_not_clipped():
    assert scrub_and_clip(f"to {IBAN} \ud800", 13, [IBAN]) == f"to {MASK} \ufffd"
