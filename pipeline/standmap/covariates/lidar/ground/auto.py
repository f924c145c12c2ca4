"""The default ground filter: openings find sure ground, and planes through it find the rest.

One idea runs through it. Where nearly everything is bare, a bump is probably a bank or a terrace; under trees it
is probably a shrub. So each tolerance widens with `openness`, which runs from 0 under cover to 1 in the open.
Lengths are in metres.
"""

import numpy as np

from standmap.compiled import kernel
from standmap.covariates.lidar.ground.lows import Lows
from standmap.covariates.lidar.ground.opening import lowest_around, object_drops
from standmap.covariates.lidar.ground.trend import share, trend

# An opening may lower terrain by this much per metre of its radius, and always by LEAST_DROP.
SLOPE = 0.15
LEAST_DROP = 0.3
# The same once the lie of the land is taken out.
LEVELLED_SLOPE = 0.1
# A cell is bare if it is ground with nothing this far above it. Openness rises between these shares of bare cells.
BARE_HEIGHT = 2.0
BARE_SHARES = (0.3, 0.7)
# The height of a bank that may stand above the lie of the land, in the open.
BANK = 4.0
# A false echo lies at least this far under a surface that is at least this smooth.
PIT_DEPTH = 1.0
PIT_SMOOTHNESS = 0.5
# Ground grows this often, this far at a time. Without a limit it would run on across bridges.
GROWTH_ROUNDS = 5
GROWTH_STEP = 4
# Ground that scatters less than this about a plane is even.
EVEN = 0.1


