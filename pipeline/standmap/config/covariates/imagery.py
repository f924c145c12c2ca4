"""`kind: imagery`."""

import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from standmap.config.base import Location, Name, OneOrMore
from standmap.config.covariates.pixels import Range, ScaledSection, as_preset
from standmap.config.dates import DateWindow, DateWindows

Sensor = Literal["landsat-c2-l2", "landsat-l1", "sentinel-2-l2a", "modis-09a1", "hj-1", "other"]
Hazard = Literal["cloud", "cirrus", "shadow", "snow", "saturated", "water"]
Sun = tuple[Annotated[float, Field(gt=0, le=90)], Annotated[float, Field(ge=-180, le=360)]]


def _as_sensor(given: Any) -> Any:
    return as_preset(given, Sensor)


class ImagerySection(ScaledSection):
    """Orthorectified optical scenes. Several are joined into one image by the median of each pixel."""

    kind: Literal["imagery"]
    sensor: OneOrMore[Annotated[Sensor, BeforeValidator(_as_sensor)]] = Field(default=[])
    """The products to take, with their scale and cloud masks. Default: those that the files' names show."""
    bands: list[Name | None] | dict[Name, int | str] | None = None
    """Roles (blue, green, red, nir, swir1, swir2) or other names: a list in file order, or a mapping to band
    numbers or to the endings of one-band files' names, as in `{red: B4}`. For a provider's files, the roles to keep.
    Default: the sensor's, else the band descriptions."""
    mask: OneOrMore[Hazard] = Field(default=["cloud", "cirrus", "shadow", "snow", "saturated"])
    """What the scenes' quality layers remove. With `[]` they are not read."""
    dark_object: bool | None = None
    """Subtract each scene's haze, as its darkest pixels show it. Default: for Landsat Level-1 only."""
    c_correction: OneOrMore[Location] = Field(default=[])
    """A DEM in metres, with which to even out sunlit and shaded slopes."""
    sun: Sun | dict[datetime.date, Sun] | None = None
    """The sun's elevation and azimuth in degrees, for all scenes or by date, where no metadata gives them."""
    dates: DateWindow | None = None
    """Use only the scenes of these days."""
    windows: DateWindows = Field(default={})
    """Seasons or growth stages by name. Each has its own composite and features."""
    count: bool = False
    """Add the number of clear observations as a feature."""
    indices: OneOrMore[str] = Field(default=[])
    """Indices by name; `all`; a pair such as `nd_green_swir1` or `ratio_nir_red`; `nd_pairs`, `ratio_pairs`."""
    formulas: dict[Name, str] = Field(default={})
    """Your own indices by name, as arithmetic on bands, indices and earlier formulas."""
    fpar_ndvi: Range | None = None
    """The NDVI of bare ground and of full cover, for `fpar`. Default: the 5th and 95th percentiles of the land."""
