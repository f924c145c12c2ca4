"""Bands, indices and formulas of the composites of an imagery covariate's scenes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from standmap.config.covariates.imagery import ImagerySection
from standmap.covariates.imagery.choice import (
    by_window,
    common_roles,
    stored_numbers_in,
    unmasked,
    with_users_names,
)
from standmap.covariates.imagery.composite import Composite
from standmap.covariates.imagery.corrections import Relief
from standmap.covariates.imagery.deliveries import Delivery
from standmap.covariates.imagery.folders import find_deliveries
from standmap.covariates.imagery.indices import fpar
from standmap.covariates.imagery.recipes import Recipes, Step
from standmap.covariates.imagery.scenes import Scene
from standmap.covariates.pixels import PixelSource
from standmap.covariates.source import Context
from standmap.errors import ConfigError, InputError
from standmap.grid import Grid
from standmap.rasters.bands import sample
from standmap.rasters.files import reading
from standmap.rasters.mosaic import common_lattice
from standmap.stamps import stamp, stamp_ahead
from standmap.threads import thread_map
from standmap.web import threads_for

# An NDVI of 1 is an endless simple ratio.
HIGHEST_NDVI = 0.98


class ImagerySource(PixelSource):
    def __init__(
        self, settings: ImagerySection, context: Context, deliveries: Sequence[Delivery] | None = None
    ) -> None:
        """`deliveries` stand in for the scenes at `settings.path`."""
        key = context.key
        with reading():
            found = find_deliveries(settings, context) if deliveries is None else list(deliveries)
            windows = by_window(found, settings, key)
            numbers = sorted({number for members in windows.values() for number in members})
            used = [with_users_names(found[number], settings, key) for number in numbers]
            roles = common_roles(used, settings, key)
            self._unmasked = unmasked(used, settings, key)
            relief = Relief(settings.c_correction, f"{key}.c_correction") if settings.c_correction else None
            files = [file for delivery in used for file in delivery.files(roles)]
            stamp_ahead(files)
            self.scenes = thread_map(
                lambda delivery: Scene(delivery, roles, settings, context, relief), used, threads_for(files)
            )
            stored = stored_numbers_in(self.scenes, key)
        self.files = list(dict.fromkeys(path for scene in self.scenes for path in scene.files))
        self.extents = list(dict.fromkeys(scene.grid for scene in self.scenes))
        lattice = common_lattice(self.extents)
        if (
            relief
            and not (lattice.around(relief.heights.grid.bounds, relief.heights.grid.crs) & lattice).size
        ):
            raise InputError(
                f"{key}.c_correction: {relief.files[0]} lies outside the scenes. Give a DEM of this area."
            )
        scenes = dict(zip(numbers, self.scenes, strict=True))
        self._composites = {
            name: Composite([scenes[number] for number in members], lattice)
            for name, members in windows.items()
        }
        self._recipes = Recipes(settings, roles, list(windows), stored=stored, key=key)
        if self._recipes.windows_with("fpar"):
            bare, full = settings.fpar_ndvi or context.remember(
                "NDVI limits of FPAR", lambda: self._ndvi_limits(settings, context, lattice)
            )
            if not -1 <= bare < full <= HIGHEST_NDVI:
                raise ConfigError(
                    f"{key}.fpar_ndvi: give two NDVI values of at most {HIGHEST_NDVI}, as in [0.1, 0.9]."
                )
            self._recipes.redefine("fpar", fpar(bare, full))
        super().__init__(settings, context, lattice=lattice, layers=self._recipes.layers)

    def _steps(self, layers: Sequence[str]) -> list[Step]:
        return [self._recipes.steps[layer] for layer in layers]

    def depth(self, layers: Sequence[str]) -> int:
        steps = self._steps(layers)
        deepest = max((self._composites[name].depth for name in self._recipes.bands(steps)), default=0)
        return len(self._recipes.needed(steps)) + 2 + deepest

    def read_layers(self, window: Grid, names: Sequence[str]) -> dict[str, np.ndarray]:
        return dict(zip(names, self._read(window, self._steps(names)), strict=True))

    def _read(self, window: Grid, steps: Sequence[Step]) -> list[np.ndarray]:
        values = {
            (name, role): band
            for name, roles in self._recipes.bands(steps).items()
            for role, band in self._composites[name].read(window, roles).items()
        }
        self._recipes.derive(steps, values)
        return [values[step] for step in steps]

    def files_under(self, window: Grid, layers: Sequence[str]) -> list[str]:
        composites = [self._composites[name] for name in self._recipes.bands(self._steps(layers))]
        return [
            path
            for each in composites
            for number in each.touching(window)
            for path in each.scenes[number].files
        ]

    def notes(self) -> dict[str, Any]:
        windows = {name: len(each.scenes) for name, each in self._composites.items() if name}
        days = sorted(str(scene.delivery.date) for scene in self.scenes if scene.delivery.date)
        notes = {
            "scenes": len(self.scenes),
            "sensors": sorted({scene.delivery.sensor for scene in self.scenes}),
            "dates": days[:1] + days[-1:],
            "scenes_by_window": windows,
            "scenes_without_cloud_mask": self._unmasked,
        }
        return {name: value for name, value in notes.items() if value}

    def _ndvi_limits(self, settings: ImagerySection, context: Context, lattice: Grid) -> list[float]:
        """One pair for all date windows, so that FPAR can be compared between growth stages."""

        def learn(folder: Path) -> None:
            steps = [(window, "ndvi") for window in self._recipes.windows_with("fpar")]
            ndvi = sample(lattice, lambda pixels: np.stack(self._read(pixels, steps)), side=64, spots=6)
            land = np.minimum(ndvi[ndvi > 0], HIGHEST_NDVI)
            limits = (
                [round(float(limit), 3) for limit in np.percentile(land, [5, 95])] if land.size else [0, 0]
            )
            if limits[1] - limits[0] < 0.01:
                raise InputError(
                    f"{context.key}: NDVI varies too little to scale fpar. Give that of bare ground and of full "
                    "cover, as in `fpar_ndvi: [0.1, 0.9]`."
                )
            (folder / "limits.json").write_text(json.dumps(limits))

        key = [settings.model_dump(mode="json"), [stamp(path) for path in self.files]]
        return list(json.loads((context.cache.entry("fpar", key, learn) / "limits.json").read_text()))
