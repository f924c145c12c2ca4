"""MODIS's HDF4 grids, which rasterio's wheels cannot read."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine

from standmap.cache import Cache
from standmap.errors import InputError
from standmap.grid import Grid
from standmap.projection import LONGITUDE_LATITUDE, parse_crs
from standmap.rasters.archives import plain_path
from standmap.rasters.files import RasterFile, opened
from standmap.stamps import stamp

SINUSOIDAL = "+proj=sinu +R=6371007.181 +units=m"
_TYPES = {
    5: "float32",
    6: "float64",
    20: "int8",
    21: "uint8",
    22: "int16",
    23: "uint16",
    24: "int32",
    25: "uint32",
}
# The HDF4 library is not thread-safe.
_library = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Hdf4File(RasterFile):
    """The layers of the file's finest grid, as bands.

    A window of a compressed layer costs as much as all of it, so each layer that is used is copied once
    into a tiled GeoTIFF in the cache.
    """

    cache: Cache
    dtypes: tuple[str, ...]

    def dtype_of(self, number: int) -> str:
        return self.dtypes[number - 1]

    def read(self, number: int, window: Grid) -> tuple[np.ndarray, np.ndarray | None]:
        layer = self.descriptions[number - 1]

        def copy(folder: Path) -> None:
            with _data_sets(self.path) as file:
                stored = file.select(layer).get()
            layout = {"height": self.grid.height, "width": self.grid.width, "transform": self.grid.transform}
            packing = {"tiled": True, "compress": "zstd", "zstd_level": 1}
            with rasterio.open(
                folder / "layer.tif", "w", count=1, dtype=stored.dtype, **layout, **packing
            ) as out:
                out.write(stored, 1)

        with opened(str(self.cache.entry("hdf4", [stamp(self.path), layer], copy) / "layer.tif")) as dataset:
            rows, columns = window.slices(self.grid)
            return dataset.read(1, window=((rows.start, rows.stop), (columns.start, columns.stop))), None


def open_any(address: str, *, crs: str | None, cache: Cache) -> RasterFile:
    """The header of an HDF4 file or of any other raster."""
    if plain_path(address).suffix.lower() != ".hdf":
        return RasterFile.open(address, crs=crs)
    with _data_sets(address) as file:
        grid = _finest_grid(address, file.attributes().get("StructMetadata.0", ""), crs)
        found = sorted(file.datasets().items(), key=lambda item: item[1][3])
        kinds = {name: kind for name, (_, shape, kind, _) in found if tuple(shape) == grid.shape}
        tags = [file.select(name).attributes() for name in kinds]
    if not kinds:
        raise InputError(f"{address} holds no two-dimensional layer. Save the one you need as a GeoTIFF.")
    dtypes = tuple(_TYPES.get(kind, "uint8") for kind in kinds.values())
    return Hdf4File(
        address,
        address,
        grid,
        dtypes[0],
        nodata=tuple(tag.get("_FillValue") for tag in tags),
        scales=tuple(_scale(tag) for tag in tags),
        offsets=tuple(tag.get("add_offset", 0.0) for tag in tags),
        descriptions=tuple(kinds),
        units=tuple(tag.get("units") for tag in tags),
        has_mask=False,
        ranges=tuple(_valid_range(tag) for tag in tags),
        cache=cache,
        dtypes=dtypes,
    )


def _scale(tags: dict[str, Any]) -> float:
    """Some MODIS products give a divisor as their scale. Only energy fluxes are really stored smaller than life."""
    scale = float(tags.get("scale_factor", 1))
    return 1 / scale if scale > 1 and not str(tags.get("units", "")).startswith("J") else scale


def _valid_range(tags: dict[str, Any]) -> tuple[float, float] | None:
    match tags.get("valid_range"):
        case [low, high] if low < high:
            return low, high
    return None


def _finest_grid(path: str, structure: str, crs: str | None) -> Grid:
    grids = []
    for text in structure.split("GridName=")[1:]:
        fields = dict(re.findall(r"(\w+)=\(?([^\s()]+)", text))
        corners = f"{fields.get('UpperLeftPointMtrs')},{fields.get('LowerRightMtrs')}"
        known = {"GCTP_SNSOID": SINUSOIDAL, "GCTP_GEO": LONGITUDE_LATITUDE}.get(fields.get("Projection", ""))
        if (system := crs or known) and re.fullmatch(r"[-\d.,]+", corners):
            # Degrees are packed as DDDMMMSSS; MODIS's global grids end on whole ones.
            unit = 1e6 if known == LONGITUDE_LATITUDE else 1
            west, north, east, south = (float(edge) / unit for edge in corners.split(","))
            height, width = int(fields["YDim"]), int(fields["XDim"])
            transform = Affine((east - west) / width, 0, west, 0, (south - north) / height, north)
            grids.append(Grid(parse_crs(system).to_wkt(), transform, height, width))
    if not grids:
        raise InputError(f"{path} is not a gridded MODIS product. Project it and save it as a GeoTIFF.")
    return max(grids, key=lambda grid: grid.size)


@contextmanager
def _data_sets(path: str) -> Iterator[Any]:
    try:
        from pyhdf.error import HDF4Error
        from pyhdf.SD import SD
    except ImportError:
        raise InputError(f"{path} is HDF4, which needs the `hdf4` extra: pip install pyhdf") from None
    try:
        with _library:
            file = SD(path)
            try:
                yield file
            finally:
                file.end()
    except (HDF4Error, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as HDF4: {error}. It must be a whole file on disk, outside any archive."
        ) from None
