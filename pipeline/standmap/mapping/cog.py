"""From stored tiles to Cloud Optimized GeoTIFFs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, log2
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.windows import Window

from standmap.grid import Grid
from standmap.mapping.tiles import TileStore
from standmap.progress import progress
from standmap.rasters.files import reading
from standmap.threads import thread_map

BLOCK = 512


@dataclass(frozen=True)
class Raster:
    """A layer of the stored tiles, to be written as `<name>.tif`."""

    name: str
    description: str
    unit: str = ""
    categorical: bool = False
    dtype: str = "float32"
    nodata: float = np.nan


def write_rasters(
    rasters: Sequence[Raster],
    grid: Grid,
    tiles: Sequence[Grid],
    store: TileStore,
    folder: Path,
    *,
    workers: int,
) -> None:
    def write(raster: Raster) -> None:
        # The COG driver can only copy a finished raster; its overviews are made from the whole.
        plain = store.folder.with_name(f"{raster.name}.plain.tif")
        with reading():
            _write_plain(raster, grid, tiles, store, plain)
            _copy_as_cog(raster, grid, plain, folder / f"{raster.name}.tif", max(1, workers // len(rasters)))
        plain.unlink()
        advance()

    with reading(), progress("Writing rasters", len(rasters)) as advance:
        thread_map(write, rasters, workers)


def _write_plain(raster: Raster, grid: Grid, tiles: Sequence[Grid], store: TileStore, path: Path) -> None:
    layout = {
        "width": grid.width,
        "height": grid.height,
        "count": 1,
        "crs": grid.crs,
        "transform": grid.transform,
    }
    storage = {
        "dtype": raster.dtype,
        "nodata": raster.nodata,
        "tiled": True,
        "sparse_ok": True,
        "bigtiff": "IF_SAFER",
    }
    with rasterio.open(path, "w", driver="GTiff", **layout, **storage) as dataset:
        dataset.descriptions, dataset.units = (raster.description,), (raster.unit,)
        for tile in tiles:
            if (values := store.load(tile, raster.name)) is not None:
                dataset.write(values, 1, window=Window.from_slices(*tile.slices(grid)))


def _copy_as_cog(raster: Raster, grid: Grid, plain: Path, path: Path, threads: int) -> None:
    rasterio.shutil.copy(
        plain,
        path,
        driver="COG",
        blocksize=BLOCK,
        compress="DEFLATE",
        # Higher levels take several times as long to save a few percent of a float map.
        level=1,
        predictor="YES",
        bigtiff="IF_SAFER",
        overview_resampling="NEAREST" if raster.categorical else "AVERAGE",
        overview_count=max(1, ceil(log2(max(grid.shape) / BLOCK))),
        num_threads=threads,
    )
