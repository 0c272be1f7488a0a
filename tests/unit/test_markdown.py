import json
import random
import re

import pytest

from handlers.views.markdown import mentioned_users, render
from nodgate.sandbox.blocks import checked_blocks

URL = "https://example.com/a_(b)?c=1"


def leaves(node):
    if isinstance(node, list):
        return [leaf for item in node for leaf in leaves(item)]
    return leaves(node["elements"]) if "elements" in node else [node]


def shown(messages):
    return "".join(leaf.get("text", "") for leaf in leaves(messages))


def links(messages):
    return [leaf["url"] for leaf in leaves(messages) if leaf["type"] == "link"]


def parts(markdown):
    [[block]] = render(markdown)
    return block["elements"]


def checked(markdown):
    """The messages, which must be within Slack's limits and unable to ping or mislead."""
    messages = render(markdown)
    for blocks in messages:
        assert checked_blocks(blocks)
        assert len(json.dumps(blocks)) < 10_000
    for leaf in leaves(messages):
        assert leaf["type"] in ("text", "link", "divider")
        if leaf["type"] != "divider":
            assert 1 <= len(leaf["text"].encode("utf-16-le")) // 2 <= 3000
        if leaf["type"] == "link":
            assert leaf["text"] == leaf["url"]
            assert re.fullmatch(r"https?://[^\s<>|]+", leaf["url"])
    return messages


@pytest.mark.parametrize("markdown", ["", " \n\n\t", "```\n```"])
def test_nothing_to_say(markdown):
    assert render(markdown) == []


def test_styles_and_headings():
    found = leaves(render("# Title\n**a *b*** ~~c~~ `*d*`"))
    assert [(x["text"], *x["style"]) for x in found if "style" in x] == [
        ("Title", "bold"),
        ("a ", "bold"),
        ("b", "bold", "italic"),
        ("c", "strike"),
        ("*d*", "code"),
    ]


def test_quotes_fences_and_rules():
    [[first, rule, last]] = render("> a\n>\n> b\n\n```python\n  x = 1\n```\n\n---\nend")
    assert [(part["type"], shown(part)) for part in first["elements"]] == [
        ("rich_text_quote", "a\n\nb"),
        ("rich_text_preformatted", "  x = 1"),
    ]
    assert (rule, shown(last)) == ({"type": "divider"}, "end")


def test_numbers_carry_on_after_a_nested_list():
    found = parts("3. a\n4. b\n   - c\n5. d\n\n   e")
    assert [(p["style"], p["indent"], p.get("offset"), shown(p)) for p in found] == [
        ("ordered", 0, 2, "ab"),
        ("bullet", 1, None, "c"),
        ("ordered", 0, 4, "d\ne"),
    ]


def test_a_table_is_aligned():
    [table] = parts("| Item | Cost |\n|---|--:|\n| **Coffee** | 5 |\n| 寿司 | 120 |")
    assert table["type"] == "rich_text_preformatted"
    assert shown(table) == "Item   | Cost\n------ | ----\nCoffee |    5\n寿司   |  120"


@pytest.mark.parametrize(
    "text",
    [
        "<!channel> @everyone <!subteam^S1>",
        "at 10:30:45, on fe80::abc:1 and ::ffff:1.2.3.4 and 2001:db8:a::, arn:aws:s3:::b, x[:3:]",
        '<a href="https://example.com">click</a><script>x</script>',
        "https://bank.example@evil.example",
        "https://ex\u0430mple.com",
    ],
)
def test_slack_syntax_html_and_deceptive_addresses_stay_text(text):
    assert leaves(render(text)) == [{"type": "text", "text": text}]


@pytest.mark.parametrize(
    ("markdown", "text", "urls"),
    [
        (f"[docs]({URL})", f"docs ({URL})", [URL]),
        (f"![chart]({URL})", f"chart ({URL})", [URL]),
        (f"[{URL}]({URL})", URL, [URL]),
        (f"[https://bank.example]({URL})", f"https://bank.example ({URL})", [URL]),
        (f"(see {URL}).", f"(see {URL}).", [URL]),
        (f"<{URL}>", URL, [URL]),
        (f"[1]: {URL}", f"[1]: {URL}", [URL]),
        (f"`{URL}`", URL, []),
        ("[x](javascript:alert(1))", "x (javascript:alert(1))", []),
        ("https://example.com/__init__.py", "https://example.com/__init__.py", None),
        ("https://example.com/?a=1&copy;=2*b*c", "https://example.com/?a=1&copy;=2*b*c", None),
        (f"**{URL}**", URL, [URL]),
        (f"_{URL}_", URL, [URL]),
        (f"见{URL}。好", f"见{URL}。好", [URL]),
        ("http://localhost:3000/a, or", "http://localhost:3000/a, or", ["http://localhost:3000/a"]),
        (f"<{URL}|the docs>", f"the docs ({URL})", [URL]),
        (f"<{URL}|https://bank.example>", f"https://bank.example ({URL})", [URL]),
        ("<https://a.example@b.example|a>", "a (https://a.example@b.example)", []),
    ],
)
def test_a_link_shows_where_it_leads(markdown, text, urls):
    messages = checked(markdown)
    assert (shown(messages), links(messages)) == (text, [text] if urls is None else urls)


