"""Settings that every table shares. Each settles something that a file can leave ambiguous."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveInt, field_validator

from standmap.config.base import Location, OneOrMore, Section
from standmap.errors import ConfigError


def _parsed(text: str, *, condition: bool = False) -> str:
    from standmap.formula import Condition, Formula

    try:
        (Condition if condition else Formula)(text)
    except ConfigError as error:
        raise ValueError(str(error)) from None
    return text


FormulaText = Annotated[str, AfterValidator(_parsed)]
ConditionText = Annotated[str, AfterValidator(lambda text: _parsed(text, condition=True))]

# One column, or several that identify a row together.
Columns = Annotated[OneOrMore[str], Field(min_length=1)]


class TableFile(Section):
    """A CSV, TSV, workbook or vector file."""

    path: Location
    """The file: CSV, TSV, XLSX, XLS, ODS or any vector format."""
    sheet: str | None = None
    """The sheet of a workbook. Default: the one that has the columns named."""
    layer: str | None = None
    """The layer of a vector file. Default: the one that has the columns named."""
    header_row: PositiveInt | None = None
    """The row that holds the column names, counted from 1. Default: found."""
    separator: str | None = None
    """The character between cells, or `tab`. Default: found."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only when the file leaves a number such as 1.234 ambiguous."""
    encoding: str | None = None
    """The text encoding, such as cp1252 or gbk. Default: found."""
    date_order: Literal["day-first", "month-first"] | None = None
    """Needed only when the file leaves a date such as 01/02/2024 ambiguous."""
    missing: OneOrMore[float | str] = Field(default_factory=list)
    """Codes that mean "no value" in any column of numbers, besides empty cells and NA."""

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator.lower(), separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise ValueError('give one character, such as ";", or the word tab')
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "text".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}. Common ones: utf-8, cp1252, gbk") from None
        return encoding
