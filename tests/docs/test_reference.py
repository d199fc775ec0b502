"""The manual names what the code has, and nothing else."""

import re
import shlex

import pytest
from typer.main import get_command

from linc import Client
from linc.schemas.calibration import CalibrationOptions
from linc.schemas.prediction import PredictRequest
from service.api.app import create_app
from service.api.gate import OPEN_PATHS
from service.api.rights import EVERY_ROLE, ROUTES
from service.cli.main import app
from service.settings import Settings
from tests.docs.pages import DOCS, PAGES, code_blocks, inline_tokens, table_rows


def rows(page, header):
    return table_rows((DOCS / page).read_text(encoding="utf-8"), header)


def names_in(cells):
    return {name for cell in cells for name in re.findall(r"`(\w+)`", cell)}


def test_the_manual_has_every_setting_and_its_default():
    listed = {
        name: default.strip("`")
        for names, default, _ in rows("operations.md", ["Setting", "Default", "Meaning"])
        for name in names_in([names])
    }
    assert listed == {
        f"LINC_{name.upper()}": str(field.default or "") if not field.default_factory else ""
        for name, field in Settings.model_fields.items()
    }


def test_the_api_page_has_every_route_and_its_role():
    listed = {
        route: role
        for routes, _, role in rows("api.md", ["Route", "What it does", "Roles"])
        for route in re.findall(r"`(.+?)`", routes)
    }
    served = {}
    for path, methods in create_app(Settings(), backend=None).openapi()["paths"].items():
        for route in (f"{method.upper()} {path}" for method in methods):
            roles = ROUTES.get(route, ("none",))
            role = "any" if roles == EVERY_ROLE else roles[0]
            served[route] = "needs no key" if path in OPEN_PATHS else role
    assert listed == served


@pytest.mark.parametrize(
    ("header", "request_type"),
    [
        (["Option", "Default", "Meaning"], CalibrationOptions),
        (["Option", "Meaning"], PredictRequest),
    ],
)
def test_the_api_page_has_every_option(header, request_type):
    listed = names_in(row[0] for row in rows("api.md", header))
    assert listed == request_type.model_fields.keys() - {"task", "inputs"}


def test_the_python_page_has_every_method():
    listed = names_in(methods for _, methods in rows("python.md", ["For", "Methods"]))
    assert listed == {name for name in dir(Client) if not name.startswith("_")} - {"close"}


def test_every_command_that_a_page_mentions_exists_with_its_options():
    flags_of = {
        name: {"--help"}.union(*(each.opts + each.secondary_opts for each in command.params))
        for name, command in _commands(get_command(app), "linc")
    }
    mentions = [
        (page.name, line)
        for page in PAGES
        for code in (
            *(code for _, code in code_blocks(page, "sh")),
            *(token.content for token in inline_tokens(page) if token.type == "code_inline"),
        )
        for line in re.findall(r"(?:^|bin/|\S=\S+ )(linc [a-z].*)", code, re.MULTILINE)
    ]
    assert mentions
    for page, line in mentions:
        words = shlex.split(line, comments=True)
        # `linc keys` alone stands for all of its commands.
        known = [flags for name, flags in flags_of.items() if _agree(name.split(), words)]
        assert known, f"{page}: {line}"
        assert {word for word in words if word.startswith("-")} <= known[0], f"{page}: {line}"


def _commands(group, name):
    for word, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{name} {word}")
        else:
            yield f"{name} {word}", command


def _agree(name, words):
    return name[: len(words)] == words[: len(name)]
