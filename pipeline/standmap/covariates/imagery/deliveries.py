"""What a provider delivers as one scene: which file is which band, and how its numbers are to be read.

Nothing here opens a raster. A catalogue search can make a `Delivery` as well as a folder can.
"""

import datetime
import re
from dataclasses import dataclass, field

from standmap.covariates.source import plain_word
from standmap.rasters.archives import on_disk

ROLES = ("blue", "green", "red", "nir", "swir1", "swir2")


def band_code(name: str) -> str:
    """A provider's name for a band, in one spelling.

    >>> band_code("SR_B4"), band_code("B04_10m")
    ('b4', 'b4')
    """
    return re.sub(r"^(?:s[rt]_)?b?0*(\d+a?)(?:_\d\dm)?$", r"b\1", plain_word(name))


@dataclass(frozen=True)
class BandFile:
    """Reflectance is the stored number x `scale` + `offset`. Where they are None, the file's own tags hold."""

    address: str
    # A band number, or a layer's name.
    layer: int | str = 1
    scale: float | None = None
    offset: float | None = None
    valid: tuple[float, float] | None = None
    # Planck's K1 and K2, for a thermal band that holds radiance.
    kelvin: tuple[float, float] | None = None
    # A stored number that means no data, besides the file's own tag.
    nodata: float | None = None


@dataclass(frozen=True)
class QualityFile:
    address: str
    # A key of `quality.SCHEMES`.
    scheme: str
    layer: int | str = 1


@dataclass(frozen=True)
class Delivery:
    name: str
    sensor: str
    # By role, or any other name.
    bands: dict[str, BandFile]
    quality: tuple[QualityFile, ...] = ()
    date: datetime.date | None = None
    # Elevation and azimuth in degrees.
    sun: tuple[float, float] | None = None
    metadata: tuple[str, ...] = ()
    # The provider's own name for each band, as in {"b4": "red"}.
    codes: dict[str, str] = field(default_factory=dict)
    # The satellite and day. Neighbouring scenes of one overpass repeat each other where they overlap.
    overpass: str = ""
    # What, with the overpass, makes two deliveries the same scene: the path and row, say.
    place: str = ""
    # Of several deliveries of one overpass and place, the highest is used.
    rank: tuple[str, ...] = ()
    # Why the bands cannot be read without a `scale` or `offset` from the config or the files' tags.
    uncalibrated: str = ""

    def files(self, roles: tuple[str, ...]) -> list[str]:
        """The files on disk that these bands depend on."""
        addresses = [self.bands[role].address for role in roles] + [each.address for each in self.quality]
        return list(dict.fromkeys(map(on_disk, (*addresses, *self.metadata))))
