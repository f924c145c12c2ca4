"""The `stac` setting of imagery and rasters."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from standmap.config.base import Location, OneOrMore, Section

Box = tuple[float, float, float, float]


class StacSection(Section):
    url: Location
    """A STAC API, or the file or URL of a catalogue, collection, item or item collection."""
    collections: OneOrMore[str] = Field(default=[])
    """The collections to take items from. A search needs at least one."""
    bbox: Box | None = None
    """West, south, east and north in degrees. Default: around `grid.area`, `grid.like` or `grid.mask`."""
    cloud_cover: float | None = Field(default=None, ge=0, le=100)
    """Leave out items with more cloud than this, in percent."""

    @field_validator("bbox")
    @classmethod
    def _in_degrees(cls, box: Box | None) -> Box | None:
        if box and not (abs(box[0]) <= 180 and abs(box[2]) <= 180 and -90 <= box[1] < box[3] <= 90):
            raise ValueError(
                "give west, south, east and north in degrees, as in [-45.1, -21.3, -44.9, -21.2]"
            )
        # West beyond east means a box across the antimeridian, but that is never half the globe.
        if box and 0 <= box[0] - box[2] < 180:
            raise ValueError("west must be less than east")
        return box


def _bare_url(given: Any) -> Any:
    return given if isinstance(given, dict | StacSection) else {"url": given}


Stac = Annotated[StacSection, BeforeValidator(_bare_url)]
