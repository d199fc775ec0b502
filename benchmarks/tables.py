"""Reads tables back from the manual's pages."""

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode


def table_rows(markdown: str, header: list[str]) -> list[list[str]]:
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
