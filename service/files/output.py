"""A table on its way out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

from linc.columns import Kind

ROWS_AT_ONCE, CELLS_AT_ONCE = 1_000, 200_000

Part = Sequence[Sequence[Any]]  # some rows, as a sequence of cells for each column


@dataclass(frozen=True)
class Output:
    header: Sequence[str]
    parts: Iterable[Part]
    last_kinds: Sequence[Kind] = ()  # of the last columns, which are ours
    parquet_file: Path | None = None  # that the first columns came from, row for row

    @classmethod
    def of_rows(cls, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> Self:
        titles, rest = list(header), iter(rows)

        def parts() -> Iterator[Part]:
            while some := list(islice(rest, rows_at_once(len(titles)))):
                yield list(zip(*some, strict=True))

        return cls(titles, parts())


def rows_at_once(width: int) -> int:
    return max(min(ROWS_AT_ONCE, CELLS_AT_ONCE // max(width, 1)), 1)


def unique_titles(header: Sequence[str]) -> list[str]:
    """Number each repeat of a title as pandas does, `Sprint.1`, where names must differ."""
    taken, titles = set(header), []
    last_number: dict[str, int] = {}
    for title in header:
        if title not in last_number:
            last_number[title] = 0
            titles.append(title)
            continue
        name = title
        while name in taken:
            last_number[title] += 1
            name = f"{title}.{last_number[title]}"
        taken.add(name)
        titles.append(name)
    return titles
