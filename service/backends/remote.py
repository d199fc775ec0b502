"""What the backends behind HTTP share: finding the model, and knowing whether it answers."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

from service.backends.http import ModelServer, expecting
from service.backends.protocol import ModelInfo
from service.backends.rejections import Rejected
from service.backends.replies import ask_once
from service.errors import BackendError, BackendUnavailable, InvalidInput

# An answer vouches for the server this long, so an idle one is sent a token a minute at most.
TRUSTED_SECONDS = 60.0
SECONDS_BETWEEN_FAILED_TRIALS = 2.0
TRIAL_TEXT = "Hello"

Entry = dict[str, Any]  # a model in /v1/models


class RemoteBackend(ABC):
    def __init__(self, server: ModelServer, default_model: str | None) -> None:
        self._server = server
        self._default_model = default_model
        self._calls_in_flight = 0
        self._answered_at = float("-inf")
        self._failing_model: str | None = None
        self._trial: asyncio.Task[BackendError | InvalidInput | None] | None = None
        self._no_trial_before = float("-inf")

    @abstractmethod
    async def describe(self, model: str | None) -> ModelInfo: ...

    @abstractmethod
    async def _try(self, model: str) -> object:
        """Have the model read one token."""

    async def _listed(self) -> list[Entry]:
        reply = await self._server.call("/v1/models")
        with expecting("a list of models"):
            entries = reply if isinstance(reply, list) else reply["data"] or []
            return [entry | {"id": str(entry["id"])} for entry in entries]

    async def _entry(self, model: str | None) -> Entry:
        return choose(await self._listed(), model or self._default_model)

    async def _ask(self, route: str, body: dict[str, Any]) -> Any:
        """Make a call that runs the model, unless the job in hand has had its reply."""
        return await ask_once(body, partial(self._call_model, route, body))

    async def _call_model(self, route: str, body: dict[str, Any]) -> Any:
        """Note for `check` whether the call was answered.

        Only such calls count, since a server whose model hangs still answers its other routes.
        """
        self._calls_in_flight += 1
        try:
            reply = await self._server.call(route, body)
        except BackendUnavailable:
            self._failing_model = body["model"]
            raise
        except Rejected:
            if self._failing_model == body["model"]:  # it may be gone for good
                self._failing_model = None
                self._answered_at = float("-inf")
            raise
        finally:
            self._calls_in_flight -= 1
        self._failing_model = None
        self._answered_at = time.monotonic()
        return reply

    async def check(self) -> None:
        """Raise unless the model answers. Send a trial prompt only if recent calls do not tell."""
        try:
            model = (await self.describe(None)).name
        except ModelNeeded:  # each task names its own
            if self._failing_model is None:
                return
            model = self._failing_model
        if self._trial and self._seems_well(trying=not self._trial.done()):
            return
        if not self._trial or (self._trial.done() and time.monotonic() >= self._no_trial_before):
            self._trial = asyncio.create_task(self._fault_of(model))
        # Shared, and left to run when a caller gives up: the server may be loading the model.
        if fault := await asyncio.shield(self._trial):
            raise BackendUnavailable(fault.code, fault.detail)

    def _seems_well(self, trying: bool) -> bool:
        if self._failing_model:
            return False
        # Calls in flight will tell, and a trial would only queue behind them.
        busy = self._calls_in_flight > 0 and not trying
        return busy or time.monotonic() - self._answered_at < TRUSTED_SECONDS

    async def _fault_of(self, model: str) -> BackendError | InvalidInput | None:
        try:
            await self._try(model)
        except (BackendError, InvalidInput) as fault:
            self._no_trial_before = time.monotonic() + SECONDS_BETWEEN_FAILED_TRIALS
            return fault
        return None

    async def aclose(self) -> None:
        if self._trial:
            self._trial.cancel()
        await self._server.aclose()


class ModelNeeded(InvalidInput):
    pass


def choose(listed: Sequence[Entry], name: str | None) -> Entry:
    """The entry for `name`, or the only model."""
    if name:
        if entry := find(listed, name):
            return entry
        raise unknown_model(name, listed)
    # Adapters, and further names for one model, leave no doubt about the default.
    models = [entry for entry in listed if not entry.get("parent")]
    if not models:
        raise BackendUnavailable("backend_unavailable", "The model server lists no model.")
    if len({str(entry.get("root") or entry["id"]) for entry in models}) > 1:
        raise ModelNeeded(
            "model_needed",
            f"The backend serves several models: {_names(models)}. "
            "Name one in LINC_MODEL, or in the request's `model`.",
        )
    return models[0]


def find(listed: Sequence[Entry], name: str) -> Entry | None:
    for entry in listed:
        if name == entry["id"] or name in (entry.get("aliases") or ()):
            return entry | {"id": name}
    return None


def unknown_model(name: str, listed: Sequence[Entry] = ()) -> InvalidInput:
    others = f" It serves: {_names(listed)}." if listed else ""
    return InvalidInput("unknown_model", f"The backend does not serve {name!r}.{others}")


def _names(listed: Sequence[Entry]) -> str:
    return ", ".join(entry["id"] for entry in listed[:20])
