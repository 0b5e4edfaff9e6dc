"""The data of a preview. Plain (`model_dump(mode="json")`), and imports no polars."""

from pydantic import BaseModel, ConfigDict, SerializeAsAny

from careweb.errors import Refusal
from mining.engines.logs.readers.refusals import Ambiguous, BadRow
from mining.engines.parameters import InvalidParameter, Parameters


class PreviewProblem(BaseModel):
    """The reason why the file would be refused with these options."""

    model_config = ConfigDict(defer_build=True)

    field: str  # The option that fixes it, if one does.
    message: str
    example: str = ""
    readings: dict[str, str] = {}  # What the example means under each value of the field.

    @classmethod
    def of(cls, refusal: Refusal) -> "PreviewProblem":
        if isinstance(refusal, Ambiguous):
            return cls(
                field=refusal.field, message=str(refusal), example=refusal.example, readings=refusal.readings
            )
        return cls(field=refusal.field if isinstance(refusal, InvalidParameter) else "", message=str(refusal))


class Preview(BaseModel):
    """A file's first rows, its guessed options, and what an import would make of it."""

    model_config = ConfigDict(defer_build=True)

    format: str
    columns: list[str]
    sheets: list[str]
    row_count: int
    row_word: str
    row_numbers: list[int]
    rows: list[list[str]]
    options: SerializeAsAny[Parameters]  # With the guesses filled in.
    problem: PreviewProblem | None
    cases: list[str] | None = []  # Those of the first rows and bad rows. None while their column is unknown.
    # The rest is of the rows that can be read, and is empty while a problem stops them all.
    events: list[dict[str, str]] = []  # case, activity, start, end, result, resource
    case_count: int = 0
    event_count: int = 0
    activity_count: int = 0
    case_attributes: list[str] = []
    bad_rows: list[BadRow] = []
    bad_row_count: int = 0
    notes: list[str] = []
