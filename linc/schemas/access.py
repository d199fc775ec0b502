"""Who is calling."""

from pydantic import BaseModel, Field

from linc.schemas.keys import Key


class Access(BaseModel):
    keys_required: bool
    key: Key | None = Field(description="Null for a caller who may do everything.")
