import re
from itertools import pairwise
from urllib.parse import urlsplit

from tests.docs.pages import DOCS, PAGES, inline_tokens, tokens


def links(page):
    """The file and the anchor of each link or picture that stays in the repository."""
    written = [token.attrGet("href") or token.attrGet("src") for token in inline_tokens(page)]
    written += re.findall(r'<img src="(.+?)"', page.read_text(encoding="utf-8"))
    for address in map(urlsplit, filter(None, written)):
        if not address.scheme and (address.path or address.fragment):
            yield (page.parent / (address.path or page.name)).resolve(), address.fragment


def anchors(page):
    """As GitHub makes them."""
    titles = (text.content for tag, text in pairwise(tokens(page)) if tag.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_every_page_and_picture_is_linked_to():
    linked = {target for page in PAGES for target, _ in links(page) if target != page.resolve()}
    assert not {path.resolve() for path in DOCS.iterdir()} - linked
