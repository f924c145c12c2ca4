"""An airborne laser scan of the landscape: domed crowns that let some of each pulse through to the ground."""

from itertools import product
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import laspy
import numpy as np
from pyproj import CRS
from scipy.ndimage import map_coordinates

from standmap.errors import ConfigError, InputError
from standmap.projection import Bounds, overlap
from standmap.simulation.landscape import Landscape
from standmap.threads import thread_map

# Metres between trees, and between the places where the truth is looked up.
SPACING = 5.0
UNCLASSIFIED, GROUND, VEGETATION = 1, 2, 5
# Of the pulses that hit a crown: the shares that echo again inside it, and from the ground.
ECHO_WITHIN, ECHO_BELOW = 0.35, 0.15
MOST_TILE_PULSES = 20_000_000


class Scan(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    # The truth: metres above the ground, 0 for its own returns.
    height: np.ndarray
    return_number: np.ndarray
    number_of_returns: np.ndarray


def scan(landscape: Landscape, bounds: Bounds, *, density: float = 2.0) -> Scan:
    """The returns in a box, from `density` pulses per m2. Neighbouring boxes add up to the scan of both.

    >>> returns = scan(Landscape(seed=1, size_km=3), (481_000, 7_648_000, 481_100, 7_648_100))
    >>> round(int((returns.return_number == 1).sum()), -3)
    20000
    """
    noise, step = landscape.noise, density**-0.5
    west, south, east, north = bounds
    left, top, right, bottom = (
        west - landscape.west,
        landscape.north - north,
        east - landscape.west,
        landscape.north - south,
    )
    column, row = (axis.ravel() for axis in _lattice(left, top, right, bottom, step))
    across = np.round((column + noise.uniform("pulse x", column, row)) * step, 2)
    down = np.round((row + noise.uniform("pulse y", column, row)) * step, 2)
    inside = (across >= left) & (across < right) & (down >= top) & (down < bottom)
    column, row, across, down = column[inside], row[inside], across[inside], down[inside]

    elevation, canopy = _surfaces(landscape, across, down, _lattice(left, top, right, bottom, SPACING))
    elevation += 0.03 * noise.spread("range", column, row)
    crown, depth = canopy > 0, noise.uniform("echo within", column, row) / ECHO_WITHIN
    echoes = np.column_stack(
        [crown, crown & (depth < 1), ~crown | (noise.uniform("echo below", column, row) < ECHO_BELOW)]
    )
    height = np.column_stack([canopy, canopy * (0.9 - 0.7 * depth**2), np.zeros_like(canopy)])[echoes]
    pulse, numbers = np.nonzero(echoes)[0], np.cumsum(echoes, axis=1, dtype=np.uint8)
    x, y = landscape.west + across[pulse], landscape.north - down[pulse]
    return Scan(x, y, elevation[pulse] + height, height, numbers[echoes], numbers[pulse, -1])


def write_scan(
    landscape: Landscape,
    folder: str | PathLike[str],
    *,
    density: float = 2.0,
    tile: float = 500.0,
    bounds: Bounds | None = None,
    classified: bool = True,
    n_jobs: int = -1,
) -> list[Path]:
    """Write the landscape, or a box of it, as LAZ tiles of `tile` metres. No file is ever replaced."""
    box = overlap(bounds or landscape.bounds, landscape.bounds)
    if box is None:
        raise ConfigError(f"The box {bounds} lies outside the landscape, {landscape.bounds}.")
    if not (density > 0 and tile >= 10 and density * tile**2 <= MOST_TILE_PULSES):
        raise ConfigError(
            f"Tiles are at least 10 m across, with some pulses but at most {MOST_TILE_PULSES:,}."
        )
    west, south, east, north = box
    tiles = {
        Path(folder, f"scan_{x:.0f}_{y:.0f}.laz"): (x, y, min(x + tile, east), min(y + tile, north))
        for x, y in product(np.arange(west, east, tile), np.arange(south, north, tile))
    }
    if taken := [path for path in tiles if path.exists()]:
        raise InputError(f"{taken[0]} exists already. Choose another folder.")
    Path(folder).mkdir(parents=True, exist_ok=True)

    def write(path: Path) -> None:
        returns = scan(landscape, tiles[path], density=density)
        header = laspy.LasHeader(version="1.2", point_format=0)
        header.scales, header.offsets = np.full(3, 0.01), np.array([landscape.west, landscape.north, 0])
        header.system_identifier = "SIMULATED"
        header.add_crs(CRS(landscape.crs))
        cloud = laspy.LasData(header)
        cloud.x, cloud.y, cloud.z = returns.x, returns.y, returns.z
        cloud.return_number, cloud.number_of_returns = returns.return_number, returns.number_of_returns
        classes = np.where(returns.height > 0, VEGETATION, GROUND)
        cloud.classification = classes if classified else np.full_like(classes, UNCLASSIFIED)
        cloud.write(path)

    thread_map(write, tiles, n_jobs)
    return list(tiles)


def _lattice(left: float, top: float, right: float, bottom: float, step: float) -> tuple[np.ndarray, ...]:
    """The columns and rows of the cells over a box, with two to spare on each side."""
    spans = (
        np.arange(low // step - 2, high // step + 3, dtype=np.int32)
        for low, high in ((left, right), (top, bottom))
    )
    return tuple(np.meshgrid(*spans))


def _surfaces(
    landscape: Landscape, across: np.ndarray, down: np.ndarray, trees: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The ground's elevation under each pulse, and the height of the crown that it meets, or 0."""
    noise, (column, row) = landscape.noise, trees
    truth = landscape.at(landscape.west + column * SPACING, landscape.north - row * SPACING)
    tall = truth.height * (1 + 0.1 * noise.spread("tree", column, row))
    # Crowns overlap, so together they need more area than they cover.
    radius = np.minimum(np.sqrt(truth.cover * (1 + 0.5 * truth.cover**2) / np.pi), 0.7)
    shift_x, shift_y = (0.6 * (noise.uniform(name, column, row) - 0.5) for name in ("stem x", "stem y"))
    u, v = across / SPACING - column[0, 0], down / SPACING - row[0, 0]
    corner = v.astype(np.intp) * column.shape[1] + u.astype(np.intp)
    part_u, part_v = (across / SPACING % 1).astype(np.float32), (down / SPACING % 1).astype(np.float32)
    canopy = np.zeros(len(u), np.float32)
    for right, below in product((0, 1), repeat=2):
        tree = corner + below * column.shape[1] + right
        squared = (part_u - right - shift_x.take(tree)) ** 2 + (part_v - below - shift_y.take(tree)) ** 2
        outward = squared / np.maximum(radius.take(tree) ** 2, 1e-12)
        canopy = np.maximum(canopy, np.where(outward < 1, tall.take(tree) * (1 - 0.35 * outward), 0))
    return map_coordinates(truth.elevation.astype(float), [v, u], order=1), canopy
