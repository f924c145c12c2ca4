"""`kind: points`."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from standmap.config.base import Location, OneOrMore, Section
from standmap.config.dates import DateWindows
from standmap.config.tables import Columns, ConditionText, TableFile

Aggregate = Literal["mean", "minimum", "maximum", "sum"]
_MEAN: list[Aggregate] = ["mean"]


class VariogramSection(Section):
    model: Literal["exponential", "spherical"]
    """The shape."""
    range: PositiveFloat
    """In metres: where a spherical model reaches its sill, and an exponential one 95% of it."""
    sill: PositiveFloat
    """The partial sill: the variance that is shared with near samples."""
    nugget: NonNegativeFloat = 0
    """The variance that is not."""


class PointsSection(TableFile):
    """Soil samples or weather stations, interpolated to every cell."""

    kind: Literal["points"]
    columns: Columns
    """The columns to interpolate."""
    x: str | None = None
    """The column of eastings or longitudes. A vector file needs none."""
    y: str | None = None
    """The column of northings or latitudes."""
    crs: str | None = None
    """The coordinate system of the points. Default: a vector file's own."""
    keep: ConditionText | None = None
    """Use only the rows that pass this test, such as `depth == 10`."""
    method: Literal["kriging", "idw"] = "kriging"
    """Ordinary kriging, or inverse distance weighting."""
    variogram: VariogramSection | None = None
    """For kriging. Default: fitted to each feature."""
    power: float = Field(default=2, ge=0.5, le=8)
    """For `idw`: weights fall with distance to this power."""
    reach: PositiveFloat | None = None
    """Cells more than this many metres from every sample have no value. Default: all cells have one."""
    date: str | None = None
    """The column of dates, for a table with one row per station and day."""
    windows: DateWindows = Field(default={})
    """Named periods over which each station's days are aggregated. Default: all the table's days."""
    aggregate: OneOrMore[Aggregate] | dict[str, OneOrMore[Aggregate]] = Field(default=_MEAN, min_length=1)
    """What to take over a window, for all columns or by column. Default: the mean."""
    complete: float = Field(default=0.8, gt=0, le=1)
    """The share of a window's days that a station needs. A sum counts the missing days as average ones."""
    stations: Location | None = None
    """A second table that holds the coordinates, if this one only names its stations."""
    id: str | None = None
    """The column that names the station in both tables."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.x is None) != (self.y is None):
            raise ValueError("give both x and y, or neither")
        if self.date is None and (self.windows or self.aggregate != _MEAN):
            raise ValueError("`windows` and `aggregate` need `date`, the column of dates")
        if self.stations and not self.id:
            raise ValueError("`stations` needs `id`, the column that names the station in both tables")
        if self.method == "idw" and self.variogram:
            raise ValueError("`variogram` is for `method: kriging`")
        if self.method == "kriging" and self.power != 2:
            raise ValueError("`power` is for `method: idw`")
        return self
