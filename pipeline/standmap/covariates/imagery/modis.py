"""MODIS's 8-day surface reflectance, in its native HDF4."""

import re
from collections.abc import Sequence

from standmap.covariates.imagery.deliveries import ROLES, BandFile, Delivery, QualityFile
from standmap.rasters.archives import plain_path
from standmap.rasters.names import date_in

_NAME = re.compile(r"(?i)(M[OY]D09A1\.A\d{7})\.(h\d\dv\d\d)\.(.*)\.hdf")
_BANDS = dict(zip("3412675", (*ROLES, "nir12"), strict=True))


def deliveries(addresses: Sequence[str]) -> list[Delivery]:
    return [
        Delivery(
            match[0],
            "modis-09a1",
            {role: BandFile(address, f"sur_refl_b0{number}") for number, role in _BANDS.items()},
            (QualityFile(address, "modis_state", "sur_refl_state_500m"),),
            date_in(match[1]),
            codes={f"b{number}": role for number, role in _BANDS.items()},
            overpass=match[1],
            place=match[2],
            rank=(match[3],),
        )
        for address in addresses
        if (match := _NAME.fullmatch(plain_path(address).name))
    ]
