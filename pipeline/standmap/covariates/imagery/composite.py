"""The median of the clear observations of many scenes, and their count."""

from collections.abc import Sequence

import numpy as np

from standmap.covariates.imagery.scenes import Scene
from standmap.grid import Grid
from standmap.rasters.mosaic import Placement
from standmap.rasters.pile import middle_of

COUNT = "count"


class Composite(Placement):
    def __init__(self, scenes: Sequence[Scene], grid: Grid) -> None:
        super().__init__([scene.grid for scene in scenes], grid)
        self.scenes = list(scenes)
        # Arrays alive per pixel: each scene's value and mask, its lighting, and its positions if it is reprojected.
        moved = np.mean([not aligned for aligned in self._aligned])
        self.depth = round(self.overlap() * (1.25 + bool(scenes[0].relief) + 4 * moved))

    def read(self, window: Grid, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Bands by role, and `COUNT`, on any window of the lattice."""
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
