"""Settings shared by the covariates that are read from rasters."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from standmap.config.base import Location, OneOrMore, Section
from standmap.config.covariates.stac import Stac

Measure = Literal[
    "mean", "variance", "homogeneity", "contrast", "dissimilarity", "entropy", "second_moment", "correlation"
]


def as_preset(given: Any, presets: Any) -> Any:
    """The preset that a name means, whatever its letter case and punctuation."""

    def bare(name: Any) -> str:
        return re.sub(r"[\W_]", "", str(name).lower())

    return next((name for name in get_args(presets) if bare(name) == bare(given)), given)


def _ascending(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] >= limits[1]:
        raise ValueError("give the lower limit first, then a higher one")
    return limits


Range = Annotated[tuple[float, float], AfterValidator(_ascending)]


class TextureSection(Section):
    of: OneOrMore[str] = Field(default=[])
    """The bands or indices to measure. A one-band raster needs none."""
    window: int = Field(default=3, ge=3, le=255)
    """The side of the moving window in pixels; odd."""
    levels: int = Field(default=32, ge=2, le=256)
    """The number of grey levels."""
    measures: OneOrMore[Measure] | None = None
    """Default: all eight."""
    range: Range | dict[str, Range] | None = None
    """The values that the grey levels span, for all of `of` or for each. Default: a fixed range per band or index."""

    @field_validator("window")
    @classmethod
    def _odd(cls, window: int) -> int:
        if window % 2 == 0:
            raise ValueError(f"a window needs a centre pixel: use {window - 1} or {window + 1}")
        return window


class NeighbourhoodSection(Section):
    distances: OneOrMore[PositiveFloat] = Field(min_length=1)
    """How far the square reaches from its centre pixel, in metres."""
    of: OneOrMore[str] = Field(default=[])
    """The layers to measure. Default: all but classes."""
    measures: OneOrMore[Literal["mean", "sd"]] = Field(default=["mean", "sd"], min_length=1)
    """The mean, the standard deviation, or both."""


class DefaultNeighbourhood(NeighbourhoodSection):
    """One that the user did not ask for, whose distances are dropped where they do not suit the pixels."""


def _bare_distances(given: Any) -> Any:
    items = given if isinstance(given, list | tuple) else [given]
    return (
        {"distances": given}
        if items and all(isinstance(item, int | float | str) for item in items)
        else given
    )


class PixelsSection(Section):
    path: OneOrMore[Location] = Field(min_length=1)
    """Files, folders, globs or URLs."""
    crs: str | None = None
    """For files that name no CRS, or a wrong one."""
    nodata: OneOrMore[float] = Field(default=[])
    """Stored numbers that mean no data, besides the file's own tag."""
    valid: Range | None = None
    """The lowest and highest stored number that is a measurement; all else is no data."""
    resampling: Literal["average", "bilinear", "nearest"] | None = None
    """Default: fine pixels are averaged, coarse ones interpolated, and classes taken by majority."""
    texture: OneOrMore[TextureSection] = Field(default=[])
    """Grey-level co-occurrence measures, computed on the pixels and then averaged to the cell."""
    neighbourhood: Annotated[OneOrMore[NeighbourhoodSection], BeforeValidator(_bare_distances)] | None = None
    """Means and standard deviations around each pixel: distances in metres, or `{distances:, of:, measures:}`."""


Scaling = float | list[float] | dict[str, float] | None


class ScaledSection(PixelsSection):
    path: OneOrMore[Location] = Field(default=[])
    """Files, folders, globs or URLs."""
    stac: Stac | None = None
    """Instead of `path`: a STAC catalogue or API, or `{url:, collections:, bbox:, cloud_cover:}`."""
    scale: Scaling = None
    """Value = stored number x scale + offset. One for all bands, a list, or by band name. Default: the file's."""
    offset: Scaling = None
    """Likewise."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.path and self.stac:
            raise ValueError("give `path` or `stac`, not both")
        if not (self.path or self.stac):
            raise ValidationError.from_exception_data(
                "path", [{"type": "missing", "loc": ("path",), "input": {}}]
            )
        return self
