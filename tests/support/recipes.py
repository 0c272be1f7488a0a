"""The code blocks of docs/, so that a test runs what a reader would copy."""

from markdown_it import MarkdownIt

from tests.support.world import ROOT


def recipes(page, language=None):
    """The page's code blocks, or those in one language."""
    tokens = MarkdownIt().parse((ROOT / page).read_text(encoding="utf-8"))
    return [t.content for t in tokens if t.type == "fence" and language in (None, t.info)]


def recipe(page, words, own=None):
    """The one block that has these words. `own` maps its placeholders to the reader's values."""
    found = [block for block in recipes(page) if words in block]
    assert len(found) == 1, f"{page} has {len(found)} blocks with {words!r}"
    (block,) = found
    for placeholder, value in (own or {}).items():
        assert placeholder in block, f"{placeholder!r} is gone from that block of {page}"
        block = block.replace(placeholder, str(value))
    return block
