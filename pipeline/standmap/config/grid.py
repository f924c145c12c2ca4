"""The `grid` section."""

from pydantic import Field, model_validator

from standmap.config.base import Location, Section

DEFAULT_CELL_METRES = 100.0


class GridSection(Section):
    cell: float | None = Field(default=None, gt=0)
    """Metres; edges lie on multiples of it, so that runs line up. Default: 100."""
    crs: str | None = None
    """Default: the first covariate's if it measures in true metres, else the local UTM zone."""
    like: Location | None = None
    """Instead of `cell` and `crs`: take this raster's grid."""
    area: Location | None = None
    """A vector file of the polygons to map. Default: where the covariates overlap."""
    layer: str | None = None
    """The layer of `area`, if several hold polygons."""
    mask: Location | None = None
    """A raster: map only where it is non-zero."""
    ballpark: bool = False
    """Accept rasters and polygons whose datum has no known shift to the grid's."""

    @model_validator(mode="after")
    def _one_way(self) -> "GridSection":
        if self.like and (self.cell or self.crs):
            raise ValueError("`like` sets the cell size and CRS: leave out `cell` and `crs`, or `like`")
        return self
