"""Terrain against SAGA's Basic Terrain Analysis: agreement on real DEMs, speed, and growth with size."""

import datetime
import os
import re
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import rasterio
from affine import Affine
from scipy.stats import spearmanr

from standmap.config.load import load_config
from standmap.covariates.stack import Stack
from standmap.covariates.terrain import sun
from standmap.covariates.terrain.variables import VARIABLES
from standmap.simulation.noise import Noise
from standmap.simulation.terrain import Terrain
from timing import best_seconds, report

GRIDS = {
    "slope": "SLOPE",
    "aspect": "ASPECT",
    "hillshade": "SHADE",
    "plan_curvature": "HCURV",
    "profile_curvature": "VCURV",
    "convergence": "CONVERGENCE",
    "depressions": "SINKS",
    "catchment_area": "FLOW",
    "wetness": "WETNESS",
    "ls_factor": "LSFACTOR",
    "channel_base_level": "CHNL_BASE",
    "vertical_distance": "CHNL_DIST",
    "valley_depth": "VALL_DEPTH",
    "slope_position": "RSP",
}
REAL_DEMS = {
    "British Columbia": "bc-landsat-height/DEM.tif",
    "Bartlett": "bartlett/elevation.tif",
    "Amazon SRTM": "provider-products/landsat5_l1_amazon/srtm.tif",
}


def write_dem(path, heights):
    """30 m pixels astride a central meridian at 45 N, where SAGA's grid north is true north."""
    height, width = heights.shape
    transform = Affine(30, 0, 500_000 - 15 * width, 0, -30, 4_983_000 + 15 * height)
    layout = {"count": 1, "height": height, "width": width, "crs": "EPSG:32632", "transform": transform}
    with rasterio.open(
        path, "w", driver="GTiff", dtype="float32", nodata=-9999, tiled=True, **layout
    ) as file:
        file.write(np.nan_to_num(heights, nan=-9999), 1)
    return path


def read(path):
    with rasterio.open(path) as file:
        return file.read(1, masked=True).astype(float).filled(np.nan)


