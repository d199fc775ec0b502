"""Teaches a new version's student, and tests the two together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import vstack

from calibrators.evidence import Evidence
from calibrators.novelty import answers_of
from calibrators.students.features import Features
from calibrators.students.gating import ChosenThresholds
from calibrators.students.teaching import StudentTrainer
from linc.schemas.calibration import STUDENT_ROWS
from linc.schemas.common import Notice
from service.fitting.cross_validation import Fitted
from service.fitting.inputs import FitInputs
from service.fitting.pile import Pile
from service.fitting.rows import FitRows
from service.reading.rows import truth_matrix
from service.store.students import StudentRow
from service.versions.students import features_of, pack

# The work grows with the cube of the rows.
MOST_EXAMPLES_LEARNED = 1_000


@dataclass(frozen=True)
class TrainedStudent:
    thresholds: ChosenThresholds
    pile: Pile
    rows: list[StudentRow]
    # For each of the fit's rows, as `Fitted.held_out` is:
    together: Evidence | None
    alone: Evidence | None


def train_student(inputs: FitInputs, fitted: Fitted, pile: Pile) -> TrainedStudent:
    """Teach it the model's answers to the pile and people's to the examples, and test it."""
    plan, rows = inputs.stored.plan, inputs.rows.rows
    count, learned = len(pile.rows), _examples_to_learn(inputs.rows)
    every = [*pile.rows, *(StudentRow(row.id, row.normalised_hash) for row in rows)]
    embedding = pile.read.embedding
    if rows:
        embedding = np.vstack([embedding, inputs.data.rows.embedding])
    ngrams = vstack([pile.ngrams, features_of(plan, rows, embedding[count:]).ngrams], format="csr")
    features = Features(ngrams, embedding.astype(np.float16))  # as it will be stored
    own = np.concatenate([np.arange(count), count + learned])
    _, familiar = answers_of(fitted.fit.classifier, fitted.detector, pile.read)
    trainer = StudentTrainer(
        features[own],
        pile.read,
        familiar,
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
        replace(every[index], numbers=numbers)
        for index, numbers in zip(own, pack(features[own], targets), strict=True)
    ]
    return TrainedStudent(thresholds, pile, stored + _further_ids(stored, pile), together, alone)


def _examples_to_learn(rows: FitRows) -> np.ndarray:
    """Each text once. Chosen rows go first, since the teacher is likeliest to be wrong there."""
    as_scored = set(rows.place_of_sampled.values())
    first: dict[int, int] = {}
    for index in sorted(np.flatnonzero(rows.teaches).tolist(), key=lambda x: x in as_scored):
        first.setdefault(rows.rows[index].fingerprint, index)
    return np.array(list(first.values())[:MOST_EXAMPLES_LEARNED], dtype=int)


def _further_ids(stored: Sequence[StudentRow], pile: Pile) -> list[StudentRow]:
    id_of = {row.normalised_hash: row.id for row in stored}
    offered = dict.fromkeys(pile.offered)
    return [row for row in offered if id_of.get(row.normalised_hash, row.id) != row.id]


def student_warnings(student: TrainedStudent, *, has_embedder: bool) -> list[Notice]:
    if student.thresholds.share:
        return []
    remedies = ["a lower `agreement`"]
    if len(student.pile.rows) < STUDENT_ROWS:
        remedies.append(f"{STUDENT_ROWS:,} rows to learn from")
    if not has_embedder:
        remedies.append("an embedder (LINC_EMBEDDING_MODEL)")
    detail = (
        "A student cannot take on enough of these rows without losing accuracy, so the model "
        "goes on answering them all."
    )
    remedy = f"What may help: {'; '.join(remedies)}."
    return [Notice(code="student_cannot_help", detail=detail, remedy=remedy)]


def dropped_student_warning(task: str, parent: int) -> Notice:
    detail = (
        f"The student of version {parent} cannot be taught again, because its rows' text is not "
        "stored and would have to be read anew. So the model answers every row."
    )
    remedy = f"POST /tasks/{task}/distill makes a new one."
    return Notice(code="student_dropped", detail=detail, remedy=remedy)
