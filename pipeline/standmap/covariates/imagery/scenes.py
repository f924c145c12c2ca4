"""One scene's bands as reflectance: calibrated, masked and corrected."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from standmap.compiled import kernel
from standmap.config.covariates.imagery import ImagerySection
from standmap.covariates.bands import per_band
from standmap.covariates.imagery.corrections import WAVELENGTHS, Correction, Relief, fit_corrections
from standmap.covariates.imagery.deliveries import Delivery
from standmap.covariates.imagery.quality import QualityMask
from standmap.covariates.source import Context
from standmap.errors import ConfigError, InputError
from standmap.grid import Grid
from standmap.rasters.bands import Band, Piece, sample
from standmap.rasters.files import RasterFile
from standmap.rasters.headers import header_of
from standmap.rasters.mosaic import Mosaic
from standmap.stamps import stamp
from standmap.web import is_http


class Scene:
    """Making one reads a single header, or one per band of a sensor with several resolutions."""

    def __init__(
        self,
        delivery: Delivery,
        roles: tuple[str, ...],
        settings: ImagerySection,
        context: Context,
        relief: Relief | None = None,
    ) -> None:
        self.delivery, self.name, self.roles, self.relief = delivery, delivery.name, roles, relief
        self._settings, self._context = settings, context
        self._headers: dict[str, RasterFile] = {}
        self._pieces: dict[str, Piece] = {}
        self.removes_haze = (
            delivery.sensor == "landsat-l1" if settings.dark_object is None else settings.dark_object
        )
        self.sun = _sun(delivery, settings, context.key) if relief else None
        self.grid = min(
            (self._header(delivery.bands[role].address).grid for role in _finest_candidates(delivery, roles)),
            key=lambda grid: abs(grid.lattice.determinant),
        )
        # The band that shows a scene's units, and where it has data.
        self.reference = "red" if "red" in roles else roles[0]
        if delivery.uncalibrated:
            self.band(self.reference)

    @property
    def fitted_roles(self) -> tuple[str, ...]:
        """Haze in one band is bounded by that in the others, whether or not they are features."""
        others = [role for role in WAVELENGTHS if role in self.delivery.bands] if self.removes_haze else []
        return tuple(dict.fromkeys((*others, *self.roles)))

    @property
    def files(self) -> list[str]:
        return self.delivery.files(self.fitted_roles) + (self.relief.files if self.relief else [])

    def view(self, window: Grid) -> "View":
        """Any window of `grid`'s lattice, with the mask and the lighting worked out once for all bands."""
        mask = self.mask(window)
        if mask is not None and mask.all():
            return View(self, window, mask, hidden=True)
        return View(self, window, mask, lighting=self.lighting(window))

    def mask(self, window: Grid) -> np.ndarray | None:
        """Where the ground was not seen; None without a quality layer."""
        masks = [piece.read(window) for piece in self._masks]
        for other in masks[1:]:
            masks[0] += other
        return np.isnan(masks[0]) if masks else None

    def lighting(self, window: Grid) -> np.ndarray | None:
        return self._lighting(window) if self._lighting else None

    def uncorrected(self, role: str, window: Grid) -> np.ndarray:
        if role not in self._pieces:
            self._pieces[role] = Mosaic([self._without_border(role)], self.grid)
        values = self._pieces[role].read(window)
        if kelvin := self.delivery.bands[role].kelvin:
            with np.errstate(all="ignore"):
                return np.where(values > 0, kelvin[1] / np.log1p(kelvin[0] / values), np.nan)
        return values

    def sample(self, role: str) -> np.ndarray:
        """A few of a band's values. By URL each spot is a block to download, so there are fewer, and they are kept."""
        band, read = self.band(role), partial(self.uncorrected, role)
        if not is_http(band.file.address):
            return sample(self.grid, read)
        key = [stamp(band.file.address), band.number, band.scaling, band.nodata, band.valid, self.grid]
        entry = self._context.cache.file("sample", key)
        if not (kept := entry.load()):
            entry.save(kept := {"values": sample(self.grid, read, spots=2)})
        return kept["values"]

    @cached_property
    def corrections(self) -> dict[str, Correction]:
        """Fitted to the whole scene when first needed, and kept between runs."""
        if not (self.removes_haze or self.relief):
            return {}
        settings = self._settings.model_dump(include={"scale", "offset", "nodata", "valid", "crs", "mask"})
        key = [
            self.delivery,
            self.roles,
            self.removes_haze,
            self.sun,
            settings,
            [stamp(each) for each in self.files],
        ]
        return fit_corrections(self, self._context.cache, key)

    @property
    def is_as_delivered(self) -> bool:
        """Whether the provider's own numbers meet the provider's own scale, so that their units need no check."""
        band = self.delivery.bands[self.reference]
        untouched = self._settings.scale is None and self._settings.offset is None and self.delivery.overpass
        if self.delivery.sensor in ("sentinel-2-l2a", "modis-09a1"):
            return bool(untouched) and band.address.lower().endswith((".jp2", ".hdf"))
        return bool(untouched) and self._header(band.address).dtype in ("uint8", "uint16")

    @cached_property
    def _lighting(self) -> Callable[[Grid], np.ndarray] | None:
        return self.relief.lit(self.grid, self.sun) if self.relief and self.sun else None

    @cached_property
    def _masks(self) -> list[Piece]:
        hazards = tuple(self._settings.mask)
        layers = [
            (self._place(each.address, each.layer), each.scheme) for each in self.delivery.quality if hazards
        ]
        return [Mosaic([QualityMask(*place, scheme, hazards)], self.grid) for place, scheme in layers]

    def _header(self, address: str) -> RasterFile:
        if address not in self._headers:
            self._headers[address] = header_of(address, crs=self._settings.crs, cache=self._context.cache)
        return self._headers[address]

    def _place(self, address: str, layer: int | str) -> tuple[RasterFile, int]:
        file = self._header(address)
        if isinstance(layer, str) and layer not in file.descriptions:
            raise InputError(f"{address} has no layer {layer}. Download the whole product.")
        return file, file.descriptions.index(layer) + 1 if isinstance(layer, str) else layer

    def band(self, role: str) -> Band:
        given, settings, key = self.delivery.bands[role], self._settings, self._context.key
        file, number = self._place(given.address, given.layer)
        scale, offset = (each.get(role) for each in per_band(settings, self.roles, key))
        tagged = file.scales[number - 1] != 1 and file.offsets[number - 1] != 0
        if self.delivery.uncalibrated and not tagged and (scale if given.scale is None else offset) is None:
            raise InputError(f"{key}: {self.name} {self.delivery.uncalibrated}.")
        band = Band(
            file,
            number,
            given.scale if scale is None else scale,
            given.offset if offset is None else offset,
            (*settings.nodata, *(() if given.nodata is None else (given.nodata,))),
            settings.valid or given.valid,
        )
        # A copy that holds reflectance is outside the range of the provider's numbers.
        return replace(band, valid=settings.valid, offset=offset) if scale == 1 else band

    def _without_border(self, role: str) -> Piece:
        band = self.band(role)
        tagged = band.file.nodata[band.number - 1] is not None or band.file.has_mask
        if tagged or band.nodata or band.valid:
            return band
        if band.scaling[1] < 0:
            # Products with a negative offset keep 0 for fill: it would be an impossible reflectance.
            return replace(band, nodata=(0,))
        others = [self.band(other) for other in self.roles if other != role]
        siblings = tuple(other for other in others if other.grid == band.grid)
        return _Bordered(band, siblings) if siblings else band


