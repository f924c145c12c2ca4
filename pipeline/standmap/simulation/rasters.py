"""A landscape's GeoTIFFs: fine ones block by block, and coarse ones on the grids of global products."""

from collections.abc import Iterator
from contextlib import ExitStack
from datetime import date, timedelta
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
from pyproj import Transformer
from rasterio.io import DatasetWriter
from rasterio.transform import Affine
from rasterio.windows import Window, subdivide

from standmap.simulation.climate import bioclimate
from standmap.simulation.forest import LandCover
from standmap.simulation.imagery import BANDS, observe
from standmap.simulation.landscape import BLOCK, TARGETS, Landscape
from standmap.threads import thread_count, thread_map

SINUSOIDAL = "+proj=sinu +R=6371007.181 +units=m"
_MODIS_PIXEL = 1111950.51977 / 2400
_CLIMATE_PIXEL = 1 / 120


class _Layer(NamedTuple):
    """A file, with one block of its values."""

    name: str
    values: np.ndarray
    nodata: float
    bands: tuple[str, ...]


class _Grid(NamedTuple):
    crs: str
    transform: Affine
    width: int
    height: int


def write_rasters(landscape: Landscape, folder: Path, *, dates: int, truth: bool, n_jobs: int | None) -> None:
    """Write every raster, holding one row of blocks in memory at a time."""
    fine = _Grid(landscape.crs, landscape.transform, landscape.pixels, landscape.pixels)
    climate = _covering(landscape, "EPSG:4326", _CLIMATE_PIXEL)
    modis = _covering(landscape, SINUSOIDAL, _MODIS_PIXEL)
    for grid, layers in [
        (climate, lambda window: _climate_layers(landscape, climate, window)),
        (modis, lambda window: _modis_layers(landscape, modis, window)),
        (fine, lambda window: _fine_layers(landscape, window, dates=dates, with_truth=truth)),
    ]:
        with rasterio.Env(GDAL_CACHEMAX=64 * 2**20), ExitStack() as stack:
            files: dict[str, DatasetWriter] = {}
            for row in _rows_of_blocks(grid):
                for window, block in zip(row, thread_map(layers, row, n_jobs), strict=True):
                    for layer in block:
                        if layer.name not in files:
                            files[layer.name] = stack.enter_context(_create(folder, layer, grid, n_jobs))
                        files[layer.name].write(
                            layer.values.reshape(-1, window.height, window.width), window=window
                        )


def _fine_layers(landscape: Landscape, window: Window, *, dates: int, with_truth: bool) -> list[_Layer]:
    truth, scenes = observe(landscape, window, dates=dates)
    layers = [
        _Layer(f"landsat_{date(2020, 6, 5) + timedelta(16 * number):%Y%m%d}.tif", scene, 0, BANDS)
        for number, scene in enumerate(scenes)
    ]
    layers.append(_Layer("dem.tif", _shortened(truth.elevation, 8), -9999, ("elevation",)))
    layers.append(_Layer("landcover.tif", truth.land_cover.copy(), 0, ("land cover",)))
    if with_truth:
        layers += [
            _Layer(f"truth/{name}.tif", _shortened(getattr(truth, name), 64), -9999, (name,))
            for name in TARGETS
        ]
    return layers


def _climate_layers(landscape: Landscape, grid: _Grid, window: Window) -> list[_Layer]:
    easting, northing = _points_in_pixels(landscape, grid, window)
    elevation = landscape.at(easting, northing).elevation
    variables = bioclimate(landscape.noise, *landscape.offsets(easting, northing), elevation)
    return [
        _Layer(f"climate/bio_{number}.tif", values.mean(axis=0), -3.4e38, (f"bio_{number}",))
        for number, values in variables.items()
    ]


def _modis_layers(landscape: Landscape, grid: _Grid, window: Window) -> list[_Layer]:
    """Tree cover as in MOD44B and latent heat flux as in MOD16A2. The nodata tag covers one code of two."""
    truth = landscape.at(*_points_in_pixels(landscape, grid, window))
    row, column = np.mgrid[window.toslices()].astype(np.int32)
    noise = landscape.noise
    cover = truth.cover.mean(axis=0)
    water = (truth.land_cover == LandCover.WATER).mean(axis=0) > 0.3
    failed = noise.uniform("retrieval", column, row) < 0.003
    percent = np.clip(np.rint(4 + 78 * cover + 6 * noise.spread("tree cover", column, row)), 0, 100)
    heat = np.rint(450 + 400 * cover + 4 * truth.height.mean(axis=0) + 50 * noise.spread("heat", column, row))
    return [
        _Layer(
            "treecover.tif",
            np.select([failed, water], [253, 200], percent).astype(np.uint8),
            253,
            ("tree cover",),
        ),
        _Layer(
            "latent_heat.tif",
            np.select([failed, water], [32767, 32766], heat).astype(np.int16),
            32767,
            ("latent heat flux",),
        ),
    ]


def _covering(landscape: Landscape, crs: str, pixel: float) -> _Grid:
    """The part of a global grid that covers the landscape, with two pixels to spare."""
    bounds = Transformer.from_crs(landscape.crs, crs, always_xy=True).transform_bounds(*landscape.bounds)
    west, south, east, north = (
        np.floor(np.divide(bounds, pixel)).astype(int) + np.array([-2, -2, 3, 3])
    ).tolist()
    return _Grid(crs, Affine(pixel, 0, west * pixel, 0, -pixel, north * pixel), east - west, north - south)


def _points_in_pixels(landscape: Landscape, grid: _Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Eastings and northings of nine points in each coarse pixel, along the first axis."""
    row, column = np.mgrid[window.toslices()]
    down, across = (np.indices((3, 3)).reshape(2, 9, 1, 1) + 0.5) / 3
    to_landscape = Transformer.from_crs(grid.crs, landscape.crs, always_xy=True)
    pixel, _, west, _, _, north = grid.transform[:6]
    return to_landscape.transform(west + (column + across) * pixel, north - (row + down) * pixel)


def _rows_of_blocks(grid: _Grid) -> Iterator[list[Window]]:
    blocks = subdivide(Window(0, 0, grid.width, grid.height), BLOCK, BLOCK)
    return (list(row) for _, row in groupby(blocks, lambda window: window.row_off))


def _shortened(values: np.ndarray, steps: int) -> np.ndarray:
    """Rounded to a binary fraction, which compresses well."""
    return np.rint(values * steps) / steps


def _create(folder: Path, layer: _Layer, grid: _Grid, n_jobs: int | None) -> DatasetWriter:
    path = folder / layer.name
    path.parent.mkdir(exist_ok=True)
    options: dict[str, Any] = {
        "tiled": True,
        "blockxsize": BLOCK,
        "blockysize": BLOCK,
        "interleave": "band",
        "compress": "deflate",
        # Small files are kept and shared, so size matters; large ones are written to be thrown away.
        "zlevel": 9 if grid.width <= 2 * BLOCK else 1,
        "predictor": 2,
        "bigtiff": "if_safer",
        "num_threads": thread_count(n_jobs),
    }
    file = rasterio.open(
        path,
        "w",
        count=len(layer.bands),
        dtype=layer.values.dtype,
        nodata=layer.nodata,
        **grid._asdict(),
        **options,
    )
    file.descriptions = layer.bands
    file.update_tags(SIMULATED="yes", TIFFTAG_IMAGEDESCRIPTION="Simulated by standmap. Not a real place.")
    return file
