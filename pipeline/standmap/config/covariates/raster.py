"""`kind: raster`."""

from typing import Literal

from pydantic import model_validator

from standmap.config.base import Name, OneOrMore
from standmap.config.covariates.pixels import ScaledSection


class RasterSection(ScaledSection):
    """Any georeferenced raster; each band is a feature."""

    kind: Literal["raster"]
    bands: OneOrMore[Name | None] | None = None
    """Names for the bands in file order; `null` skips one. Default: their descriptions, else b1, b2, ..."""
    categorical: bool = False
    """The values are class codes, not measurements."""
    combine: Literal["mosaic", "layers"] | None = None
    """What several files are. Default: layers if they cover the same ground, a mosaic if they lie side by side."""
    unit: str | None = None
    """Written into exported rasters. Default: the file's."""

    @model_validator(mode="after")
    def _codes_stay_codes(self) -> "RasterSection":
        if self.categorical and (self.texture or self.resampling in ("average", "bilinear")):
            raise ValueError("class codes cannot be averaged or interpolated, and have no texture")
        return self
