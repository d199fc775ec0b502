"""The arguments and options that several commands take."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import TypeAdapter

from service.errors import InvalidInput
from service.files.source import Source

FORMATS = "CSV, TSV, a workbook, Parquet, JSON or JSONL."
TableFile = Annotated[Path, typer.Argument(help=FORMATS, exists=True, dir_okay=False)]
TextColumn = Annotated[str | None, typer.Option(help="Default: text.")]
LabelColumns = Annotated[
    list[str] | None,
    typer.Option("--label-column", help="Default: label. Repeat it for a column for each label."),
]
LabelSeparator = Annotated[
    str | None, typer.Option(help="What stands between several labels in one cell, as ';'.")
]
FeatureFields = Annotated[
    list[str] | None,
    typer.Option("--feature-field", help="A column such as another model's label. Repeat it."),
]
Encoding = Annotated[str | None, typer.Option(help="Default: UTF-8.")]
Sheet = Annotated[str | None, typer.Option(help="Needed if several have the columns.")]
NoHeader = Annotated[
    bool, typer.Option("--no-header", help="The columns are then 'column 1', 'column 2' and so on.")
]
SkipBadRows = Annotated[
    bool, typer.Option("--skip-bad-rows", help="Name the rows that cannot be used, and go on.")
]
VersionOption = Annotated[int | None, typer.Option(help="Default: the active version.")]
Activate = Annotated[
    bool | None, typer.Option(help="Serve the new version. Default: unless it is clearly worse.")
]
OtherLabel = Annotated[
    str | None, typer.Option(help='The label that means "none of these". It needs no example.')
]
ParentsFile = Annotated[
    Path | None,
    typer.Option(help='A JSON file such as {"refund": "billing"}.', exists=True, dir_okay=False),
]
TargetPrecision = Annotated[
    float | None, typer.Option(help="Accept only rows of which this share will be right, as 0.95.")
]
TargetRecall = Annotated[
    float | None, typer.Option(help="Flag this share of --positive-label's rows, as 0.9.")
]
PositiveLabel = Annotated[
    str | None, typer.Option(help="The label that --target-recall or --target-precision is for.")
]
ConfidenceLevel = Annotated[
    float | None, typer.Option(help="How sure a promise must be. Default: 0.9.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def source_of(
    path: Path, text_column: str | None, sheet: str | None, encoding: str | None, no_header: bool
) -> Source:
    return Source(path, text_column, sheet, encoding, False if no_header else None)


def read_parents(path: Path) -> dict[str, str]:
    try:
        return TypeAdapter(dict[str, str]).validate_python(json.loads(path.read_bytes()))
    except ValueError as error:
        detail = f'{path} must be JSON with a parent for each label, as {{"refund": "billing"}}.'
        raise InvalidInput("invalid_request", detail) from error


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
