"""A version's immutable part, as plain JSON. Format 1 differs only where it says so."""

from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveFloat

from calibrators.classifier import Classifier
from calibrators.readings import FeatureKind, Readings
from calibrators.students.student import StageThresholds
from linc.schemas.calibration import VersionDetails
from linc.schemas.prediction import AnswerWith
from service.reading.arrays import Array
from service.reading.plan import ReadingPlan, ReferenceAnswers


class StoredNovelty(BaseModel):
    centre: Array
    least_similarity: float
    by_label: bool = False  # else the similarity is to the nearest example alone
    landmarks: Array | None = None  # format 1; now they come from the task's readings


class LabelReadings(BaseModel):
    labels: Array
    probes: Array
    embedding: Array

    def readings(self) -> Readings:
        return Readings(self.labels, self.probes, self.embedding)


class StoredStudent(BaseModel):
    """Its rows are stored one by one, so that each can be erased."""

    gates: Annotated[tuple[StageThresholds, ...], Field(min_length=1)]
    share: float
    # Of a row, where the model's pass costs 1:
    cost: PositiveFloat
    cost_alone: PositiveFloat

    @property
    def embeds(self) -> bool:
        return any(gate.reads == "embedding" for gate in self.gates)


class Version(BaseModel):
    """Its arrays follow the labels in sorted order, whatever order they were declared in."""

    format: Literal[1, 2] = 2
    details: VersionDetails
    plan: ReadingPlan  # as the examples were read
    fingerprint: ReferenceAnswers
    kinds: tuple[FeatureKind, ...]
    A: Array
    b: Array
    whole_set: tuple[float, ...] | None = None
    novelty: StoredNovelty | None
    label_names: LabelReadings | None = None  # format 1; now among the task's readings
    row_count: int  # before any was erased
    student: StoredStudent | None = None

    @property
    def labels(self) -> list[str]:
        return self.plan.prompt.labels

    @property
    def multi_label(self) -> bool:
        return self.plan.prompt.multi_label

    def cost(self, way: AnswerWith) -> float:
        """Of a row that is answered in this way, where the model's pass costs 1."""
        if self.student is None or way == "model":
            return 1.0
        return self.student.cost_alone if way == "student" else self.student.cost

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.kinds, self.A.astype(float), self.b, self.whole_set)

    @cached_property
    def serving_plan(self) -> ReadingPlan:
        """Leaves out the n-grams, and further passes for whole labels, that A does not read."""
        further = "probe" in self.kinds and self.plan.trie.continuations
        return self.plan.changed(
            reads_whole_labels=self.plan.reads_whole_labels and not further,
            reads_ngrams="ngram" in self.kinds,
        )
