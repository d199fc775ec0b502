"""Where an embedded model runs."""

import gc
import logging
from collections.abc import Callable
from typing import TypeVar

import torch

from service.backends.local.thread import TORCH_THREAD

logger = logging.getLogger(__name__)

Model = TypeVar("Model")


def load_on(device: str, load: Callable[[torch.device], Model]) -> Model:
    """Load a model on `device`. For "auto", try the accelerator and fall back to the CPU.

    `load` must run its model once: a card too old for this build of torch fails only then.
    """
    return TORCH_THREAD.submit(_load_on, device, load).result()


def _load_on(device: str, load: Callable[[torch.device], Model]) -> Model:
    if device != "auto":
        return load(torch.device(device))
    if accelerator := torch.accelerator.current_accelerator(check_available=True):
        try:
            return load(accelerator)
        except (RuntimeError, AssertionError, TypeError) as error:
            reason = str(error).partition("\n")[0]
            logger.warning("The model failed on %s, so it runs on the CPU: %s", accelerator, reason)
        gc.collect()
        torch.cuda.empty_cache()
    return load(torch.device("cpu"))
