"""Which of a table's columns hold its labels, and which columns are from our own exports."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from linc.columns import KINDS, POOL_PREFIX, PREDICTED_PREFIX, without_prefix
from linc.schemas.common import MAX_EXAMPLES, MAX_LABELS
from service.files.cells import is_empty
from service.files.labels import mark
from service.files.table import Table, plain_title

LABEL_NAMES = ("label", "labels")
# Our exports give a column its prefix only where the file has one of the plain name.
USUAL_TITLES = (f"{POOL_PREFIX}label", *LABEL_NAMES)


def usual_label_column(table: Table, multi_label: bool | None = None) -> str | None:
    """Return the column that holds the labels where the user names none."""
    names = list(map(without_prefix, table.header))
    from_pool = [
        title
        for title, name in zip(table.header, names, strict=True)
        if name == "label" and title.strip().casefold().startswith(POOL_PREFIX)
    ]
    if from_pool:
        return from_pool[-1]
    found = [index for name in LABEL_NAMES for index in table.columns_called(name)[:1]]
    given = [index for index in found if not is_predicted(table, index)]
    if given:
        return table.header[given[-1] if multi_label else given[0]]
    if found:  # where we wrote both, `label` is only the likeliest
        return table.header[found[-1]]
    if table.columns_called("accept") and table.columns_called("answer"):  # Prodigy's choices
        return "accept"
    return None


def is_predicted(table: Table, index: int) -> bool:
    """Tell whether a column holds the labels that we gave to a file's rows."""
    names = list(map(without_prefix, table.header))
    if names[index] not in LABEL_NAMES:
        return False
    if table.header[index].strip().casefold().startswith(PREDICTED_PREFIX):
        return True
    return any(
        names[start] in LABEL_NAMES
        and names[start + 1] == "confidence"
        and {"entropy", "truncated"} & set(names[start:])
        for start in range(min(index + 1, len(names) - 1))
    )


def author_column(table: Table, index: int | None) -> int | None:
    """Return the `labelled_by` column that speaks of the label column at `index`."""
    names = list(map(without_prefix, table.header))
    found = None
    for place, name in enumerate(names):
        if plain_title(name) in ("labelledby", "labeledby"):
            if place - 1 == index:
                return place
            if place == 0 or names[place - 1] not in LABEL_NAMES:
                found = place
    return found


def _added_by_us(table: Table) -> list[range]:
    """Return each run of columns that a pool's download or a labelled file added."""
    names = list(map(without_prefix, table.header))
    runs = []
    for start in range(len(names) - 1):
        if names[start] != "label" or names[start + 1] not in ("labelled_by", "confidence"):
            continue
        end = start + 2
        while end < len(names) and _follows_our_label(names[end]):
            end += 1
        if names[start + 1] == "labelled_by" or "entropy" in names[start:end]:
            runs.append(range(start, end))
    return runs


def _follows_our_label(name: str) -> bool:
    is_field = name in KINDS and name not in ("id", "index", "label")
    return is_field or name.startswith("probability_")


def our_columns(table: Table) -> set[int]:
    return {index for run in _added_by_us(table) for index in run}


def has_our_predictions(table: Table, indexes: Sequence[int]) -> bool:
    """Tell whether a model's labels in these columns were written by one of our classifiers."""
    for run in _added_by_us(table):
        names = {without_prefix(table.header[index]) for index in run}
        if {"confidence", "error"} <= names and any(index in run for index in indexes):
            return True
    return False


def row_number_columns(table: Table) -> set[int]:
    """Return the untitled first column, in which pandas and R number the rows."""
    return {0} if table.header[0].strip() in ("", "Unnamed: 0") else set()


def repeats_of(table: Table, name: str) -> list[int]:
    """Return every column of this name. pandas calls the second `name.1`."""
    found = table.columns_called(name)
    if not found:
        return []
    numbered = re.compile(re.escape(table.header[found[0]]) + r"\.\d+")
    return found + [index for index, title in enumerate(table.header) if numbered.fullmatch(title)]


def hold_marks(table: Table, indexes: Sequence[int]) -> bool:
    """Tell whether each of these columns holds mostly marks, such as 1 and 0, and not names."""
    seen = Counter(
        (index, mark(record.cells[index]) is not None)
        for record in islice(table.records(), MAX_EXAMPLES)
        for index in indexes
        if not is_empty(record.cells[index])
    )
    return bool(seen) and all(seen[index, True] >= seen[index, False] for index in indexes)


def marked_columns(table: Table, text_columns: Sequence[str]) -> list[str]:
    """Return all the other columns, if each holds marks. Else one of them may be the label."""
    known = {"", "id", "labelledby", *map(plain_title, text_columns)}
    others = [index for index, title in enumerate(table.header) if plain_title(title) not in known]
    titles = [table.header[index] for index in others]
    are_names = 1 < len(titles) <= MAX_LABELS and len(set(titles)) == len(titles)
    if are_names and hold_marks(table, others):
        return titles
    return []