def simulated(side):
    terrain, x = Terrain(Noise(1), 30.0 * side), 30.0 * np.arange(side)
    return np.vstack([terrain.at(*np.meshgrid(x, y)).elevation for y in np.array_split(x, side // 200)])


def ours(dem, variables):
    """From the file to one raw file per variable, as SAGA writes them, with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        source = {"kind": "terrain", "path": str(dem), "variables": variables}
        stack = Stack.open(load_config({"covariates": {"d": source}, "grid": {"like": dem}, "cache": folder}))
        values = {
            name: np.memmap(dem.with_name(name), "f4", "w+", shape=stack.grid.shape)
            for name in stack.features
        }
        for tile in stack.grid.tiles(512):
            for name, array in stack.compute(tile, list(values)).items():
                values[name][tile.slices(stack.grid)] = array
    return {name.removeprefix("d_"): array for name, array in values.items()}


def saga(folder, *arguments):
    """Its log and its CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = ["saga_cmd", "-c=1", "-f=q", *map(str, arguments)]
    log = subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout.decode(errors="replace")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return log, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def basic_analysis(dem):
    outputs = [f"-{grid}={grid}.sdat" for grid in GRIDS.values()]
    _, seconds = saga(dem.parent, "ta_compound", 0, f"-ELEVATION={dem}", *outputs)
    values = {name: read(dem.with_name(f"{grid}.sdat")) for name, grid in GRIDS.items()}
    aspect = values.pop("aspect")
    values |= {name: np.degrees(values[name]) for name in ("slope", "hillshade")}
    values |= {"northness": np.cos(aspect), "eastness": np.sin(aspect)}
    return values | {"depressions": np.nan_to_num(values["depressions"])}, seconds


def rank_correlation(first, second):
    both = np.isfinite(first + second)
    return spearmanr(first[both], second[both]).statistic


def agreement(heights, folder):
    """By variable, a figure as text."""
    dem = write_dem(folder / "dem.tif", heights)
    theirs, _ = basic_analysis(dem)
    whole = [name for name in theirs if VARIABLES[name].whole]
    figures = {name: f"{rank_correlation(mine, theirs[name]):.3f}" for name, mine in ours(dem, whole).items()}

    # SAGA takes even slope from its filled DEM, and its smoothing bends the four pixels along an edge.
    saga(folder, "ta_preprocessor", 2, f"-DEM={dem}", "-DEM_PREPROC=filled.sdat")
    filled = write_dem(folder / "filled.tif", read(folder / "filled.sdat"))
    inner = np.isfinite(np.lib.stride_tricks.sliding_window_view(heights, (9, 9)).sum(axis=(2, 3)))
    # On level ground, directions are rounding noise.
    sloping = np.pad(inner, 4) & (theirs["slope"] > 0.5)
    for name, mine in ours(filled, [name for name in theirs if name not in whole]).items():
        figures[name] = f"{np.nanpercentile(np.abs(mine - theirs[name])[sloping], 99):.0e}"

    same = ours(filled, "catchment_area")["catchment_area"]
    figures["catchment_area"] += f" ({rank_correlation(same, theirs['catchment_area']):.3f})"
    saga(folder, "ta_preprocessor", 5, f"-ELEV={dem}", "-FILLED=level.sdat", "-MINSLOPE=0")
    depths = read(folder / "level.sdat") - read(dem)
    figures["depressions"] += f" ({rank_correlation(ours(dem, 'depressions')['depressions'], depths):.3f})"

    # SAGA 8.5's command line takes today whatever dates it is given, so that one day is compared.
    sunshine = ["-GRD_DIRECT=direct.sdat", "-GRD_DIFFUS=diffuse.sdat", "-LATITUDE=45", "-SHADOW=0"]
    log, _ = saga(folder, "ta_lighting", 2, f"-GRD_DEM={dem}", *sunshine)
    day = datetime.date.fromisoformat(re.search(r"Day: (\S+)", log)[1]).timetuple().tm_yday
    sun._year.cache_clear()
    with patch.object(sun, "DAYS", np.array([day - 0.5])):
        for name, mine in ours(dem, ["direct_insolation", "diffuse_insolation"]).items():
            other = read(folder / f"{name.partition('_')[0]}.sdat")
            ratio = np.nanmean(mine) / 365.25 / np.nanmean(other)
            figures[name] = f"{rank_correlation(mine, other):.3f} (mean x{ratio:.2f})"
    sun._year.cache_clear()
    return figures


def main():
    has_saga, data = shutil.which("saga_cmd"), os.environ.get("STANDMAP_DATA")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours(write_dem(folder / "dem.tif", simulated(200)), "all")
        if not has_saga:
            print("SAGA is not installed (Debian: saga), so nothing is compared with it.")
        elif not data:
            print("STANDMAP_DATA is not set, so agreement on real DEMs is skipped.")
        else:
            columns = [agreement(read(Path(data, path)), folder) for path in REAL_DEMS.values()]
            print(f"| Variable | {' | '.join(REAL_DEMS)} |")
            for variable in list(VARIABLES)[1:]:
                print(f"| `{variable}` | {' | '.join(column[variable] for column in columns)} |")

        dem = write_dem(folder / "dem.tif", simulated(1500))
        seconds = best_seconds(lambda: ours(dem, list(GRIDS)))
        if has_saga:
            theirs, their_seconds = basic_analysis(dem)
            assert rank_correlation(ours(dem, "wetness")["wetness"], theirs["wetness"]) > 0.95
            work = "14 terrain variables, 2.25 M pixels"
            report(work, ours=seconds, peer="SAGA", theirs=their_seconds, unit="s", target=3)
        larger = write_dem(folder / "larger.tif", simulated(4743))
        for what, variables in (("14 variables", list(GRIDS)), ("direct insolation", "direct_insolation")):
            usual, tenfold = (best_seconds(lambda: ours(at, variables), repeats=1) for at in (dem, larger))  # noqa: B023
            print(f"Terrain, {what}: {usual:.2f} s for 2.25 M pixels, {tenfold:.1f} s for ten times as many")


if __name__ == "__main__":
    main()
