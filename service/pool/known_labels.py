"""Which of a file's labels are news to a pool that has its rows already."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from linc.schemas.pool import Answer
from service.data.naming import Naming
from service.data.record import Label
from service.pool.view import PoolView
from service.reading.rows import as_labels
from service.store.pool import PoolRows


class KnownLabels:
    """Every label that the pool was ever given.

    A file that is sent again, or an old download, must not undo later answers, nor pass for a
    second opinion.
    """

    def __init__(self, view: PoolView) -> None:
        self._view = view
        self._of_row: dict[int, list[Label]] = defaultdict(list)
        self._of_text: dict[int, list[Label]] = defaultdict(list)
        for label in view.snapshot.labels:
            if label.action == "label":
                self._of_row[label.row].append(label)
                self._of_text[view.snapshot.rows[label.row].fingerprint].append(label)

    def only_news(
        self, pool: PoolRows, answers: Sequence[Answer], new_ids: Collection[str]
    ) -> tuple[list[Answer], int]:
        """The answers that were never given, and how many of the others no longer stand."""
        old_ids = {answer.id for answer in answers if answer.id not in new_ids}
        rows = {row.id: row for row in pool.having("id", old_ids, with_text=False)}
        news, outdated = [], 0
        for answer in answers:
            row = rows.get(answer.id)
            # A download gives a repeat the label of its text.
            earlier = row and (self._of_row.get(row.number) or self._of_text.get(row.fingerprint))
            if not (row and earlier and any(self._says(label, answer) for label in earlier)):
                news.append(answer)
            elif not self._says(self._view.label_of(row), answer):
                outdated += 1
        return news, outdated

    def _says(self, label: Label | None, answer: Answer) -> bool:
        if label is None or (label.by_model and answer.labelled_by == "person"):
            return False
        first_names = Naming().labels_of(label.categories)  # the file may be from before a rename
        return as_labels(answer.label or []) in (self._view.names(label), first_names)
