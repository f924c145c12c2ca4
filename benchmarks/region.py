"""A region of the Rio Grande paper's size, from rasters to published maps, through the command line.

python benchmarks/region.py [FOLDER]   keeps the simulated rasters (1.3 GB) in FOLDER for the next time

The peer is rasterio + xarray-spatial + scikit-learn on dask, timed on a part and scaled.
"""

import json
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import rasterio

from standmap.simulation import Landscape, write_landscape
from standmap.threads import thread_count
from timing import command, report

REGION_KM2, PLOTS, TREES = 86_110, 671, 1000
PART_CELLS = 150
FEATURES = ["landsat_ndmi", "landsat_nbr2_correlation", "treecover", "latent_heat"]


def prepare(folder: Path, km2: float) -> Path:
    if not (folder / "plots.csv").exists():
        write_landscape(folder, size_km=km2**0.5, plots=PLOTS, dates=1)
    texture = {"of": "nbr2", "window": 61, "measures": "correlation"}
    landsat = {"kind": "imagery", "path": "landsat_*.tif", "scale": 0.0000275, "offset": -0.2}
    config = {
        "plots": {
            "path": "plots.csv",
            "x": "easting",
            "y": "northing",
            "crs": Landscape.crs,
            "group": "cluster",
        },
        "targets": {"carbon": {"column": "carbon", "unit": "Mg C/ha"}},
        "covariates": {
            "landsat": landsat | {"indices": "ndmi", "texture": texture},
            "treecover": {"kind": "raster", "path": "treecover.tif", "valid": [0, 100]},
            "latent_heat": {"kind": "raster", "path": "latent_heat.tif", "valid": [-32767, 32700]},
        },
        "features": FEATURES,
        "selection": "none",
        "model": {"method": "forest", "trees": TREES, "max_features": "sqrt", "min_samples_split": 6},
    }
    (folder / "region.yaml").write_text(json.dumps(config))
    return folder / "region.yaml"


def decoding(folder: Path) -> float:
    """The floor: inflating the three bands that the features need, on every core."""

    def decode(task: tuple[int, int]) -> None:
        with rasterio.Env(GDAL_CACHEMAX=2**26), rasterio.open(next(folder.glob("landsat_*.tif"))) as dataset:
            dataset.read(task[0], window=((task[1], min(task[1] + 512, side)), (0, side)))

    with rasterio.open(folder / "dem.tif") as dataset:
        side = dataset.height
    start = time.perf_counter()
    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(decode, [(band, row) for band in (4, 5, 6) for row in range(0, side, 512)]))
    return time.perf_counter() - start


def peer_seconds_per_cell(folder: Path) -> float:
    import dask.array
    import xarray
    from rasterio.vrt import WarpedVRT
    from rasterio.warp import Resampling, reproject
    from sklearn.ensemble import RandomForestRegressor
    from xrspatial.glcm import glcm_texture

    training = pd.read_csv(folder / "out/training.csv")
    forest = RandomForestRegressor(TREES, max_features="sqrt", min_samples_split=6, n_jobs=thread_count())
    forest.fit(training[FEATURES].to_numpy(), training["carbon"])
    pixels, shape, crs = PART_CELLS * 100 // 30, (PART_CELLS, PART_CELLS), Landscape.crs
    cells = rasterio.Affine(100, 0, Landscape.west, 0, -100, Landscape.north)

    def texture(values: np.ndarray) -> np.ndarray:
        image = xarray.DataArray(dask.array.from_array(values, -(-len(values) // 2)), dims=("y", "x"))
        return glcm_texture(image, metric="correlation", window_size=61, levels=32).to_numpy()

    texture(np.random.default_rng(0).random((70, 70)))
    start = time.perf_counter()
    with rasterio.open(next(folder.glob("landsat_*.tif"))) as dataset:
        stored = dataset.read([4, 5, 6], window=((0, pixels), (0, pixels)), masked=True)
    nir, swir1, swir2 = (stored * 0.0000275 - 0.2).filled(np.nan)
    layers = []
    for fine in ((nir - swir1) / (nir + swir1), texture((swir1 - swir2) / (swir1 + swir2))):
        places = {
            "src_transform": Landscape.transform,
            "dst_transform": cells,
            "src_crs": crs,
            "dst_crs": crs,
        }
        layers.append(
            reproject(fine, np.empty(shape), src_nodata=np.nan, resampling=Resampling.average, **places)[0]
        )
    for name in FEATURES[2:]:
        grid = {"crs": crs, "transform": cells, "height": PART_CELLS, "width": PART_CELLS}
        with (
            rasterio.open(folder / f"{name}.tif") as dataset,
            WarpedVRT(dataset, resampling=Resampling.bilinear, **grid) as warped,
        ):
            layers.append(warped.read(1))
    predicted = forest.predict(np.reshape(layers, (len(layers), -1)).T)
    seconds = time.perf_counter() - start
    with rasterio.open(folder / "out/carbon.tif") as dataset:
        ours = dataset.read(1, window=((0, PART_CELLS), (0, PART_CELLS))).ravel()
    agreement = np.corrcoef(ours[np.isfinite(ours)], predicted[np.isfinite(ours)])[0, 1]
    assert agreement > 0.95, agreement
    return seconds / PART_CELLS**2


def main(keep: str | None = None) -> None:
    with TemporaryDirectory() as temporary:
        for km2 in (REGION_KM2 / 10, REGION_KM2):
            folder = Path(keep or temporary) / f"{km2:.0f}"
            config = prepare(folder, km2)
            shutil.rmtree(folder / "out", ignore_errors=True)
            seconds, gigabytes = command("run", config)
            floor, again = decoding(folder), command("run", config)[0]
            print(
                f"{km2:,.0f} km2: {seconds:.1f} s, {gigabytes:.2f} GB; decoding {floor:.1f} s; rerun {again:.1f} s"
            )
        try:
            theirs = peer_seconds_per_cell(folder) * REGION_KM2 * 100
        except ImportError:
            return print("Skipped the peer: xarray-spatial with glcm_texture is not installed.")
        report(
            "The region",
            ours=seconds,
            peer="rasterio + xarray-spatial + scikit-learn",
            theirs=theirs,
            unit="s",
            target=40,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
