"""The workbench's report as one file: its own modules and styles, with a version's figures."""

import json
import posixpath
import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from html import escape
from string import Template
from typing import Any

from linc.schemas.calibration import Calibration
from linc.schemas.findings import Findings
from service.web.page import read

FIRST_MODULE = "report/saved.js"
STYLES = ("base", "controls", "layout", "results", "tables", "charts")
IMPORT = re.compile(r'(?<= from ")\.[^"]+(?=";$)', re.MULTILINE)
# Only what is named here leaves the service, so that a new field cannot bring rows' text along.
VERSION_FIELDS: dict[str, Any] = {
    "task": True,
    "version": True,
    "created_at": True,
    "method": True,
    "model": True,
    "verdict": True,
    "warnings": {"__all__": {"code", "detail", "remedy"}},
    "candidates": True,
    "comparison": True,
    "student": True,
    "field_accuracies": True,
    "config": {"multi_label", "embedding_model"},
}
VERSION_FIELDS_WITH_TEXT = VERSION_FIELDS | {"prompt": True, "warnings": True}


def render_report(
    version: Calibration, findings: Findings, target_precision: float, *, with_text: bool
) -> str:
    shown = VERSION_FIELDS_WITH_TEXT if with_text else VERSION_FIELDS
    data = {
        "version": version.model_dump(mode="json", include=shown),
        "findings": findings.model_dump(mode="json", exclude=None if with_text else {"disputed"}),
        "target": target_precision,
        "disputedCount": len(findings.disputed),
    }
    promise = next(x for x in findings.promises if x.target_precision == target_precision)
    import_map = _import_map()
    return Template(read("report.html")).substitute(
        title=escape(f"{version.task}, version {version.version}"),
        summary=escape(f"{version.verdict.text} {promise.statement}"),
        styles="".join(read(f"static/styles/{name}.css") for name in STYLES),
        import_map=import_map,
        import_map_hash=b64encode(sha256(import_map.encode()).digest()).decode(),
        first_module=FIRST_MODULE,
        # With no `<`, no text can end the element that holds it.
        data=json.dumps(data).replace("<", "\\u003c"),
    )


@cache
def _import_map() -> str:
    """Each module that the report needs as a data URL, under its path in `static`."""
    urls: dict[str, str] = {}
    waiting = [FIRST_MODULE]
    while waiting:
        name = waiting.pop()
        if name not in urls:
            source, imported = _with_whole_paths(name)
            urls[name] = f"data:text/javascript;base64,{b64encode(source.encode()).decode()}"
            waiting += imported
    return json.dumps({"imports": urls})


def _with_whole_paths(name: str) -> tuple[str, list[str]]:
    """A module's source and its imports. A data URL has no folder for a relative path to be in."""
    imported = []

    def whole_path(relative: re.Match[str]) -> str:
        imported.append(posixpath.normpath(posixpath.join(posixpath.dirname(name), relative[0])))
        return imported[-1]

    return IMPORT.sub(whole_path, read(f"static/{name}")), imported
