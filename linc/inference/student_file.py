"""A student as one file: a zip archive of `student.json` and the stages' weights."""

import io
import json
import zlib
from collections.abc import Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Self
from zipfile import BadZipFile, ZipFile

from pydantic import BaseModel, ConfigDict, Field, model_validator

from linc.errors import LincError
from linc.inference.cascade import Cascade, Stage, StageThresholds, reads_embedding
from linc.inference.inputs import TextReading
from linc.inference.parents import Parents
from linc.inference.policy import DecisionPolicy
from linc.inference.weights import new_archive, read_weights, write_weights
from linc.schemas.common import Basis, Notice
from linc.schemas.prediction import CalibrationSummary, Guarantee

# Raise it with any change that an older client would misread, or would overlook at a cost.
FORMAT = 1
DESCRIPTION = "student.json"
MOST_BYTES = 2**30  # unpacked. The largest student has a quarter of that
# What reading a damaged file can raise.
DAMAGE = (
    BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    ValueError,
    LookupError,
    TypeError,
    RuntimeError,
)


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Rules(_Part):
    """What the service did, when the file was made, with a request for one target."""

    policy: DecisionPolicy
    guarantee: Guarantee | None
    warnings: list[Notice]  # besides those of every request
    parent_policy: DecisionPolicy = DecisionPolicy()
    parent_guarantee: Guarantee | None = None


class Target(_Part):
    target: float
    rules: Rules
    if_unlike: Rules | None = None  # for rows that are plainly unlike a promise's sample


class Sample(_Part):
    """What the student made of the rows that a promise rests on."""

    familiar: list[bool] = Field(min_length=1)
    confidence: list[float] = Field(min_length=1)


class Embedder(_Part):
    """With its answers to some fixed sentences, by which another can be told from it."""

    name: str
    sentences: list[str]
    vectors: list[list[float]]


class Description(_Part):
    linc_student_format: int = FORMAT
    task: str
    version: int
    exported_at: datetime
    method: str
    model: str
    calibration: CalibrationSummary | None
    labels: list[str] = Field(min_length=1)  # in the order of the weights' columns
    parents: dict[str, str]  # by label
    reading: TextReading
    gates: list[StageThresholds] = Field(min_length=1)
    embedder: Embedder | None  # None for a student of n-grams
    warnings: list[Notice]
    precisions: list[Target]
    coverages: list[Target]
    samples: dict[Basis, Sample]

    @property
    def multi_label(self) -> bool:
        return self.gates[0].whole_set is not None

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        columns = [gate.other[0] for gate in self.gates if gate.other]
        for each in self.precisions:
            promise, guarantee = each.rules.policy.precision, each.rules.guarantee
            if promise is None or guarantee is None:
                raise ValueError("a target has no promise")
            for stated in (guarantee, each.rules.parent_guarantee):
                if stated and stated.status == "met" and stated.basis not in self.samples:
                    raise ValueError("a promise has no sample")
            columns += promise.refused_labels
            if of_parents := each.rules.parent_policy.precision:
                parents = Parents.of(self.labels, self.parents).names
                if not all(0 <= column < len(parents) for column in of_parents.refused_labels):
                    raise ValueError("there is no such parent")
        if not all(0 <= column < len(self.labels) for column in columns):
            raise ValueError("there is no such label")
        if reads_embedding(self.gates) != bool(self.embedder):
            raise ValueError("the stages do not fit the embedder")
        return self


def student_file(description: Description, stages: Sequence[Stage]) -> bytes:
    file = io.BytesIO()
    with new_archive(file) as archive:
        archive.writestr(DESCRIPTION, description.model_dump_json())
        write_weights(archive, stages)
    return file.getvalue()


def read_student_file(path: str | PathLike[str]) -> tuple[Description, Cascade]:
    """Raise `LincError` unless the file is whole. The archive has a checksum for every entry."""
    with Path(path).open("rb") as file:
        try:
            with ZipFile(file) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                    raise ValueError("it is too large")
                document = archive.read(DESCRIPTION)
                if json.loads(document)["linc_student_format"] > FORMAT:
                    raise LincError(
                        f"{path} is a student from a later release. Upgrade this package.",
                        "newer_student_file",
                    )
                description = Description.model_validate_json(document)
                labels = len(description.labels)
                return description, read_weights(archive, description.gates, labels)
        except DAMAGE as error:
            raise LincError(
                f"{path} is damaged, or is not a student's file. "
                "`linc export TASK --student FILE` makes one.",
                "invalid_student_file",
            ) from error
