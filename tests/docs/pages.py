"""The manual's pages, and the parts of one."""

from markdown_it import MarkdownIt

from testbed.processes import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(DOCS.glob("*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline_tokens(page):
    return [child for token in tokens(page) for child in token.children or ()]


def code_blocks(page, *languages):
    fences = (token for token in tokens(page) if token.type == "fence")
    return [(fence.info, fence.content) for fence in fences if fence.info in languages]
