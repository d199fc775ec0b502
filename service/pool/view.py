"""A pool as its labellers see it: under the active version's names and settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from linc.schemas.calibration import TaskSettings
from linc.schemas.common import Notice
from service.context import Context
from service.data.draws import drawn_numbers, reach_of
from service.data.record import Label, Row, Scope, Snapshot
from service.data.sample import SampledRow, pool_sample
from service.data.teaching import answers
from service.evidence.notices import unlabelled_row_warnings
from service.fitting.settings import declared_labels, other_labels, waiting_settings
from service.store.pool import Pool
from service.store.tasks import TaskState


@dataclass(frozen=True)
class LabelScheme:
    """What a person can answer, before and after the task has a version."""

    scope: Scope
    settings: TaskSettings
    version_labels: list[str] | None
    multi_label: bool

    def labels(self, given: Sequence[Label] = ()) -> list[str]:
        """Those that the `given` answers have brought come last, in the order of their arrival."""
        categories = (category for label in given for category in label.categories)
        brought = map(self.scope.naming.name_of, dict.fromkeys(categories))
        known = [*declared_labels(self.settings), *(self.version_labels or ())]
        return list(dict.fromkeys([*known, *other_labels(self.settings), *brought]))


@dataclass(frozen=True)
class PoolView:
    pool: Pool
    scheme: LabelScheme
    snapshot: Snapshot  # of the pool's rows, without their text
    answers: dict[int, Label]  # by row, the one that stands. Erased rows have none

    @cached_property
    def labelled(self) -> list[Label]:
        """In the order in which they were given."""
        given = (label for label in self.answers.values() if label.action == "label")
        return sorted(given, key=lambda label: label.number)

    @property
    def labels(self) -> list[str]:
        return self.scheme.labels(self.labelled)

    def names(self, label: Label) -> tuple[str, ...]:
        return self.scheme.scope.naming.labels_of(label.categories)

    def label_of(self, row: Row) -> Label | None:
        """A person's label for the row, or else for a repeat of its text; or else a model's."""
        own = self.answers.get(row.number)
        of_text = self._by_text.get(row.fingerprint)
        if own and of_text and own.action == "label" and own.by_model == of_text.by_model:
            return own
        return of_text

    @cached_property
    def _by_text(self) -> dict[int, Label]:
        persons_last = sorted(self.labelled, key=lambda label: label.is_persons_label)
        return {self.snapshot.rows[label.row].fingerprint: label for label in persons_last}

    def sample(self) -> list[SampledRow]:
        return pool_sample(self.snapshot, self.pool.row_set)

    def warnings(self) -> list[Notice]:
        """About random rows that have no label, or that do not count for now."""
        sample, reach = self.sample(), reach_of(self.snapshot, self.pool.row_set)
        warnings = unlabelled_row_warnings(sample)
        drawn = self.answers.keys() & drawn_numbers(self.snapshot, self.pool.row_set)
        if waiting := sum(self.snapshot.rows[number].rank > reach for number in drawn):
            detail = (
                f"{waiting} random rows do not count for the whole pool yet, because rows have "
                "been added since that had no chance to be drawn. They count as more are measured."
            )
            warnings.append(Notice(code="sample_behind", detail=detail))
        return warnings


def label_scheme(context: Context, task: TaskState | None, pool: Pool | None) -> LabelScheme:
    scope, settings, labels, multi_label = Scope(), {}, None, False
    if task and task.active_version:
        stored = context.versions.get(
            task.name, task.active_version, "scope", "settings", "summary"
        )
        scope, settings = Scope(**stored["scope"]), stored["settings"]
        labels, multi_label = stored["summary"]["labels"], stored["summary"]["multi_label"]
    current = TaskSettings(**settings | (waiting_settings(pool, scope) if pool else {}))
    if current.multi_label is not None:
        multi_label = current.multi_label
    return LabelScheme(scope, current, labels, multi_label)


def view_of(pool: Pool, scheme: LabelScheme, snapshot: Snapshot) -> PoolView:
    standing = answers(snapshot)
    living = {row: label for row, label in standing.items() if not snapshot.rows[row].erased}
    return PoolView(pool, scheme, snapshot, living)


def read_view(context: Context, task: str) -> PoolView:
    """It blocks, and takes no lock."""
    pool = context.pools.get(task)
    scheme = label_scheme(context, pool.task, pool)
    with context.pools.reading(pool) as rows:
        return view_of(pool, scheme, rows.snapshot(scheme.scope))
