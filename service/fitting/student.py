"""Teaches a new version's student, and tests the two together."""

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
from service.data.record import Row
from service.fitting.cross_validation import Fitted
from service.fitting.inputs import FitInputs
from service.fitting.rows import FitRows
from service.reading.rows import truth_matrix
from service.store.students import StudentRow
from service.versions.nearby import familiar_rows
from service.versions.students import features_of, pack

# The work grows with the cube of the rows.
MOST_EXAMPLES_LEARNED = 1_000


@dataclass(frozen=True)
class Pile:
    """The unlabelled rows that a student learns from. No text is in it twice, or is an example."""

    rows: list[Row]
    read: Readings
    agreement: float | None
    offered: Sequence[Row]  # with repeats: a text can be erased by any of its ids


@dataclass(frozen=True)
class TrainedStudent:
    thresholds: ChosenThresholds
    pile_size: int
    rows: list[StudentRow]
    # For each of the fit's rows, as `Fitted.held_out` is:
    together: Evidence | None
    alone: Evidence | None


def train_student(inputs: FitInputs, fitted: Fitted, pile: Pile) -> TrainedStudent:
    """Teach it the model's answers to the pile and people's to the examples, and test it."""
    plan, rows = inputs.stored.plan, inputs.rows.rows
    count, learned = len(pile.rows), _examples_to_learn(inputs.rows)
    every = [*pile.rows, *rows]
    embedding = pile.read.embedding
    if rows:
        embedding = np.vstack([embedding, inputs.data.rows.embedding])
    features = features_of(plan, every, embedding.astype(np.float16))  # as it will be stored
    own = np.concatenate([np.arange(count), count + learned])
    trainer = StudentTrainer(
        features[own],
        pile.read,
        familiar_rows(fitted.detector, pile.read),
        truth_matrix(rows, plan.prompt.labels)[learned],
        pile.agreement,
    )
    _, thresholds, targets = trainer.teach(
        fitted.fit.classifier, np.zeros(len(learned), dtype=bool)
    )
    together = alone = None
    if fitted.held_out:
        examples = features[np.arange(count, len(every))]
        together, alone = trainer.hold_out(fitted.folds, examples, learned, fitted.held_out)

    if not any(gate.reads == "embedding" for gate in thresholds.gates):
        features = Features(features.ngrams, embedding[:, :0])
    stored = [
        StudentRow(every[index].id, every[index].normalised_hash, numbers)
        for index, numbers in zip(own, pack(features[own], targets), strict=True)
    ]
    return TrainedStudent(thresholds, count, stored + _further_ids(stored, pile), together, alone)


def _examples_to_learn(rows: FitRows) -> np.ndarray:
    """Each text once. Chosen rows go first, since the teacher is likeliest to be wrong there."""
    as_scored = set(rows.place_of_sampled.values())
    first: dict[int, int] = {}
    for index in sorted(np.flatnonzero(rows.teaches).tolist(), key=lambda x: x in as_scored):
        first.setdefault(rows.rows[index].fingerprint, index)
    return np.array(list(first.values())[:MOST_EXAMPLES_LEARNED], dtype=int)


def _further_ids(stored: Sequence[StudentRow], pile: Pile) -> list[StudentRow]:
    id_of = {row.normalised_hash: row.id for row in stored}
    offered = dict.fromkeys(StudentRow(row.id, row.normalised_hash) for row in pile.offered)
    return [row for row in offered if id_of.get(row.normalised_hash, row.id) != row.id]


def student_warnings(student: TrainedStudent, *, has_embedder: bool) -> list[Notice]:
    if student.thresholds.share:
        return []
    remedies = ["a lower `agreement`"]
    if student.pile_size < STUDENT_ROWS:
        remedies.append(f"{STUDENT_ROWS:,} rows to learn from")
    if not has_embedder:
        remedies.append("an embedder (LINC_EMBEDDING_MODEL)")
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
