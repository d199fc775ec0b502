"""The manual names what the code has, and nothing else."""

import re
import shlex

import pytest

from linc import Client
from linc.schemas.calibration import CalibrationOptions
from linc.schemas.prediction import PredictRequest
from service.api.app import create_app
from service.api.gate import OPEN_PATHS
from service.api.rights import ROUTES
from service.settings import Settings
from tests.docs import reference
from tests.docs.pages import DOCS, PAGES, code_blocks, inline_tokens, table_rows


def rows(page, header):
    return table_rows((DOCS / page).read_text(encoding="utf-8"), header)


def names_in(cells):
    return {name for cell in cells for name in re.findall(r"`(\w+)`", cell)}


def test_the_commands_page_is_as_the_code_writes_it():
    page = reference.PAGE.read_text(encoding="utf-8")
    assert page == reference.written_page(), "Run `python -m tests.docs.reference`."


def test_the_settings_page_has_every_setting_and_its_default():
    listed = {
        name.strip("`"): default.strip("`")
        for name, default, _ in rows("settings.md", ["Setting", "Default", "Meaning"])
    }
    assert listed == {
        f"LINC_{name.upper()}": str(field.default or "") if not field.default_factory else ""
        for name, field in Settings.model_fields.items()
    }


def test_the_api_page_has_every_route_and_its_roles():
    listed = {
        route.strip("`"): roles
        for route, meaning, roles in rows("api.md", ["Route", "What it does", "Roles"])
        if meaning
    }
    served = {}
    for path, methods in create_app(Settings(), backend=None).openapi()["paths"].items():
        for route in (f"{method.upper()} {path}" for method in methods):
            roles = ", ".join(ROUTES.get(route, ["none"]))
            served[route] = "needs no key" if path in OPEN_PATHS else roles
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
        name: {"--help"}.union(*(o.opts + o.secondary_opts for o in reference.options_of(command)))
        for name, command in reference.commands()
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


def _agree(name, words):
    return name[: len(words)] == words[: len(name)]
