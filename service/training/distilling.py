"""Teaches a new version's student, and tests the two together. It blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrators.evidence import Evidence
from calibrators.readings import Readings
from calibrators.students.features import Features
from calibrators.students.gating import ChosenThresholds
from calibrators.students.teaching import StudentTrainer
from linc.schemas.calibration import STUDENT_ROWS
from linc.schemas.common import Notice
from service.reading.plan import ReadingPlan
from service.reading.rows import Row, truth_matrix
from service.store.members import Role
from service.store.students import StudentRow
from service.training.fitting import Fitted
from service.versions.nearby import familiar_rows
from service.versions.students import features_of, pack

# The work grows with the cube of the rows.
MOST_EXAMPLES_LEARNED = 1_000


@dataclass(frozen=True)
class Unlabelled:
    """What a student is to learn from. No text is in it twice, or among the examples."""

    rows: list[Row]
    read: Readings
    agreement: float | None


@dataclass(frozen=True)
class Taught:
    choice: ChosenThresholds
    unlabelled: int
    rows: list[StudentRow]
    # For every example, as `Fitted.held_out` is:
    together: Evidence | None
    alone: Evidence | None


def teach(
    plan: ReadingPlan, fitted: Fitted, rows: Sequence[Row], read: Readings, unlabelled: Unlabelled
) -> Taught:
    """`rows` are the examples that `fitted` was given, and `read` their readings."""
    count, learned = len(unlabelled.rows), _examples_to_learn(rows)
    every = [*unlabelled.rows, *rows]
    embedding = np.vstack([unlabelled.read.embedding, *[read.embedding] * bool(rows)])
    features = features_of(plan, every, embedding.astype(np.float16))  # as it will be stored
    own = np.concatenate([np.arange(count), count + learned])
    lesson = StudentTrainer(
        features[own],
        unlabelled.read,
        familiar_rows(fitted.detector, unlabelled.read),
        truth_matrix(rows, plan.prompt.labels)[learned],
        unlabelled.agreement,
    )
    _, choice, targets = lesson.teach(fitted.fit.classifier, np.zeros(len(learned), dtype=bool))
    together = alone = None
    if fitted.held_out:
        examples = features[np.arange(count, len(every))]
        together, alone = lesson.hold_out(fitted.folds, examples, learned, fitted.held_out)

    embeds = any(gate.reads == "embedding" for gate in choice.gates)
    kept = features if embeds else Features(features.ngrams, embedding[:, :0])
    stored = [
        StudentRow(every[index].id, every[index].digest, numbers)
        for index, numbers in zip(own, pack(kept[own], targets), strict=True)
    ]
    return Taught(choice, count, stored, together, alone)


def _examples_to_learn(rows: Sequence[Row]) -> np.ndarray:
    """Each text once. Corrections go first, since the teacher is likeliest to be wrong there."""
    current = [index for index, row in enumerate(rows) if row.plays(Role.CURRENT)]
    current.sort(key=lambda index: rows[index].plays(Role.SAMPLED))
    first: dict[str, int] = {}
    for index in current:
        first.setdefault(rows[index].digest, index)
    return np.array([*first.values()][:MOST_EXAMPLES_LEARNED], dtype=int)


def student_warnings(taught: Taught, *, has_embedder: bool) -> list[Notice]:
    if taught.choice.share:
        return []
    remedies = ["a lower `agreement`"]
    remedies += [f"{STUDENT_ROWS:,} rows to learn from"] * (taught.unlabelled < STUDENT_ROWS)
    remedies += ["an embedder (LINC_EMBEDDING_MODEL)"] * (not has_embedder)
    detail = (
        "A student cannot take on enough of these rows without losing accuracy, so the model "
        f"goes on answering them all. What may help: {'; '.join(remedies)}."
    )
    return [Notice(code="student_cannot_help", detail=detail)]


def dropped_student_warning(task: str, parent: int) -> Notice:
    detail = (
        f"The student of version {parent} knows nothing of this change, so this version has none, "
        f"and the model answers every row. POST /tasks/{task}/distill makes a new one."
    )
    return Notice(code="student_dropped", detail=detail)
