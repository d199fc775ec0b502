"""Fills the pages' templates."""

from html import escape
from importlib.resources import files
from string import Template

FOLDER = files("service.web")


def read(name: str) -> str:
    return FOLDER.joinpath(name).read_text(encoding="utf-8")


def render_page(name: str, root_path: str) -> str:
    return Template(read(name)).substitute(root=escape(root_path))