@pytest.mark.parametrize(
    "markdown",
    [
        "> " * 500 + "needle",
        "- " * 500 + "needle",
        "".join(f"{'  ' * depth}- x\n" for depth in range(60)) + "  " * 60 + "- needle",
        "[" * 500 + "needle" + "](x)" * 500,
        "![" * 100 + "needle" + "](x)" * 100,
        "*a **" * 500 + "needle" + "** b*" * 500,
        "| a |\n|---|\n| b | needle |",
        "```needle",
        '[a](b "needle")',
        "\ud800 needle",
    ],
    ids=lambda markdown: ascii(markdown[:10]),
)
def test_no_text_is_lost(markdown):
    assert "needle" in shown(checked(markdown))


@pytest.mark.parametrize("unit", ["A short sentence. ", "漢字です。", "😀", "x", '"'])
def test_long_text_is_split_after_a_sentence_and_kept_whole(unit):
    text = (unit * (30_000 // len(unit))).strip()
    messages = checked(text)
    assert shown(messages) == text
    assert all(shown(message).endswith(unit) for message in messages[:-1])


def test_a_long_listing_is_split_between_lines():
    lines = [f"    line({number})" for number in range(2000)]
    messages = checked("```\n" + "\n".join(lines) + "\n```")
    assert [line for leaf in leaves(messages) for line in leaf["text"].splitlines()] == lines


def test_a_long_list_keeps_its_numbers_across_messages():
    messages = checked("\n".join(f"{number}. item {number}" for number in range(1, 400)))
    lists = [part for [block] in messages for part in block["elements"]]
    assert len(lists) > 1
    assert all(shown(p["elements"][0]) == f"item {p.get('offset', 0) + 1}" for p in lists)


def test_any_reply_is_valid_and_keeps_its_words_in_order():
    chance = random.Random(7)
    pieces = [
        *("\n", "\n\n", "\n- ", "\n1. ", "\n0. ", "\n   - ", "\n> ", "\n# ", "\n---\n", "\n    "),
        *("\n```\n", "**", "*", "~~", "`", "[", "![", "](", ")", "<", ">", "|", "\\", "&amp;"),
        *("\n\n|a|b|\n|-|-|\n", "<!here>", f" {URL} ", f"]({URL})", "> - " * 20, "\n***\n" * 60),
        *("😀" * 900, "語" * 1700, "long " * 700),
    ]
    for _ in range(150):
        count = chance.randint(1, 40)
        markdown = "".join(
            "".join(chance.choices(pieces, k=chance.randint(1, 3))) + f"w{number}={number}w"
            for number in range(count)
        )
        text = shown(checked(markdown)).replace("\n", "")
        assert re.findall(r"w(\d+)=\d+w", text) == [str(n) for n in range(count)], markdown
        assert [text.count(c) for c in "😀語"] == [markdown.count(c) for c in "😀語"]


def test_mentions_show_as_names_and_ping_nobody():
    text = "<@U1>, <@U2|old> and <@U1> in <#C1|ops>, not `<@U1>`"
    assert mentioned_users(text) == ["U1", "U2"]
    [blocks] = render(text, {"U1": "*Ana* :x: <!here>"})
    assert checked_blocks(blocks)
    assert leaves(blocks) == [
        {"type": "text", "text": "@*Ana* :x: <!here>, @U2 and @*Ana* :x: <!here> in "},
        {"type": "channel", "channel_id": "C1"},
        {"type": "text", "text": ", not "},
        {"type": "text", "text": "<@U1>", "style": {"code": True}},
    ]


def test_emoji_are_shown_except_in_code():
    [blocks] = render(":white_check_mark: done :+1::skin-tone-3::tada: `:x:`\n```\n:x:\n```")
    assert checked_blocks(blocks)
    assert [leaf for leaf in leaves(blocks) if leaf["type"] == "emoji"] == [
        {"type": "emoji", "name": "white_check_mark"},
        {"type": "emoji", "name": "+1", "skin_tone": 3},
        {"type": "emoji", "name": "tada"},
    ]
    assert shown(blocks).count(":x:") == 2


@pytest.mark.parametrize(
    ("markdown", "bold"),
    [
        ("**注意\uff1a**请", ["注意\uff1a"]),
        ("これは**「重要」**です、**(a)**と", ["「重要」", "(a)"]),
        ("**주의:**하세요", ["주의:"]),
        ("二 ** 三 ** 四", []),
    ],
)
def test_bold_needs_no_spaces_in_scripts_that_have_none(markdown, bold):
    assert [leaf["text"] for leaf in leaves(render(markdown)) if "style" in leaf] == bold
