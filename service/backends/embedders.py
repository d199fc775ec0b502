"""The embedder that new tasks get, and the others that a task may need."""

import asyncio

from service.backends.factory import create_embedder
from service.backends.protocol import Embedder
from service.settings import BUILT_IN_EMBEDDERS, Settings


class Embedders:
    def __init__(self, default: Embedder | None, settings: Settings) -> None:
        self.default = default
        self._settings = settings
        self._loaded = {default.name: default} if default else {}
        self._loading = asyncio.Lock()

    def has(self, name: str) -> bool:
        """A service that embeds by itself also has the built-in embedders.

        No other is loaded, since an imported task could name any model.
        """
        embeds_by_itself = self.default is not None and not self._settings.embedding_url
        return name in self._loaded or (embeds_by_itself and name in BUILT_IN_EMBEDDERS)

    async def named(self, name: str) -> Embedder:
        """One that the service `has`. It is loaded when it is first needed."""
        if name not in self._loaded:
            async with self._loading:
                if name not in self._loaded:
                    settings = self._settings.model_copy(update={"embedding_model": name})
                    loaded = await asyncio.to_thread(create_embedder, settings)
                    assert loaded
                    self._loaded[name] = loaded
        return self._loaded[name]

    def for_refit(self, earlier: str | None) -> str | None:
        """A task keeps its embedder, unless the settings name another."""
        if earlier and self.has(earlier) and self._settings.embedding_model is None:
            return earlier
        return self.default.name if self.default else None
