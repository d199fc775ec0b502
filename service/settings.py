"""Settings, read from `LINC_*` environment variables."""

import json
from ipaddress import ip_address
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

DEFAULT_LOCAL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# all-mpnet-base-v2 gained 0.6 points on Banking77, at 7.5 times the cost.
DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
BUILT_IN_EMBEDDERS = (DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER)
NO_EMBEDDER = "none"
MEGABYTE = 1024 * 1024
ANY_HOST = "*"

HttpUrl = Annotated[str, Field(pattern=r"^https?://.+")]


def host_name(address: str) -> str:
    """Return the host of a URL or of `name:port`, or the empty text if there is none."""
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _default_database_url() -> str:
    return f"sqlite:///{user_data_path('linc-gateway') / 'linc.db'}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LINC_", env_ignore_empty=True)

    backend: Literal["local", "vllm", "llamacpp", "openai"] = "local"
    backend_url: HttpUrl | None = None
    backend_api_key: SecretStr | None = None
    backend_timeout: float = Field(120, gt=0)
    backend_concurrency: int = Field(16, ge=1)
    backend_attempts: int = Field(4, ge=1)
    backend_extra_body: Annotated[dict[str, Any], NoDecode] = {}
    model: str | None = None
    device: str = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    cached_prefixes: int = Field(8, ge=1)
    embedding_model: str | None = None
    embedding_url: HttpUrl | None = None
    embedding_api_key: SecretStr | None = None
    model_check_seconds: float = Field(60, ge=0)
    model_tolerance: float = Field(0.4, gt=0)

    database_url: str = Field(default_factory=_default_database_url, repr=False)
    api_keys: Annotated[list[SecretStr], NoDecode] = []
    allowed_hosts: Annotated[list[str], NoDecode] = []
    root_path: str = ""

    max_body_bytes: int = Field(32 * MEGABYTE, ge=1)
    max_batch_bytes: int = Field(2048 * MEGABYTE, ge=1)
    max_batch_rows: int = Field(5_000_000, ge=1)
    max_requests_in_flight: int = Field(256, ge=1)
    max_queued_jobs: int = Field(100, ge=1)
    batch_chunk_rows: int = Field(250, ge=1, le=10_000)
    job_retention_hours: float = Field(7 * 24, gt=0)
    worker_timeout_seconds: float = Field(10, gt=0)

    @property
    def embedder_name(self) -> str | None:
        """A service with the model inside it has an embedder too, unless that is switched off."""
        if self.embedding_model is None and self.backend == "local":
            return DEFAULT_EMBEDDER
        return None if self.embedding_model == NO_EMBEDDER else self.embedding_model

    @field_validator("api_keys", "allowed_hosts", mode="before")
    @classmethod
    def _split(cls, items: Any) -> Any:
        return items.replace(",", " ").split() if isinstance(items, str) else items

    @field_validator("allowed_hosts")
    @classmethod
    def _keep_names(cls, hosts: list[str]) -> list[str]:
        names = [host_name(host) for host in hosts]
        if not all(names):
            raise ValueError("each must be a name such as linc.test, with an IPv6 address in []")
        return names

    @field_validator("backend_extra_body", mode="before")
    @classmethod
    def _parse_body(cls, body: Any) -> Any:
        """Parse the JSON in a validator, so that a mistake is reported like any other setting's."""
        return json.loads(body) if isinstance(body, str) else body

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if self.backend != "local" and not self.backend_url:
            raise ValueError(f"LINC_BACKEND={self.backend} needs LINC_BACKEND_URL")
        if self.backend_extra_body and self.backend != "openai":
            raise ValueError("LINC_BACKEND_EXTRA_BODY needs LINC_BACKEND=openai")
        if self.embedding_url and not self.embedding_model:
            raise ValueError("LINC_EMBEDDING_URL needs LINC_EMBEDDING_MODEL")
        return self