def auto_filter(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, candidate: np.ndarray, *, largest_object: float
) -> np.ndarray:
    """Which of the candidates are ground. The other points only show where there is cover."""
    lows = Lows(x, y, z, candidate)
    widest = int(largest_object // 2)

    # False echoes would drag the openings down. They are sought twice: they show best with the trees gone.
    sound = lows.occupied & ~_pits(lows, _drops(lows, lows.z, lows.occupied, radius=2, slope=SLOPE) == 0)
    ground = _drops(lows, lows.z, sound, radius=widest, slope=SLOPE) == 0
    sound &= ~_pits(lows, ground)
    ground &= sound

    bare = share(lows, ground & (lows.top - lows.z < BARE_HEIGHT))
    openness = np.clip((bare - BARE_SHARES[0]) / (BARE_SHARES[1] - BARE_SHARES[0]), 0, 1)

    # A level opening misses shrubs on a slope and cuts into ridges, so open again with the slope taken out.
    relief = lows.z - trend(lows, ground)
    drops = _drops(lows, relief, sound & np.isfinite(relief), radius=widest, slope=LEVELLED_SLOPE)
    ground = (drops == 0) | (ground & (drops <= BANK * openness))

    _prune(lows, ground, openness)
    _grow(lows, ground)
    _add_crests(lows, ground)
    return _points_on(lows, ground, openness, z) & candidate


def _drops(lows: Lows, heights: np.ndarray, cells: np.ndarray, *, radius: int, slope: float) -> np.ndarray:
    """How far each of some cells drops as an object: 0 if it is none, and inf for the other cells."""
    limits = np.maximum(LEAST_DROP, slope * np.arange(1, radius + 1, dtype=np.float32))
    return np.where(cells, object_drops(lows.raster(heights, cells), limits), np.float32(np.inf))


def _pits(lows: Lows, cells: np.ndarray) -> np.ndarray:
    """Cells far below a smooth surface. A lone pulse that gets through a canopy is below a rough one, and stays."""
    dips = object_drops(lows.raster(-lows.z, cells), np.full(5, PIT_DEPTH / 2, np.float32))
    suspects = np.flatnonzero(cells & (dips > 0))
    height, scatter = lows.sheets(suspects, through=cells, count=24)
    pits = np.zeros_like(cells)
    pits[suspects] = (scatter < PIT_SMOOTHNESS) & (height < -PIT_DEPTH - 4 * scatter)
    return pits


def _prune(lows: Lows, ground: np.ndarray, openness: np.ndarray) -> None:
    """Takes out cells that stand above the ground around them."""
    cells = np.flatnonzero(ground)
    for _ in range(2):
        planes = lows.planes(cells, through=ground, count=8)
        spikes = cells[planes.height > 0.3 + 0.1 * planes.farthest + planes.scatter + 0.5 * openness[cells]]
        ground[spikes] = False
        cells = np.flatnonzero(ground & _beside(lows, spikes))


def _grow(lows: Lows, ground: np.ndarray) -> None:
    """Adds cells that carry on the ground beside them: crests, the brinks of terraces, and uphill edges."""
    added = np.flatnonzero(ground)
    for _ in range(GROWTH_ROUNDS):
        cells = np.flatnonzero(~ground & _beside(lows, added))
        planes = lows.planes(cells, through=ground, count=8, level=True)
        added = cells[np.abs(planes.height) < 0.3 + 0.05 * planes.nearest]
        ground[added] = True


def _add_crests(lows: Lows, ground: np.ndarray) -> None:
    """Adds cells on sharp breaks of slope, where no plane fits all round but the ground of one side leads to them."""
    cells = np.flatnonzero(~ground & _beside(lows, np.flatnonzero(ground)))
    around = lows.planes(cells, through=ground, count=8)
    # A break scatters the neighbours too. A shrub stands alone above even ground.
    cells = cells[(around.scatter > EVEN) & (around.height < 5 * around.scatter)]
    reached = np.zeros(len(cells), bool)
    for direction in np.arange(8) * np.pi / 4:
        planes = lows.planes_aside(cells, through=ground, count=8, towards=direction)
        reached |= (np.abs(planes.height) < 0.25) & (planes.scatter < EVEN) & (planes.nearest < GROWTH_STEP)
    ground[cells[reached]] = True


def _beside(lows: Lows, cells: np.ndarray) -> np.ndarray:
    """The occupied cells within a step of these, and no more than a step above the highest."""
    depths = np.full(lows.shape, np.inf, np.float32)
    depths.ravel()[cells] = -lows.z[cells]
    return lows.z < GROWTH_STEP - lowest_around(depths, GROWTH_STEP)


def _points_on(lows: Lows, ground: np.ndarray, openness: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The lows of ground cells, and the points near the ground's plane: nearer where it is better known."""
    cells = np.flatnonzero(_beside(lows, np.flatnonzero(ground)))
    planes = lows.planes(cells, through=ground, count=8)
    open_here = openness[cells]
    tolerance = 0.15 + 0.03 * np.minimum(planes.farthest, 4)
    tolerance += 0.1 * open_here + (1 + open_here) * np.minimum(planes.scatter, 1)
    surface = np.full((len(ground), 4), np.nan, np.float32)
    height = np.where(ground[cells], 0, planes.height)
    surface[cells] = np.column_stack([height, planes.east, planes.north, tolerance])
    return _within(lows.x, lows.y, z, lows.cell, lows.points, ground, surface)


@kernel
def _within(
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    cells: np.ndarray,
    lows: np.ndarray,
    ground: np.ndarray,
    surface: np.ndarray,
) -> np.ndarray:
    within = np.empty(len(z), np.bool_)
    for point in range(len(z)):
        cell = cells[point]
        rise, tolerance = z[point] - lows[cell, 2], surface[cell, 3]
        height = rise + surface[cell, 0]
        height -= surface[cell, 1] * (x[point] - lows[cell, 0]) + surface[cell, 2] * (
            y[point] - lows[cell, 1]
        )
        # Below the plane there is nothing to mistake for ground but false echoes.
        within[point] = (height < tolerance) & (height > -tolerance - PIT_DEPTH / 2) | (
            ground[cell] & (rise == 0)
        )
    return within
