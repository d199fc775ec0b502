"""Opens a file that was kept with its batch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from service.files.reading import open_table
from service.files.source import Source
from service.files.table import Table


def open_kept(path: Path, how: Mapping[str, Any]) -> Table:
    """`how` says how it was read at first. The file is given its ending again."""
    named = path.rename(path.with_suffix(how["ending"]))
    source = Source(named, None, how["sheet"], how["encoding"], how.get("header"))
    return open_table(source, how["columns"])
