"""`kind: polygons`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from standmap.config.base import OneOrMore
from standmap.config.tables import ConditionText, TableFile


class PolygonsSection(TableFile):
    """Attributes of stands, soil units or other polygons; each column is a feature."""

    kind: Literal["polygons"]
    columns: OneOrMore[str] = Field(default=[])
    """The columns to use. Numbers are averaged by area, and text is taken as classes."""
    categorical: OneOrMore[str] = Field(default=[])
    """Columns that hold classes, even if those are written as numbers."""
    crs: str | None = None
    """For a file that names no CRS, or a wrong one."""
    keep: ConditionText | None = None
    """Use only the polygons that pass this test, such as `year == 2024`."""

    @model_validator(mode="after")
    def _some_column(self) -> Self:
        if not self.columns and not self.categorical:
            raise ValueError("name the attributes to use, as in `columns: [age, species]`")
        return self
