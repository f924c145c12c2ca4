"""GLCM texture against xarray-spatial and GRASS r.texture: CPU time per pixel, on one thread.

The peers are optional: xarray-spatial 0.10 or newer must be importable, and `grass` on the PATH.
They are slow, so they get a corner of the image, and are charged only for the windows that they fill.
"""

import os
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
import xarray as xr
from rasterio.windows import Window

from standmap.covariates.glcm import MEASURES, glcm
from standmap.simulation import Landscape
from standmap.simulation.imagery import OFFSET, SCALE, observe
from timing import best_seconds, report

LEVELS = 32
SIDE = 1000
# The measures that are compared. Either peer computes six to our eight.
# For GRASS: its method, its output's suffix and the factor to our unit.
XARRAY_SPATIAL = ("contrast", "dissimilarity", "homogeneity", "correlation")
GRASS = {
    "variance": ("var", "Var", 1),
    "homogeneity": ("idm", "IDM", 1),
    "contrast": ("contrast", "Contr", 1),
    "entropy": ("entr", "Entr", np.log(2)),
    "second_moment": ("asm", "ASM", 1),
    "correlation": ("corr", "Corr", 1),
}


def images() -> dict[str, np.ndarray]:
    """NBR2 in grey levels: simulated, and from a real Landsat composite, mirrored up to size, if at hand."""
    scenes = np.array(observe(Landscape(size_km=30), Window(0, 0, SIDE, SIDE), dates=5)[1])
    bands = {"simulated": scenes.max(axis=0) * SCALE + OFFSET}
    if data := os.environ.get("STANDMAP_DATA"):
        with rasterio.open(Path(data) / "bc-landsat-height/Landsat_BAP_2008.tif") as file:
            real = file.read(masked=True)
        filled = real.filled(np.ma.median(real, axis=(1, 2), keepdims=True))
        bands["Landsat"] = np.pad(filled, [(0, 0), (0, SIDE), (0, SIDE)], "symmetric")[:, :SIDE, :SIDE]
    greys = {}
    for name, (*_, swir1, swir2) in bands.items():
        index = (swir1 - swir2) / (swir1 + swir2)
        low, high = np.percentile(index, [2, 98])
        greys[name] = np.clip((index - low) / (high - low) * LEVELS, 0, LEVELS - 1).astype(np.int16)
    return greys


def standmap_time(grey: np.ndarray, window: int, measures: Iterable[str]) -> float:
    """Microseconds a pixel, counting only those with a whole window."""
    seconds = best_seconds(lambda: glcm(grey, window=window, measures=measures, margin=window // 2, n_jobs=1))
    return seconds / (len(grey) - window + 1) ** 2 * 1e6


def xarray_spatial_time(grey: np.ndarray, window: int, measures: Iterable[str]) -> float:
    from xrspatial.glcm import VALID_METRICS, glcm_texture

    metrics = [name for name in VALID_METRICS if measures == MEASURES or name in measures]
    corner = grey[:160, :160].copy()
    # It rescales from the lowest value to the highest.
    corner[0, :2] = 0, LEVELS - 1
    results = []

    def work() -> None:
        results.append(glcm_texture(xr.DataArray(corner), metrics, window_size=window, levels=LEVELS))

    seconds = best_seconds(work, repeats=2)
    # Its matrix is asymmetric and takes partners from outside the window, so agreement is only close.
    ours = glcm(corner, window=window)
    for name in set(metrics) & set(XARRAY_SPATIAL):
        check(name, ours[name], results[-1].sel(metric=name).to_numpy(), tolerance=0.02)
    # Its windows are cropped at the edges, which on so small an image would flatter it.
    half, position = window // 2, np.arange(len(corner))
    whole_windows = ((np.minimum(position, half) + np.minimum(position[::-1], half) + 1).sum() / window) ** 2
    return seconds / whole_windows * 1e6


def grass_time(grey: np.ndarray, window: int, measures: Iterable[str]) -> float:
    side = 500 if window < 10 else 100 + window
    corner, inner = grey[:side, :side], slice(window // 2, -(window // 2))
    shared = {name: GRASS[name] for name in measures if name in GRASS}
    with TemporaryDirectory() as folder:
        profile = {"width": side, "height": side, "count": 1, "dtype": "uint8"}
        with rasterio.open(
            f"{folder}/grey.tif", "w", crs=Landscape.crs, transform=Landscape.transform, **profile
        ) as file:
            file.write(corner, 1)

        def grass(*arguments: str) -> float:
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            environment = {**os.environ, "OMP_NUM_THREADS": "1", "HOME": folder}
            subprocess.run(
                ["grass", *arguments], cwd=folder, env=environment, check=True, capture_output=True
            )
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

        grass("-c", "grey.tif", "-e", f"{folder}/place")
        run = f"{folder}/place/PERMANENT", "--exec"
        grass(*run, "r.in.gdal", "input=grey.tif", "output=grey")
        start_up = min(grass(*run, "g.region", "raster=grey") for _ in range(2))
        methods = ",".join(method for method, _, _ in shared.values())
        texture = "r.texture", "--overwrite", "input=grey", "output=t", f"size={window}", f"method={methods}"
        seconds = min(grass(*run, *texture) for _ in range(2)) - start_up
        ours = glcm(corner, window=window, margin=window // 2)
        for name, (_, suffix, factor) in shared.items():
            grass(*run, "r.out.bin", "-f", f"input=t_{suffix}", f"output={name}.bin", "bytes=4")
            theirs = np.fromfile(f"{folder}/{name}.bin", np.float32).reshape(side, side)[inner, inner]
            check(name, ours[name], theirs * factor, tolerance=1e-4)
    return seconds / (side - window + 1) ** 2 * 1e6


def check(name: str, ours: np.ndarray, theirs: np.ndarray, *, tolerance: float) -> None:
    """Compare medians of the relative difference: peers have their own rules for constant windows."""
    difference = np.nanmedian(np.abs(ours - theirs) / np.maximum(np.abs(ours), 1e-3))
    if not difference <= tolerance:
        raise AssertionError(f"{name} differs from the peer's by {difference:.2%}")


def main() -> None:
    peers = {}
    try:
        import xrspatial.glcm  # noqa: F401

        peers["xarray-spatial"] = xarray_spatial_time
    except ImportError as error:
        print(f"Skipping xarray-spatial: {error}", file=sys.stderr)
    if shutil.which("grass"):
        peers["GRASS"] = grass_time
    else:
        print("Skipping GRASS: no `grass` on the PATH", file=sys.stderr)

    for image, grey in images().items():
        for window, measures, peer, target in [
            (61, MEASURES, "xarray-spatial", 50),
            (61, MEASURES, "GRASS", None),
            (61, ("correlation",), "xarray-spatial", None),
            (3, MEASURES, "GRASS", 15),
        ]:
            work = f"GLCM {window}x{window}, {'8 measures' if measures == MEASURES else measures[0]}, {image}"
            ours = standmap_time(grey, window, measures)
            if peer in peers:
                theirs = peers[peer](grey, window, measures)
                report(work, ours=ours, peer=peer, theirs=theirs, unit="us", target=target)
            else:
                print(f"| {work} | {ours:.3g} us | {peer} skipped | | |")


if __name__ == "__main__":
    main()
