"""Arrays inside JSON documents."""

import base64
import math
import zlib
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

# An imported document must not unpack to more than a fit could have written.
MOST_BYTES = 256 * 1024 * 1024


def _encode(array: np.ndarray) -> dict[str, Any]:
    data = base64.b64encode(zlib.compress(array.tobytes())).decode()
    return {"dtype": array.dtype.str, "shape": array.shape, "zlib": data}


def _decode(value: Any) -> np.ndarray:
    if isinstance(value, np.ndarray):
        return value
    dtype, shape = np.dtype(value["dtype"]), value["shape"]
    size = min(math.prod(shape) * dtype.itemsize, MOST_BYTES)
    data = zlib.decompressobj().decompress(base64.b64decode(value["zlib"]), max(size, 1))
    return np.frombuffer(data, dtype).reshape(shape)


Array = Annotated[np.ndarray, PlainValidator(_decode), PlainSerializer(_encode, when_used="json")]
