"""A first look at a file whose columns nobody has named yet."""

from linc.schemas.common import MAX_LABELS, spell
from linc.schemas.files import ColumnSummary, FilePreview
from service.errors import InvalidInput
from service.files.cells import as_text, is_blank
from service.files.label_columns import usual_label_column
from service.files.reading import open_table
from service.files.source import Source

ROWS_SHOWN, CHARACTERS_SHOWN = 5, 300
VALUES_REMEMBERED = 1_000_000  # over all columns


def preview(source: Source) -> FilePreview:
    """Describe the table under the row that has the text column, or else the likeliest header."""
    if source.text_column:
        table = open_table(source, [source.text_column])
    else:
        table = open_table(source, ["text"], [])
    width = len(table.header)
    most_values = min(MAX_LABELS, VALUES_REMEMBERED // max(width, 1))
    filled, lengths = [0] * width, [0] * width
    values: list[set[int]] = [set() for _ in table.header]
    first_rows, rows = [], 0
    for rows, record in enumerate(table.records(), start=1):
        texts = ["" if is_blank(cell) else as_text(spell(cell)) for cell in record.cells]
        if rows <= ROWS_SHOWN:
            first_rows.append([_shortened(text) for text in texts])
        for place, text in enumerate(texts):
            if text:
                filled[place] += 1
                lengths[place] += len(text)
                if len(values[place]) <= most_values:
                    values[place].add(hash(text))
    if not rows:
        raise InvalidInput("no_rows", "The file has no rows under its header.")
    columns = [
        ColumnSummary(
            name=name, filled=count, distinct=len(seen), mean_length=length / max(count, 1)
        )
        for name, count, seen, length in zip(table.header, filled, values, lengths, strict=True)
    ]
    return FilePreview(
        sheets=list(table.sheets),
        sheet=table.sheet,
        sheet_is_a_guess=table.sheet_is_a_guess,
        rows=rows,
        columns=columns,
        first_rows=first_rows,
        label_column=usual_label_column(table),
        warnings=list(table.warnings),
    )


def _shortened(text: str) -> str:
    return text if len(text) <= CHARACTERS_SHOWN else text[:CHARACTERS_SHOWN] + "…"
