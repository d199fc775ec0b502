"""A version as it is stored: all that `/predict` needs, as plain JSON."""

import base64
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, PlainSerializer, PlainValidator

from calibrators.affine import Affine, FeatureKind
from calibrators.features import Observations
from calibrators.novelty import Novelty
from service.backends.protocol import Token, Tokens
from service.prompts.label_tokens import LabelTrie
from service.prompts.prompt import Prompt
from service.schemas.calibration import VersionDetails


def _encode(array: np.ndarray) -> dict[str, Any]:
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.str, "shape": array.shape, "data": data}


def _decode(value: Any) -> np.ndarray:
    if isinstance(value, np.ndarray):
        return value
    return np.frombuffer(base64.b64decode(value["data"]), value["dtype"]).reshape(value["shape"])


Array = Annotated[np.ndarray, PlainValidator(_decode), PlainSerializer(_encode, when_used="json")]


class ReadingPlan(BaseModel, frozen=True):
    """What to ask of which model for each row."""

    model: str
    exact: bool
    embedder: str | None
    prompt: Prompt
    label_tokens: list[Tokens]
    probes: list[Token]
    reads_whole_labels: bool

    @cached_property
    def trie(self) -> LabelTrie:
        return LabelTrie(self.label_tokens if self.reads_whole_labels else [], self.probes)

    @property
    def first_probe(self) -> np.ndarray:
        column_of = {token: column for column, token in enumerate(self.probes)}
        return np.array([column_of.get(path[0], -1) for path in self.label_tokens])

    def changed(self, **changes: Any) -> "ReadingPlan":
        return ReadingPlan(**(self.model_dump() | changes))


class Fingerprint(BaseModel):
    """The model's and the embedder's answers on fixed inputs."""

    log_probabilities: Array
    embedding: Array


class Outcomes(BaseModel):
    """What some probabilities said about each row."""

    predicted: Array
    confidence: Array
    probability_of_truth: Array
    entropy: Array


class Evidence(BaseModel):
    """Predictions for labelled rows that took no part in fitting or choosing."""

    basis: Literal["cross_validation", "held_out"]
    targets: Array
    calibrated: Outcomes
    raw: Outcomes | None
    familiar: Array
    distinct: Array  # one row of each text
    drifted: bool = False

    @property
    def correct(self) -> np.ndarray:
        return np.asarray(self.calibrated.predicted == self.targets)

    @property
    def texts(self) -> int:
        return int(self.distinct.sum())

    @property
    def countings(self) -> tuple[np.ndarray, np.ndarray]:
        """Each text once, then every row. A repeat may be a copy, or what traffic is like."""
        return self.distinct, np.ones_like(self.distinct)


class StoredNovelty(BaseModel):
    centre: Array
    landmarks: Array
    least_similarity: float

    def detector(self) -> Novelty:
        return Novelty(self.centre, self.landmarks, self.least_similarity)


class StoredObservations(BaseModel):
    labels: Array
    probes: Array
    embedding: Array

    def observations(self) -> Observations:
        return Observations(self.labels, self.probes, self.embedding)


class Version(BaseModel):
    """Its arrays follow the labels in sorted order, whatever order they were declared in."""

    format: Literal[1] = 1
    details: VersionDetails
    plan: ReadingPlan  # as the examples were read
    fingerprint: Fingerprint
    kinds: tuple[FeatureKind, ...]
    A: Array
    b: Array
    novelty: StoredNovelty | None
    evidence: Evidence | None
    label_names: StoredObservations | None
    row_count: int  # before any was erased

    @property
    def affine(self) -> Affine:
        return Affine(self.kinds, self.A, self.b)

    @cached_property
    def serving_plan(self) -> ReadingPlan:
        """Leaves out the further passes for whole labels where A does not read them."""
        if "probe" in self.kinds and self.plan.trie.continuations:
            return self.plan.changed(reads_whole_labels=False)
        return self.plan
