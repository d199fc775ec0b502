"""A version's immutable part, as plain JSON."""

from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveFloat

from calibrators.classifier import Classifier
from calibrators.novelty import OtherLabel
from calibrators.readings import FeatureKind
from linc.inference.cascade import StageThresholds, gates_alone, reads_embedding
from linc.inference.parents import Parents
from linc.schemas.calibration import VersionDetails
from linc.schemas.prediction import AnswerWith
from service.data.background import BACKGROUND_TEXTS
from service.evidence.rules import parents_of
from service.reading.arrays import Array
from service.reading.features import FieldCoding
from service.reading.plan import ReadingPlan, ReferenceAnswers

StageName = Literal["student", "model"]


class StoredNovelty(BaseModel):
    centre: Array
    least_similarity: float
    by_label: bool  # else the similarity is to the nearest example alone
    background: tuple[Annotated[int, Field(ge=0, lt=len(BACKGROUND_TEXTS))], ...] = ()
    other: OtherLabel | None = None


class StoredStudent(BaseModel):
    """Its rows are stored one by one, so that each can be erased."""

    gates: Annotated[tuple[StageThresholds, ...], Field(min_length=1)]
    share: float
    # Of a row, where the model's pass costs 1:
    cost: PositiveFloat
    cost_alone: PositiveFloat
    agreement_asked: float | None = None
    ngrams_only: bool = False
    # With further rows, which the model did not read: how the embedding stage labels them.
    labeller: StageThresholds | None = None

    @property
    def embeds(self) -> bool:
        return reads_embedding(self.gates)

    @property
    def embeds_alone(self) -> bool:
        return reads_embedding(gates_alone(self.gates))


class Version(BaseModel):
    """Its arrays follow the labels in sorted order, whatever order they were declared in."""

    details: VersionDetails
    plan: ReadingPlan  # as the examples were read
    fingerprint: ReferenceAnswers
    kinds: tuple[FeatureKind, ...]
    A: Array
    b: Array
    whole_set: tuple[float, ...] | None = None
    novelty: StoredNovelty | None
    student: StoredStudent | None = None
    coding: FieldCoding = FieldCoding()

    @property
    def labels(self) -> list[str]:
        return self.plan.prompt.labels

    @property
    def multi_label(self) -> bool:
        return self.plan.prompt.multi_label

    def stages(self, answer_with: AnswerWith) -> tuple[StageName, ...]:
        """Who is asked about a row, in turn. The last of them answers whatever is left."""
        if answer_with == "student":
            return ("student",)
        if answer_with == "auto" and self.student and self.student.share:
            return ("student", "model")
        return ("model",)

    def cost(self, answer_with: AnswerWith) -> float:
        """Of a row that is answered in this way, where the model's pass costs 1."""
        if self.student is None or answer_with == "model":
            return 1.0
        return self.student.cost_alone if answer_with == "student" else self.student.cost

    @cached_property
    def parents(self) -> Parents | None:
        return parents_of(self.details)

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
