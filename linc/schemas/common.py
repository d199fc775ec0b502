"""Limits, and the pieces that several requests and answers share."""

import json
from itertools import islice
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    WithJsonSchema,
    model_validator,
)

MAX_EXAMPLES = 20_000
MAX_INPUTS = 10_000
MAX_LABELS = 500
MAX_SHOTS = 64
MAX_TEXT_CHARACTERS = 1_000_000
MAX_WORDING_CHARACTERS = 100_000  # of an instruction or a template
MAX_NAME_CHARACTERS = 200
UNKNOWN_FIELDS_NAMED = 5
TASK_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
# Neither a database's text column nor a line of a prompt can hold these.
NO_CONTROL_CHARACTERS = r"^[^\x00-\x1f]*$"


def spell(value: Any) -> Any:
    """A JSON number or boolean as its JSON spelling, with `1.0` as `1`; anything else as it is."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return json.dumps(value) if isinstance(value, bool | int | float) else value


def _not_blank(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError("must not be blank")
    return spell(value)


TaskName = Annotated[str, Field(pattern=TASK_PATTERN)]
VersionNumber = Annotated[int, Field(ge=1, le=2**31 - 1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Name = Annotated[
    str,
    Field(min_length=1, max_length=MAX_NAME_CHARACTERS, pattern=NO_CONTROL_CHARACTERS),
    BeforeValidator(_not_blank, json_schema_input_type=str | float | bool),
]
Basis = Literal["cross_validation", "held_out"]
LabelledBy = Literal["person", "model"]
Input = Annotated[JsonValue, Field(description="A text, or an object of fields and an `id`.")]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _keep_few_unknown_fields(cls, given: Any) -> Any:
        """Each becomes an error, and an error takes a kilobyte."""
        fields = cls.model_fields
        if not isinstance(given, dict) or len(given) <= len(fields) + UNKNOWN_FIELDS_NAMED:
            return given
        unknown = islice((name for name in given if name not in fields), UNKNOWN_FIELDS_NAMED)
        return {name: given[name] for name in (*unknown, *fields) if name in given}


class Example(BaseModel):
    """A labelled row. Its other keys are the template's fields `text`."""

    model_config = ConfigDict(extra="allow")

    label: Annotated[
        Name | Annotated[list[Name], Field(max_length=MAX_LABELS)],
        WithJsonSchema(
            {
                "anyOf": [
                    *({"type": kind} for kind in ("string", "number", "boolean")),
                    {"type": "array", "items": {"type": ["string", "number", "boolean"]}},
                ],
                "description": "A name; or a list of names, which may be empty.",
            }
        ),
    ]
    id: Name | None = None
    labelled_by: LabelledBy | None = Field(
        None, description="A model's label can teach, and is never scored."
    )


class Notice(BaseModel):
    """A warning or an error. `remedy` and `rows` are left out where it has none."""

    code: str
    detail: str = Field(description="What is the matter.")
    remedy: str | None = Field(
        None, description="What to do about it.", exclude_if=lambda remedy: not remedy
    )
    rows: list[str] = Field(
        [],
        description="Those that it is about, by id, or by place in the request as `examples[3]`.",
        exclude_if=lambda rows: not rows,
    )

    def __str__(self) -> str:
        rows = self.rows and f"Rows: {', '.join(self.rows)}."
        return " ".join(part for part in (self.detail, rows, self.remedy) if part)


class Usage(BaseModel):
    prompts: int = 0
    prompt_tokens: int = 0


class Problem(Notice):
    """RFC 9457 problem details."""

    type: str = "about:blank"
    title: str
    status: int


Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass it as `?cursor=` for the next page.")
