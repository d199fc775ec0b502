"""A cascade's weights as NumPy arrays in a zip archive. Nothing in it is code."""

import io
from collections.abc import Sequence
from dataclasses import fields
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from numpy.lib.format import read_array, write_array

from linc.inference.cascade import Cascade, Stage, StageThresholds
from linc.inference.features import COLUMNS
from linc.inference.regression import FURTHER_OUTPUTS, Regression


def new_archive(file: io.BytesIO) -> ZipFile:
    return ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1)


def write_weights(archive: ZipFile, stages: Sequence[Stage]) -> None:
    for stage in stages:
        for name, values in vars(stage.regression).items():
            if values.dtype.kind == "f" and np.array_equal(values.astype(np.float16), values):
                values = values.astype(np.float16)
            with archive.open(f"{stage.gate.reads}/{name}.npy", "w") as entry:
                write_array(entry, values, allow_pickle=False)


def read_weights(archive: ZipFile, gates: Sequence[StageThresholds], labels: int) -> Cascade:
    """Raise ValueError or KeyError unless the archive has whole weights for each gate's stage."""
    stages = []
    for gate in gates:
        arrays: dict[str, Any] = {}
        for part in fields(Regression):
            content = archive.read(f"{gate.reads}/{part.name}.npy")
            values = read_array(io.BytesIO(content), allow_pickle=False)
            kind = np.uint64 if part.name == "learned_keys" else np.float32
            arrays[part.name] = values.astype(kind, order="C", casting="safe")
        regression = Regression(**arrays)
        if not _fits(regression, labels):
            raise ValueError("the weights do not fit the labels")
        stages.append(Stage(gate, regression))
    return Cascade(tuple(stages))


def _fits(regression: Regression, labels: int) -> bool:
    outputs = labels + FURTHER_OUTPUTS
    landmarks, learned = len(regression.landmarks), regression.learned_keys.size
    return (
        all(np.isfinite(values).all() for values in vars(regression).values())
        and regression.ngram_weights.shape == (COLUMNS, outputs)
        and regression.offsets.shape == (outputs,)
        and regression.landmarks.ndim == 2
        and regression.learned_keys.ndim == 1
        and (not landmarks or regression.landmark_weights.shape == (landmarks, outputs))
        and (not learned or regression.held_out_scores.shape == (learned, labels))
    )
