"""Many pieces as one layer on one lattice."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

import numpy as np

from standmap.compiled import kernel
from standmap.grid import Grid
from standmap.rasters.bands import Piece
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


class Mosaic:
    """Where pieces overlap, values take their median and classes their commonest, whatever the files' order.

    Pieces off the lattice are moved onto it by nearest neighbour, which keeps their values and texture.
    """

    def __init__(self, pieces: Sequence[Piece], grid: Grid, *, categorical: bool = False) -> None:
        self.pieces, self.grid, self.categorical = list(pieces), grid, categorical
        self._aligned = [piece.grid.on_lattice_of(grid) for piece in pieces]
        self._places = [
            aligned or grid.around(piece.grid.bounds, piece.grid.crs).padded(BULGE)
            for piece, aligned in zip(pieces, self._aligned, strict=True)
        ]
        self._edges = np.array(
            [(at.row, at.column, at.row + at.height, at.column + at.width) for at in self._places]
        )

    def touching(self, window: Grid) -> np.ndarray:
        """The numbers of the pieces that reach into a window."""
        starts, ends = self._edges[:, :2], self._edges[:, 2:]
        reach = (starts < (window.row + window.height, window.column + window.width)) & (
            ends > (window.row, window.column)
        )
        return np.flatnonzero(reach.all(axis=1))

    def read(self, window: Grid) -> np.ndarray:
        """Any window of the lattice."""
        numbers = self.touching(window)
        parts = [window & self._places[number] for number in numbers]
        if len(parts) == 1 and parts[0].shape == window.shape:
            return self._read_piece(numbers[0], window)
        # Known values are piled up per pixel, so memory follows the depth of overlap, not the number of pieces.
        depth = np.zeros(window.shape, np.int32)
        for part in parts:
            depth[part.slices(window)] += 1
        pile = np.empty((depth.max(initial=1), *window.shape), np.float32)
        depth[:] = 0
        for number, part in zip(numbers, parts, strict=True):
            _pile_up(
                self._read_piece(number, part),
                part.row - window.row,
                part.column - window.column,
                pile,
                depth,
            )
        values = np.empty(window.shape, np.float32)
        _middle_values(pile.reshape(len(pile), -1), depth.ravel(), self.categorical, values.ravel())
        return values

    def _read_piece(self, number: int, part: Grid) -> np.ndarray:
        piece, aligned = self.pieces[number], self._aligned[number]
        if aligned:
            row, column = (
                part.row - aligned.row + piece.grid.row,
                part.column - aligned.column + piece.grid.column,
            )
            return piece.read(piece.grid.at(row, column, *part.shape))
        move = resampler(part, piece.grid, "nearest")
        return move(read_anywhere(piece, move.window))


@kernel
def _pile_up(values: np.ndarray, top: int, left: int, pile: np.ndarray, depth: np.ndarray) -> None:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value, level = values[row, column], depth[top + row, left + column]
            pile[level, top + row, left + column] = value
            depth[top + row, left + column] = level + (value == value)


@kernel
def _middle_values(pile: np.ndarray, depth: np.ndarray, commonest: bool, out: np.ndarray) -> None:
    ordered = np.empty(len(pile), np.float32)
    for pixel in range(len(out)):
        count = depth[pixel]
        # An insertion sort made of min and max has no branch to mispredict.
        for level in range(count):
            value = pile[level, pixel]
            for place in range(level):
                ordered[place], value = min(ordered[place], value), max(ordered[place], value)
            ordered[level] = value
        if count == 0:
            out[pixel] = np.nan
        elif commonest:
            run, longest = 0, 0
            for place in range(count):
                run = run + 1 if place and ordered[place] == ordered[place - 1] else 1
                if run > longest:
                    longest, out[pixel] = run, ordered[place]
        else:
            out[pixel] = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
