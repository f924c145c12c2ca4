"""`kind: imagery`."""

from typing import Literal

from pydantic import Field

from standmap.config.base import Name, OneOrMore
from standmap.config.covariates.pixels import ScaledSection


class ImagerySection(ScaledSection):
    """Optical scenes. Several are joined into one image by the median of each pixel."""

    kind: Literal["imagery"]
    bands: list[Name | None] | dict[Name, int | str] | None = None
    """Roles (blue, green, red, nir, swir1, swir2) or other names: a list in file order, or a mapping to band
    numbers or to the endings of one-band files' names, as in `{red: B4}`. Default: the band descriptions."""
    indices: OneOrMore[str] = Field(default=[])
    """Spectral indices by name."""
