"""Keys that open some tasks, in one role."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from linc.schemas.common import Name, Request, TaskName

MAX_TASKS_OF_A_KEY = 100

KeyRole = Literal["predict", "label", "manage"]


class KeyRequest(Request):
    name: Name = Field(description="Who holds the key, or what for.")
    role: KeyRole
    tasks: list[TaskName] = Field(
        min_length=1, max_length=MAX_TASKS_OF_A_KEY, description="They need not exist yet."
    )


class Key(BaseModel):
    id: str
    name: str
    role: KeyRole
    tasks: list[str]
    created_at: datetime


class NewKey(Key):
    key: str = Field(description="Shown this once. Only its hash is stored.")
