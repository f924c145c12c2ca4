"""From LAZ files to 30 m metrics, against lidR; and with `survey`, the memory that a large survey takes.

The peer is the `Rscript` on the path, or in RSCRIPT, with lidR installed (conda-forge: r-lidr).
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import laspy
import numpy as np
import pandas as pd
import yaml

from standmap.config.load import load_config
from standmap.covariates.stack import Stack
from standmap.simulation import Landscape, survey
from standmap.simulation.points import write_scan
from timing import best_seconds, report

CELL = 30
PEER = """
suppressMessages(library(lidR)); set_lidr_threads(1); data.table::setDTthreads(1); options(lidR.progress = FALSE)
paths <- commandArgs(TRUE)
percents <- c(1, 5, 10, 20, 25, 30, 40, 50, 60, 70, 75, 80, 90, 95, 99)
names <- c(paste0("h", percents), "hmax", "hmin", "hmean", "hsd", "hvar", "hcv", "hskew", "hkurt", "hiqr",
           paste0("d", 0:9), "cover")
metrics <- function(z, echo) {
  h <- z[z >= 2]; n <- length(h)
  if (n < 2 || max(h) == min(h)) return(as.list(setNames(rep(0, 35), names)))
  q <- quantile(h, percents / 100, names = FALSE); m <- mean(h); v <- var(h); gap <- h - m; m2 <- mean(gap^2)
  slices <- tabulate(pmin(floor((h - min(h)) / (max(h) - min(h)) * 10), 9) + 1, 10) / n
  as.list(setNames(c(q, max(h), min(h), m, sqrt(v), v, sqrt(v) / m, mean(gap^3) / m2^1.5, mean(gap^4) / m2^2,
                     q[11] - q[5], slices, mean(z[echo == 1] >= 2)), names))
}
work <- function() {
  cloud <- normalize_height(readLAS(paths[1], select = "xyzrnc"), tin())
  pixel_metrics(cloud, ~metrics(Z, ReturnNumber), res = 30)
}
seconds <- min(sapply(1:2, function(run) sum(system.time(map <<- work())[1:2])))
write.csv(terra::as.data.frame(map, xy = TRUE), paths[2], row.names = FALSE)
cat("\\n", seconds)
"""


def ours(path: Path) -> tuple[Stack, dict[str, np.ndarray]]:
    """From an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        source = {"kind": "lidar", "path": path}
        stack = Stack.open(
            load_config({"grid": {"cell": CELL}, "covariates": {"als": source}, "cache": cache})
        )
        return stack, stack.compute(stack.grid, list(stack.features))


def compare(work: str, path: Path, folder: Path, rscript: str) -> None:
    stack, values = ours(path)
    seconds = best_seconds(lambda: ours(path))
    (folder / "peer.R").write_text(PEER)
    words = [rscript, folder / "peer.R", path, folder / "peer.csv"]
    theirs = float(subprocess.run(words, check=True, capture_output=True, text=True).stdout.split()[-1])
    table = pd.read_csv(folder / "peer.csv")
    grid = stack.grid
    rows, columns = np.floor(grid.positions(table["x"].to_numpy(), table["y"].to_numpy())).astype(int)
    rows, columns = rows - grid.row, columns - grid.column
    # At the edge of a cloud each carries the ground on in its own way.
    inner = (rows > 0) & (rows < grid.height - 1) & (columns > 0) & (columns < grid.width - 1)
    for name, tolerance in {
        "h50": 0.05,
        "h95": 0.05,
        "hmean": 0.05,
        "hsd": 0.05,
        "cover": 0.005,
        "d5": 0.01,
    }.items():
        gaps = np.abs(values[f"als_{name}"][rows[inner], columns[inner]] - table[name][inner])
        assert np.percentile(gaps, 99) < tolerance, (name, gaps.describe())
    points = stack.sources["als"].notes()["points"]
    work = f"LAZ to 35 metrics at 30 m, {work}, {points / 1e6:.2g} M points"
    report(work, ours=seconds, peer="lidR", theirs=theirs, unit="s", target=2.5)


def mirrored(source: Path, target: Path, copies: int) -> Path:
    """A real tile, reflected again and again so that its ground stays continuous."""
    cloud = laspy.read(source)
    with laspy.open(target, "w", header=cloud.header) as writer:
        for place in np.ndindex(copies, copies):
            points = cloud.points.copy()
            for axis, step in zip("XY", place, strict=True):
                low, span = cloud[axis].min(), np.ptp(cloud[axis]) + 1
                offsets = cloud[axis] - low
                points[axis] = low + step * span + (span - 1 - offsets if step % 2 else offsets)
            writer.write_points(points)
    return target


def large_survey(folder: Path, *, classified: bool = True) -> None:
    """The Gaofeng paper's size: 55 km2, 160 M points and 105 plots, through `standmap run`."""
    landscape = Landscape(seed=3, size_km=7.44)
    # In another process, as a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        files = pool.submit(
            write_scan, landscape, folder / "scan", density=2.1, tile=1000, classified=classified
        ).result()
    points = sum(laspy.open(path).header.point_count for path in files)
    survey(landscape, plots=105, seed=1).to_csv(folder / "plots.csv", index=False)
    config = {
        "grid": {"cell": CELL},
        "plots": {"path": "plots.csv", "x": "easting", "y": "northing", "crs": landscape.crs, "side": CELL},
        "targets": {"height": {"column": "height", "unit": "m"}},
        "covariates": {"als": {"kind": "lidar", "path": "scan"}},
    }
    (folder / "standmap.yaml").write_text(yaml.safe_dump(config))
    start = time.perf_counter()
    words = [sys.executable, "-m", "standmap", "run", folder / "standmap.yaml", "--workers", "2"]
    _, status, used = os.wait4(subprocess.Popen(words).pid, 0)
    assert status == 0
    print(
        f"{landscape.area_ha / 100:.0f} km2, {points / 1e6:.0f} M points: {time.perf_counter() - start:.0f} s on 2 "
        f"workers, {used.ru_utime + used.ru_stime:.0f} s of CPU, peak memory {used.ru_maxrss / 2**20:.2f} GB."
    )


def main() -> None:
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if not rscript or subprocess.run([rscript, "-e", "library(lidR)"], capture_output=True).returncode:
        print("LiDAR: skipped, as lidR is not installed.")
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (path,) = write_scan(Landscape(seed=3, size_km=1.02), folder, density=2.1, tile=1020)
        compare("simulated", path, folder, rscript)
        if data := os.environ.get("STANDMAP_DATA"):
            tile = Path(data, "chablais3", "las_chablais3.laz")
            compare("Chablais repeated", mirrored(tile, folder / "chablais.laz", 6), folder, rscript)
            compare("Topography", Path(data, "lidr-tiles", "Topography.laz"), folder, rscript)


if __name__ == "__main__":
    if sys.argv[1:] == ["survey"]:
        with tempfile.TemporaryDirectory() as scratch:
            large_survey(Path(scratch))
    else:
        main()
