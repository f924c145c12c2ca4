"""Bands and indices of the composite of an imagery covariate's scenes."""

from collections.abc import Sequence

import numpy as np

from standmap.config.covariates.imagery import ImagerySection
from standmap.covariates.imagery.indices import INDICES, ROLE_LIMITS, Index
from standmap.covariates.imagery.scenes import Scene, find_scenes
from standmap.covariates.pixels import Layer, PixelSource
from standmap.covariates.source import Context, plain_word
from standmap.errors import ConfigError, InputError, listing, suggest
from standmap.grid import Grid
from standmap.rasters.bands import sample
from standmap.rasters.mosaic import Mosaic, common_lattice

# Snow and cloud reach a little over 1. A typical value above this is a stored number, not a reflectance.
MOST_REFLECTANCE = 1.6


class ImagerySource(PixelSource):
    def __init__(self, settings: ImagerySection, context: Context) -> None:
        scenes = find_scenes(settings, context.key)
        roles = list(scenes[0].bands)
        self.files = [path for scene in scenes for path in scene.files]
        self.extents = list(dict.fromkeys(band.grid for scene in scenes for band in scene.bands.values()))
        lattice = common_lattice(self.extents)
        self._composites = {role: Mosaic([scene.bands[role] for scene in scenes], lattice) for role in roles}
        self._scene_count = len(scenes)

        listed = [plain_word(name) for name in settings.indices]
        textured = [plain_word(name) for texture in settings.texture for name in texture.of]
        wanted = listed + [name for name in textured if name in INDICES]
        self._indices = {name: _index(name, roles, context.key) for name in wanted if name not in roles}
        is_reflectance = _is_reflectance(scenes, context.key)
        if not is_reflectance and (
            bound := [name for name, index in self._indices.items() if index.needs_reflectance]
        ):
            raise InputError(
                f"{context.key}: {listing(bound)} cannot be computed from stored numbers, and {scenes[0].name} does "
                "not hold reflectance from 0 to 1. Set `scale` and `offset`, as in `scale: 0.0001`."
            )
        layers = {role: Layer(limits=ROLE_LIMITS.get(role) if is_reflectance else None) for role in roles}
        layers |= {
            name: Layer(cost=len(index.roles), limits=index.limits) for name, index in self._indices.items()
        }
        super().__init__(settings, context, lattice=lattice, layers=layers)

    def _roles_for(self, names: Sequence[str]) -> set[str]:
        return {
            role
            for name in names
            for role in (self._indices[name].roles if name in self._indices else [name])
        }

    def depth(self, layers: Sequence[str]) -> int:
        return len({*layers, *self._roles_for(layers)}) + 2 + self._scene_count

    def read_layers(self, window: Grid, names: Sequence[str]) -> dict[str, np.ndarray]:
        bands = {role: self._composites[role].read(window) for role in self._roles_for(names)}
        return {name: self._indices[name](bands) if name in self._indices else bands[name] for name in names}


def _index(name: str, roles: list[str], key: str) -> Index:
    if name not in INDICES:
        raise ConfigError(f"{key}.indices: {name!r} is not known. {suggest(name, INDICES)}")
    if missing := [role for role in INDICES[name].roles if role not in roles]:
        raise ConfigError(
            f"{key}: {name} needs {listing(missing)}, but the bands are {listing(roles, most=15)}. "
            "Give their roles, as in `bands: [blue, green, red, nir, swir1, swir2]`."
        )
    return INDICES[name]


def _is_reflectance(scenes: list[Scene], key: str) -> bool:
    """Judge each scene's units by its typical red, and stop where they cannot be right."""
    verdicts: dict[bool, str] = {}
    for scene in scenes:
        role = next((role for role in ("red", *ROLE_LIMITS) if role in scene.bands), None)
        values = sample(scene.bands[role].grid, scene.bands[role].read) if role else np.empty(0)
        if not values.size:
            continue
        typical = float(np.median(values))
        if typical < -0.01:
            raise InputError(
                f"{key}: {role} is mostly negative ({typical:.3g}) in {scene.name}. "
                "Its offset was probably applied already: check `offset` and `scale`."
            )
        verdicts[typical <= MOST_REFLECTANCE] = scene.name
    if len(verdicts) > 1:
        raise InputError(
            f"{key}: {verdicts[True]} holds reflectance but {verdicts[False]} holds stored numbers, "
            "so they cannot be joined. Bring them to one scale, or make each a covariate."
        )
    return False not in verdicts
