"""Many pieces as one layer on one lattice."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_

import numpy as np

from standmap.grid import Grid
from standmap.projection import same_crs
from standmap.rasters.bands import Piece
from standmap.rasters.pile import middle_of
from standmap.rasters.resample import resampler

# Lattice pixels by which a reprojected piece may bulge past its outline's sampled points.
BULGE = 2


def common_lattice(grids: Iterable[Grid]) -> Grid:
    """The lattice on which to join rasters, just covering them all: the finest, and of those the most used."""
    grids = sorted(set(grids), key=lambda grid: (grid.crs, grid.lattice[:6], grid.shape))
    finest = min(grid.cell_metres for grid in grids)
    used: Counter[Grid] = Counter()
    for grid in grids:
        if grid.cell_metres < 1.01 * finest:
            used[next((other for other in used if grid.on_lattice_of(other)), grid)] += grid.size
    lattice = used.most_common(1)[0][0]
    return reduce(
        or_, (grid.on_lattice_of(lattice) or lattice.around(grid.bounds, grid.crs) for grid in grids)
    )


def read_anywhere(piece: Piece, window: Grid) -> np.ndarray:
    """A window of the piece's own lattice, with NaN beyond its edges."""
    inside = window & piece.grid
    if inside.size and inside.shape == window.shape:
        return piece.read(inside)
    values = np.full(window.shape, np.nan, np.float32)
    if inside.size:
        values[inside.slices(window)] = piece.read(inside)
    return values


class Placement:
    """Where rasters lie on one lattice. Those off it are moved by nearest neighbour, which keeps their texture."""

    def __init__(self, grids: Sequence[Grid], grid: Grid) -> None:
        self.grids, self.grid = list(grids), grid
        aligned = {own: own.on_lattice_of(grid) for own in set(grids)}
        places = {own: aligned[own] or grid.around(own.bounds, own.crs).padded(BULGE) for own in aligned}
        self._aligned, self._places = [aligned[own] for own in grids], [places[own] for own in grids]
        self._edges = np.array(
            [(at.row, at.column, at.row + at.height, at.column + at.width) for at in self._places]
        )

    def touching(self, window: Grid) -> np.ndarray:
        """The numbers of the rasters that reach into a window."""
        starts, ends = self._edges[:, :2], self._edges[:, 2:]
        reach = (starts < (window.row + window.height, window.column + window.width)) & (
            ends > (window.row, window.column)
        )
        return np.flatnonzero(reach.all(axis=1))

    def overlap(self) -> int:
        """About the most rasters that share a pixel."""
        centres = {(at.row + at.height // 2, at.column + at.width // 2) for at in self._places}
        return max(len(self.touching(self.grid.at(*centre, 1, 1))) for centre in centres)

    def locate(self, number: int, window: Grid) -> tuple[Grid, Grid, Callable[[np.ndarray], np.ndarray]]:
        """The part of a window that a raster covers, its own pixels to read for that, and the way between."""
        own, aligned, part = self.grids[number], self._aligned[number], window & self._places[number]
        if aligned:
            row, column = part.row - aligned.row + own.row, part.column - aligned.column + own.column
            return part, own.at(row, column, *part.shape), lambda values: values
        if not (part.is_upright and own.is_upright and same_crs(part.crs, own.crs)):
            move = resampler(part, own, "nearest")
            return part, move.window, move
        down, _ = own.positions(*part.coordinates(part.row + np.arange(part.height) + 0.5, 0))
        _, across = own.positions(*part.coordinates(0, part.column + np.arange(part.width) + 0.5))
        rows, columns = np.floor(down).astype(int), np.floor(across).astype(int)
        pixels = own.spanning(rows + 0.5, columns + 0.5)
        return part, pixels, lambda values: values.take(columns - pixels.column, 1).take(rows - pixels.row, 0)


class Mosaic(Placement):
    """Where pieces overlap, values take their median and classes their commonest, whatever the files' order."""

    def __init__(self, pieces: Sequence[Piece], grid: Grid, *, categorical: bool = False) -> None:
        super().__init__([piece.grid for piece in pieces], grid)
        self.pieces, self.categorical = list(pieces), categorical

    def read(self, window: Grid) -> np.ndarray:
        """Any window of the lattice."""
        numbers = self.touching(window)
        parts = [window & self._places[number] for number in numbers]
        layers = (self._read_piece(number, window) for number in numbers)
        return middle_of(window, parts, layers, commonest=self.categorical)

    def _read_piece(self, number: int, window: Grid) -> np.ndarray:
        _, pixels, move = self.locate(number, window)
        return move(read_anywhere(self.pieces[number], pixels))
