"""A user's file, and what the user has said about reading it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Source:
    path: Path  # its ending tells the format
    text_column: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    header: bool | None = None  # whether it has one, where the user has said
    most_rows: int | None = None  # reading stops with a refusal after these
