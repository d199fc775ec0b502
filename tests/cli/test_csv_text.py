"""Our CSV writer goes by columns for speed, and must give what the standard library's does."""

import csv
import io

from hypothesis import given, settings
from hypothesis import strategies as st

from service.files.formulas import guarded
from service.files.writing import csv_text

TEXTS = st.text('a ,;"\t\r\n=é', max_size=4)
CELLS = [TEXTS, st.floats(), st.floats(0, 1), st.none() | st.integers() | st.floats()]
COLUMNS = st.one_of([st.lists(cell, min_size=3, max_size=3) for cell in CELLS])


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(COLUMNS, min_size=1, max_size=3), st.sampled_from(",\t"))
def test_it_writes_what_the_standard_library_does(columns, delimiter):
    safe = [[guarded(x) if isinstance(x, str) else x for x in cells] for cells in columns]
    csv.writer(expected := io.StringIO(), delimiter=delimiter).writerows(zip(*safe, strict=True))
    assert csv_text(columns, delimiter) == expected.getvalue()
