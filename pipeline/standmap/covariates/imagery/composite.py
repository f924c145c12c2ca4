"""The median of the clear observations of many scenes, and their count."""

from collections import Counter
from collections.abc import Sequence
from math import isqrt

import numpy as np

from standmap.covariates.imagery.scenes import Scene
from standmap.grid import Grid
from standmap.rasters.mosaic import Placement
from standmap.rasters.pile import middle_of

COUNT = "count"
# Values piled up at once by one thread: 128 MB of float32. Deeper piles are worked through in pieces.
PILE_VALUES = 32 * 2**20
# Callers are told of no greater depth. They would cut their windows across the files' blocks.
SHALLOW = 16


class Composite(Placement):
    def __init__(self, scenes: Sequence[Scene], grid: Grid) -> None:
        super().__init__([scene.grid for scene in scenes], grid)
        self.scenes = list(scenes)
        # Arrays alive per pixel: each scene's value and mask, its lighting, and its positions if it is reprojected.
        moved = np.mean([not aligned for aligned in self._aligned])
        self._depth = round(self.overlap() * (1.25 + bool(scenes[0].relief) + 4 * moved))
        self.depth = min(self._depth, SHALLOW)

    def read(self, window: Grid, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Bands by role, and `COUNT`, on any window of the lattice."""
        if self._depth <= SHALLOW or window.size * self._depth <= PILE_VALUES:
            return self._read_whole(window, names)
        # Blocks are a power of two wide. On pieces that line up with them, each is decoded or downloaded once.
        side = 2 ** (isqrt(PILE_VALUES // self._depth).bit_length() - 1)
        corners = Counter(
            (self._places[number].row, self._places[number].column) for number in self.touching(window)
        )
        top, left = max(corners, key=corners.__getitem__, default=(0, 0))
        found = {name: np.empty(window.shape, np.float32) for name in names}
        for row in range(window.row - (window.row - top) % side, window.row + window.height, side):
            for column in range(
                window.column - (window.column - left) % side, window.column + window.width, side
            ):
                piece = window.at(row, column, side, side) & window
                for name, values in self._read_whole(piece, names).items():
                    found[name][piece.slices(window)] = values
        return found

    def _read_whole(self, window: Grid, names: Sequence[str]) -> dict[str, np.ndarray]:
        parts, views, moves = [], [], []
        for number in self.touching(window):
            part, pixels, move = self.locate(number, window)
            if not (view := self.scenes[number].view(pixels)).hidden:
                parts.append(part)
                views.append(view)
                moves.append(move)
        found = {}
        for role in (name for name in names if name != COUNT):
            found[role] = middle_of(
                window, parts, (move(view.read(role)) for view, move in zip(views, moves, strict=True))
            )
        if COUNT in names:
            overpasses: dict[object, np.ndarray] = {}
            for part, view, move in zip(parts, views, moves, strict=True):
                seen = overpasses.setdefault(
                    view.scene.delivery.overpass or view.scene, np.zeros(window.shape, bool)
                )
                seen[part.slices(window)] |= ~np.isnan(move(view.uncorrected(view.scene.reference)))
            found[COUNT] = count = np.full(window.shape, np.nan, np.float32)
            for number in self.touching(window):
                count[(window & self._places[number]).slices(window)] = 0
            for seen in overpasses.values():
                count += seen
        return found
