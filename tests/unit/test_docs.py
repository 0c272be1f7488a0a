"""The manual's links, its generated tables, and the guide's policies and commands."""

import re
import shlex
from urllib.parse import unquote

import pytest
import typer.main
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from bot.policy.loader import parse_policy
from nodgate.cli.app import app
from scripts.reference import renewed
from store.records.asks import Ask
from tests.support.calls import call_of
from tests.support.recipes import recipe, recipes
from tests.support.world import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def read(page):
    """Its anchors, as GitHub makes them, and what it links to."""
    tokens = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    headings = [tokens[at + 1].content for at, t in enumerate(tokens) if t.type == "heading_open"]
    inline = [child for token in tokens for child in token.children or ()]
    links = [t.attrs.get("href") or t.attrs.get("src") for t in inline]
    for html in (t.content for t in tokens + inline if t.type.startswith("html")):
        links += re.findall(r'src="(.+?)"', html)
    anchors = {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}
    return anchors, [unquote(link) for link in links if link and "://" not in link]


def test_every_link_leads_somewhere_and_every_page_is_linked():
    pages = {page: read(page) for page in PAGES}
    broken, reached = [], {ROOT / "README.md"}
    for page, (_, links) in pages.items():
        for link in links:
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            reached.add(target)
            if not target.exists() or (anchor and anchor not in pages[target][0]):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []
    assert set(ROOT.glob("docs/**/*.md")) <= reached


def test_the_pages_that_the_source_names_exist():
    folders = ("benchmarks", "bot", "deploy", "examples", "handlers", "nodgate", "store")
    files = [f for one in folders for f in (ROOT / one).rglob("*") if f.suffix in (".py", ".yaml")]
    named = {one for f in files for one in re.findall(r"docs/[\w/-]+\.md", f.read_text("utf-8"))}
    assert named
    assert [one for one in named if not (ROOT / one).exists()] == []


@pytest.mark.parametrize("name", ["commands", "policy-keys", "variables", "routes", "events"])
def test_a_generated_reference_is_current(name):
    page = (ROOT / f"docs/reference/{name}.md").read_text("utf-8")
    assert "<!-- generated: " in page
    assert renewed(page) == page, "Run: python -m scripts.reference"
    if name in ("variables", "events"):
        assert re.findall(r"^\| `(\S+)`.* \|  \|$", page, re.M) == [], "Say what each means"


def test_each_command_in_the_guide_has_only_options_that_exist():
    lines = [
        line
        for page in ROOT.glob("docs/guide/*.md")
        for block in recipes(page, "sh")
        for line in block.splitlines()
        if line.startswith("nodgate ")
    ]
    assert len(lines) > 15
    program = typer.main.get_command(app)
    for line in lines:
        command, words = program, shlex.split(line.partition(" > ")[0], comments=True)[1:]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("nodgate", words)


def test_the_guides_step_fits_the_action():
    (step,) = YAML(typ="safe").load(recipe("docs/guide/ci.md", "uses:"))
    inputs = YAML(typ="safe").load(ROOT / "deploy/action/action.yml")["inputs"]
    required = {name for name, about in inputs.items() if about.get("required")}
    assert required <= set(step["with"]) <= set(inputs)


@pytest.mark.parametrize(
    ("words", "tool", "arguments", "expected"),
    [
        ("self_approval: true", "any", {}, {"action": "ask", "self_approval": True}),
        ("remind: 10m", "any", {}, {"action": "ask", "self_approval": False}),
        ("pagerduty.py", "any", {}, {"action": "ask", "rule": "defaults"}),
        ("ping: all", "restart_service", {}, {"self_approval": "earlier", "rule": "rule 1"}),
        ("release/", "delete_branch", {"name": "release/2"}, {"action": "deny"}),
        ("release/", "delete_branch", {"name": "old"}, {"action": "ask"}),
        ("release/", "submit_expense", {"amount": 99, "currency": "USD"}, {"action": "allow"}),
        ("release/", "submit_expense", {"amount": 99, "currency": "KWD"}, {"action": "ask"}),
        ("release/", "submit_expense", {"amount": 99}, {"action": "deny"}),
    ],
)
def test_a_recipe_decides_as_the_guide_says(words, tool, arguments, expected):
    policy = parse_policy(recipe("docs/guide/policy.md", words))
    terms = policy.decide(call_of(Ask(tool=tool, arguments=arguments)))
    assert {name: getattr(terms, name) for name in expected} == expected
