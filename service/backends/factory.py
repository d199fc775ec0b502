"""Builds the backend and the embedder that the settings name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import SecretStr

from service.backends.http import ModelServer
from service.backends.llamacpp import LlamaCppBackend
from service.backends.openai import OpenAIBackend
from service.backends.protocol import Backend, Embedder
from service.backends.remote_embedder import RemoteEmbedder
from service.backends.vllm import VllmBackend
from service.errors import BackendUnavailable
from service.settings import DEFAULT_LOCAL_MODEL, Settings, host_name

OPENROUTER_HOST = "openrouter.ai"


def create_backend(settings: Settings) -> Backend:
    if settings.backend != "local" and settings.backend_url:
        server = _server(settings, settings.backend_url, settings.backend_api_key)
        if settings.backend == "openai":
            return OpenAIBackend(server, settings.model, _extra_body(settings))
        if settings.backend == "llamacpp":
            return LlamaCppBackend(server, settings.model)
        return VllmBackend(server, settings.model)
    name = settings.model or DEFAULT_LOCAL_MODEL
    with _loading(name, "LINC_MODEL"):
        from service.backends.local.backend import LocalBackend

        return LocalBackend(
            name,
            device=settings.device,
            dtype=settings.dtype,
            cached_prefixes=settings.cached_prefixes,
        )


def create_embedder(settings: Settings) -> Embedder | None:
    name = settings.embedder_name
    if name is None:
        return None
    if settings.embedding_url:
        server = _server(
            settings,
            settings.embedding_url,
            settings.embedding_api_key,
            title="The embeddings server",
            key_setting="LINC_EMBEDDING_API_KEY",
        )
        return RemoteEmbedder(server, name)
    with _loading(name, "LINC_EMBEDDING_MODEL"):
        from service.backends.local.embedder import LocalEmbedder

        return LocalEmbedder(name, settings.device, settings.dtype)


def _extra_body(settings: Settings) -> dict[str, Any]:
    """Unless told not to, OpenRouter also uses providers that ignore `logprobs`."""
    body = settings.backend_extra_body
    if not host_name(settings.backend_url or "").endswith(OPENROUTER_HOST):
        return body
    return body | {"provider": {"require_parameters": True, **body.get("provider", {})}}


def _server(settings: Settings, url: str, key: SecretStr | None, **wording: str) -> ModelServer:
    return ModelServer(
        url,
        key.get_secret_value() if key else None,
        timeout=settings.backend_timeout,
        concurrency=settings.backend_concurrency,
        attempts=settings.backend_attempts,
        **wording,
    )


@contextmanager
def _loading(name: str, setting: str) -> Iterator[None]:
    """Turn a failure to load a local model into an error that says what to mend."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise BackendUnavailable(
            "local_extra_missing",
            f"Running {name} inside the service needs {error.name}. Install the `local` extra "
            "(pip install '.[local]'), or point the service at a model server.",
        ) from error
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise BackendUnavailable(
            "model_not_loaded", f"Could not load {name}: {reason} Check {setting}."
        ) from error
