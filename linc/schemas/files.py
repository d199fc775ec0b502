"""What the service reads in an uploaded file."""

from pydantic import BaseModel, Field, JsonValue


class ColumnSummary(BaseModel):
    name: str
    filled: int = Field(description="Rows that have a value in it.")
    distinct: int = Field(description="Different values, counted up to 501.")
    mean_length: float = Field(description="Of its values, in characters.")


class FilePreview(BaseModel):
    sheets: list[str] = Field(description="Empty unless the file is a workbook.")
    sheet: str | None = Field(description="The one that was read.")
    sheet_is_a_guess: bool = Field(False, description="Others would do as well, so ask the user.")
    rows: int
    columns: list[ColumnSummary]
    first_rows: list[list[str]] = Field(description="With long cells shortened.")
    label_column: str | None = Field(None, description="Where labels are read if none is named.")
    warnings: list[str] = []


class FileExamples(BaseModel):
    examples: list[dict[str, JsonValue]] = Field(description="As `/calibrate` takes them.")
    unlabelled: int = Field(description="Rows left out by `skip_unlabelled`.")
    partly_labelled: bool = Field(
        False, description="So many have no label that `examples` are not a random sample."
    )
    unusable: int = Field(0, description="Rows left out by `skip_bad_rows`. A warning names them.")
    warnings: list[str]
