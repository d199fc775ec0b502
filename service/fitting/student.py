"""Teaches a new version's student, and tests the two together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibrators.classifier import Classifier
from calibrators.evidence import Evidence
from calibrators.students.gating import ChosenThresholds, TeacherAnswers
from calibrators.students.solving import Material
from calibrators.students.teaching import StudentTrainer
from linc.inference.cascade import StageThresholds, reads_embedding
from linc.inference.features import Features, Ngrams
from linc.schemas.calibration import STUDENT_ROWS
from linc.schemas.common import Notice
from service.fitting.cross_validation import Fitted
from service.fitting.inputs import FitInputs
from service.fitting.pile import Pile
from service.fitting.rows import FitRows
from service.reading.rows import truth_matrix
from service.store.students import NewStudent, StudentRow
from service.versions.students import features_of, pack, pack_weights, unpack_features

# The work grows with the cube of the rows.
MOST_EXAMPLES_LEARNED = 1_000


@dataclass(frozen=True)
class TrainedStudent:
    thresholds: ChosenThresholds
    labeller: StageThresholds | None
    pile: Pile
    stored: NewStudent
    # For each of the fit's rows, as `Fitted.held_out` is:
    together: Evidence | None
    alone: Evidence | None


def train_student(inputs: FitInputs, fitted: Fitted, pile: Pile) -> TrainedStudent:
    """Teach it the model's answers to the pile and people's to the examples, and test it."""
    plan, rows = inputs.stored.plan, inputs.rows.rows
    learned = _examples_to_learn(inputs.rows)
    embedding = inputs.data.rows.embedding if rows else pile.read.embedding[:0]
    examples = features_of(plan, rows, embedding.astype(np.float16))  # as it will be stored
    material = _material(pile, examples[learned])
    truth = truth_matrix(rows, plan.prompt.labels)[learned]
    trainer = StudentTrainer(material, truth, pile.wishes)
    answers_of = _answering(fitted, pile)
    taught = trainer.teach(answers_of(fitted.fit.classifier))
    together = alone = None
    if fitted.held_out:
        folds = ((held_out, answers_of(teacher)) for held_out, teacher in fitted.folds)
        together, alone = trainer.hold_out(taught, folds, examples, learned, fitted.held_out)

    features = material.rows
    if not (taught.labeller or reads_embedding(taught.thresholds.gates)):
        features = Features(features.ngrams, features.embedding[:, :0])
    own = list(pile.rows)
    own += [StudentRow(rows[x].id, rows[x].normalised_hash, is_example=True) for x in learned]
    packed = zip(own, pack(features, taught.targets), strict=True)
    kept = [*(replace(row, numbers=numbers) for row, numbers in packed), *pile.further]
    stored = NewStudent(
        rows=kept + _other_ids(kept, pile),
        readings=pile.packed_readings(),
        features=pile.further_features,
        weights=pack_weights(taught.cascade),
    )
    return TrainedStudent(taught.thresholds, taught.labeller, pile, stored, together, alone)


def _material(pile: Pile, examples: Features) -> Material:
    embedding = np.vstack([pile.read.embedding, examples.embedding]).astype(np.float16)
    rows = Features(Ngrams.stacked([pile.ngrams, examples.ngrams]), embedding)
    further = None
    if pile.further:
        packed = [pile.further_features[row.normalised_hash] for row in pile.further]
        further = unpack_features(packed, embedding.shape[1])
    return Material(rows, np.arange(len(rows)) >= len(pile.rows), further)


def _answering(fitted: Fitted, pile: Pile) -> Callable[[Classifier], TeacherAnswers]:
    """Return a function that gives a classifier's answers to the pile, as it would serve them."""
    novelty = fitted.detector
    similarity = novelty.likeness(pile.read) if novelty else np.empty(0)
    other_column = novelty.other.column if novelty and novelty.other else None

    def answers_of(classifier: Classifier) -> TeacherAnswers:
        guesses, familiar = classifier.classify(pile.read), np.ones(len(pile.read), dtype=bool)
        if novelty:
            guesses, familiar = novelty.judge(guesses, similarity)
        return TeacherAnswers(guesses, familiar, classifier.whole_set is not None, other_column)

    return answers_of


def _examples_to_learn(rows: FitRows) -> np.ndarray:
    """Each text once. Chosen rows go first, since the teacher is likeliest to be wrong there."""
    as_scored = set(rows.place_of_sampled.values())
    first: dict[int, int] = {}
    for index in sorted(np.flatnonzero(rows.teaches).tolist(), key=lambda x: x in as_scored):
        first.setdefault(rows.rows[index].fingerprint, index)
    return np.array(list(first.values())[:MOST_EXAMPLES_LEARNED], dtype=int)


def _other_ids(stored: Sequence[StudentRow], pile: Pile) -> list[StudentRow]:
    id_of = {row.normalised_hash: row.id for row in stored}
    offered = dict.fromkeys(pile.offered)
    return [row for row in offered if id_of.get(row.normalised_hash, row.id) != row.id]


def student_warnings(student: TrainedStudent, *, has_embedder: bool) -> list[Notice]:
    if student.thresholds.share:
        return []
    remedies = ["a lower `agreement`"]
    if len(student.pile.rows) < STUDENT_ROWS:
        remedies.append(f"{STUDENT_ROWS:,} rows to learn from")
    if student.pile.wishes.ngrams_only:
        remedies.append("a student without `ngrams_only`")
    elif not has_embedder:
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
