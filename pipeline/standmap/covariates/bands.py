"""Naming a file's bands, and applying a covariate's settings to them."""

from collections.abc import Sequence

from standmap.config.covariates.pixels import ScaledSection, Scaling
from standmap.covariates.source import plain_word
from standmap.errors import ConfigError, suggest
from standmap.rasters.bands import Band
from standmap.rasters.files import RasterFile


def band_numbers(file: RasterFile, names: Sequence[str | None] | None, key: str) -> dict[str, int]:
    """Each band's name and number: as listed, else as the file describes them, else b1, b2, ..."""
    if names is None:
        described = [plain_word(text or "") for text in file.descriptions]
        usable = all(described) and len(set(described)) == file.count
        names = described if usable else [f"b{number + 1}" for number in range(file.count)]
    if len(names) != file.count:
        raise ConfigError(
            f"{key}.bands lists {len(names)} bands, but {file.path} has {file.count}. "
            "Name each band in order, with `null` for one to skip."
        )
    numbers = {plain_word(name): number for number, name in enumerate(names, 1) if name}
    if not numbers or len(numbers) < sum(bool(name) for name in names):
        raise ConfigError(f"{key}.bands: name at least one band, and each only once.")
    return numbers


def make_bands(
    places: dict[str, tuple[RasterFile, int]], settings: ScaledSection, key: str
) -> dict[str, Band]:
    """Bands by name, from the file and number of each."""
    scales = _per_band(settings.scale, list(places), f"{key}.scale")
    offsets = _per_band(settings.offset, list(places), f"{key}.offset")
    if 0 in scales.values():
        raise ConfigError(f"{key}.scale: 0 would erase the data.")
    return {
        name: Band(file, number, scales.get(name), offsets.get(name), tuple(settings.nodata), settings.valid)
        for name, (file, number) in places.items()
    }


def _per_band(setting: Scaling, names: list[str], key: str) -> dict[str, float | None]:
    if isinstance(setting, dict):
        for name in setting:
            if plain_word(name) not in names:
                raise ConfigError(f"{key}: there is no band {name!r}. {suggest(name, names)}")
        return {plain_word(name): value for name, value in setting.items()}
    if not isinstance(setting, list):
        return dict.fromkeys(names, setting)
    if len(setting) != len(names):
        raise ConfigError(f"{key} lists {len(setting)} numbers for {len(names)} bands.")
    return dict(zip(names, setting, strict=True))