@dataclass(frozen=True)
class View:
    scene: Scene
    window: Grid
    mask: np.ndarray | None
    lighting: np.ndarray | None = None
    # Nothing here is clear, so no band need be read.
    hidden: bool = False

    def uncorrected(self, role: str) -> np.ndarray:
        values = np.ascontiguousarray(self.scene.uncorrected(role, self.window))
        if self.mask is not None:
            _hide(values.ravel(), self.mask.ravel().view(np.uint8))
        return values

    def read(self, role: str) -> np.ndarray:
        values = self.uncorrected(role)
        if correction := self.scene.corrections.get(role):
            correction.apply(values, self.lighting)
        return values


@kernel
def _hide(values: np.ndarray, mask: np.ndarray) -> None:
    for pixel in range(len(values)):
        values[pixel] += np.float32(np.nan) if mask[pixel] else np.float32(0)


@dataclass(frozen=True)
class _Bordered:
    """A band of an image with no nodata tag. Zero in every band is the black border; in just one, it is a value."""

    band: Band
    siblings: tuple[Band, ...]

    @property
    def grid(self) -> Grid:
        return self.band.grid

    def read(self, window: Grid) -> np.ndarray:
        values = self.band.read(window)
        black = values == 0
        for sibling in self.siblings:
            if not black.any():
                return values
            black &= sibling.read(window) == 0
        values[black] = np.nan
        return values


def _finest_candidates(delivery: Delivery, roles: tuple[str, ...]) -> tuple[str, ...]:
    """A provider's panchromatic band is its finest; without one, red is as fine as any."""
    return next(((role,) for role in ("pan", "red") if role in roles and delivery.codes), roles)


def _sun(delivery: Delivery, settings: ImagerySection, key: str) -> tuple[float, float]:
    given = (
        settings.sun.get(delivery.date) if isinstance(settings.sun, dict) and delivery.date else settings.sun
    )
    if sun := delivery.sun or (given if isinstance(given, tuple) else None):
        return sun
    raise ConfigError(
        f"{key}.c_correction needs the sun's position, which no metadata of {delivery.name} gives. "
        f"Set `sun: {{{delivery.date or 'YYYY-MM-DD'}: [elevation, azimuth]}}`, in degrees."
    )
