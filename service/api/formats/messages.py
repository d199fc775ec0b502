"""The `input` of /v1/decisions, which may be a conversation, as one text."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from service.api.formats.common import no_images
from service.serving.questions import as_text

MAX_PARTS = 10_000


class TextPart(BaseModel):
    type: Literal["input_text", "output_text"]
    text: str


class RefusalPart(BaseModel):
    type: Literal["refusal"]
    text: str = Field(alias="refusal")


class JsonPart(BaseModel):
    type: Literal["input_json"]
    data: dict[str, Any] | list[Any]

    @property
    def text(self) -> str:
        return as_text(self.data)


class ImagePart(BaseModel):
    """Refused."""

    type: Literal["input_image"]

    @property
    def text(self) -> str:
        raise no_images()


Part = Annotated[TextPart | RefusalPart | JsonPart | ImagePart, Field(discriminator="type")]
Content = str | Annotated[list[Part], Field(max_length=MAX_PARTS, fail_fast=True)]


def text_of(content: Content) -> str:
    return content if isinstance(content, str) else "\n".join(part.text for part in content)


class Message(BaseModel):
    type: Literal["message"] = "message"
    role: Literal["user", "assistant", "system", "developer"]
    content: Content

    def line(self) -> str:
        return f"{self.role}: {text_of(self.content)}"


class FunctionCall(BaseModel):
    type: Literal["function_call"]
    name: str
    arguments: str

    def line(self) -> str:
        return f"call of {self.name}: {self.arguments}"


class CustomToolCall(BaseModel):
    type: Literal["custom_tool_call"]
    name: str
    input: str

    def line(self) -> str:
        return f"call of {self.name}: {self.input}"


class CallOutput(BaseModel):
    type: Literal["function_call_output", "custom_tool_call_output"]
    output: Content

    def line(self) -> str:
        return f"result: {text_of(self.output)}"


def _with_default_type(turn: Any) -> Any:
    if isinstance(turn, dict):
        return {"type": "message"} | turn
    return turn


Turn = Annotated[
    Message | FunctionCall | CustomToolCall | CallOutput,
    Field(discriminator="type"),
    BeforeValidator(_with_default_type),
]
Conversation = Annotated[list[Turn], Field(min_length=1, max_length=MAX_PARTS, fail_fast=True)]


def state_of(given: str | Conversation) -> Any:
    """Turn the input into a text, with a line for each turn of a conversation.

    A lone message gives just its content, so that a task reads it as it read its examples.
    """
    match given:
        case str():
            return given
        case [Message(content=[JsonPart(data=data)])]:
            return data
        case [Message(content=content)]:
            return text_of(content)
        case _:
            return "\n".join(turn.line() for turn in given)
