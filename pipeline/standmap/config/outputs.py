"""The `zones` and `gates` sections."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from standmap.config.base import Location, Section

Share = Annotated[float, Field(ge=0, le=1)]


class ZonesSection(Section):
    """Polygons that get totals of their own. It may be written as just the path."""

    path: Location
    """A vector file."""
    id: str | None = None
    """The column that names a zone; polygons that share a name are one. Default: `name` or `id`, else their number."""
    layer: str | None = None
    """The layer, if several hold polygons."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: Any) -> Any:
        return given if isinstance(given, dict | cls) else {"path": given}


class GatesSection(Section):
    """A run in which any target fails one of these exits with 4 and publishes no map."""

    min_r2: float | None = Field(default=None, le=1)
    """The lowest held-out R2."""
    max_extrapolated: Share | None = None
    """The largest share, from 0 to 1, of the mapped area outside the area of applicability.
    Default for `predict`: 0.5, or 0.25 more than when the model was fitted."""
    max_unmapped: Share | None = None
    """The largest share of the area without a value. A map with no value at all always fails."""
    max_drift: float = Field(default=3, gt=0)
    """For `predict`: how far a feature's median may have moved, in SDs of the training rows."""
