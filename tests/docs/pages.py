"""The manual's pages, and the parts of one."""

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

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


def table_rows(markdown, header):
    """The rows of every table that has this header."""
    found = []
    for node in SyntaxTreeNode(MarkdownIt().enable("table").parse(markdown)).children:
        if node.type == "table":
            titles, *rows = (
                [cell.children[0].content for cell in row.children]
                for part in node.children
                for row in part.children
            )
            if titles == header:
                found += rows
    return found
