"""Which of the delivered scenes and bands a covariate uses, and checks that they can be joined."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from standmap.config.covariates.imagery import ImagerySection
from standmap.config.dates import DateWindow
from standmap.covariates.imagery.composite import COUNT
from standmap.covariates.imagery.deliveries import ROLES, Delivery, band_code
from standmap.covariates.imagery.scenes import Scene
from standmap.covariates.source import plain_word
from standmap.errors import ConfigError, InputError, listing, suggest
from standmap.rasters.bands import sample
from standmap.threads import thread_map
from standmap.web import threads_for

logger = logging.getLogger(__name__)

# Snow and cloud reach a little over 1. A typical value above this is a stored number, not a reflectance.
MOST_REFLECTANCE = 1.6


def by_window(deliveries: list[Delivery], settings: ImagerySection, key: str) -> dict[str, list[int]]:
    """The numbers of each date window's scenes. Without windows there is one, with an empty name."""

    def within(numbers: Sequence[int], window: DateWindow, setting: str) -> list[int]:
        days = {number: day for number in numbers if (day := deliveries[number].date)}
        if undated := [deliveries[number].name for number in numbers if number not in days]:
            raise InputError(
                f"{key}.{setting}: the date of {listing(undated)} is unknown. Put it in the name, as in 2023-06-21."
            )
        if inside := [number for number, day in days.items() if day in window]:
            return inside
        raise InputError(
            f"{key}.{setting}: no scene is from {window}. There are scenes from "
            f"{listing(sorted(set(days.values())), most=8)}. Change the dates, or add scenes."
        )

    numbers = list(range(len(deliveries)))
    if settings.dates:
        numbers = within(numbers, settings.dates, "dates")
    windows = settings.windows.items()
    return {plain_word(name): within(numbers, window, f"windows.{name}") for name, window in windows} or {
        "": numbers
    }


def with_users_names(delivery: Delivery, settings: ImagerySection, key: str) -> Delivery:
    """A provider's scene with `bands: {red: B4}` applied."""
    if not delivery.codes or not isinstance(settings.bands, dict):
        return delivery
    bands = dict(delivery.bands)
    for name, code in settings.bands.items():
        word = band_code(str(code))
        role = delivery.codes.get(word, word)
        if role not in delivery.bands:
            raise ConfigError(
                f"{key}.bands.{name}: {delivery.name} has no band {code!r}. {suggest(word, delivery.codes)}"
            )
        if plain_word(name) in ROLES and role in ROLES and plain_word(name) != role:
            raise ConfigError(
                f"{key}.bands.{name}: {code} is {role} in {delivery.name}. Remove `bands`: the sensor's are known."
            )
        bands[plain_word(name)] = delivery.bands[role]
    return replace(delivery, bands=bands)


def common_roles(deliveries: Sequence[Delivery], settings: ImagerySection, key: str) -> tuple[str, ...]:
    """The bands to use, which every scene must have."""
    present = dict.fromkeys(role for delivery in deliveries for role in delivery.bands)
    roles = list(present)
    if deliveries[0].codes:
        chosen = [plain_word(name) for name in settings.bands or () if name]
        roles = list(dict.fromkeys(chosen)) or [role for role in ROLES if role in present] or roles
    if not roles or COUNT in roles:
        raise ConfigError(f"{key}.bands: name at least one band that is not a mask, and none {COUNT!r}.")
    for delivery in deliveries:
        if missing := [role for role in roles if role not in delivery.bands]:
            raise InputError(
                f"{key}: {delivery.name} lacks {listing(missing)}; it has {listing(delivery.bands, most=12)}. "
                "Add the missing files, or choose common bands with `bands`."
            )
    return tuple(roles)


def unmasked(deliveries: Sequence[Delivery], settings: ImagerySection, key: str) -> list[str]:
    """The providers' scenes whose clouds stay in. One that lacks a layer that its like have is a broken download."""
    masked = [any("saturation" not in layer.scheme for layer in each.quality) for each in deliveries]
    bare = [each for each, has in zip(deliveries, masked, strict=True) if not has and settings.mask]
    # Early Level-1 scenes came without one.
    expected = {each.sensor for each, has in zip(deliveries, masked, strict=True) if has} - {"landsat-l1"}
    if broken := [each.name for each in bare if each.sensor in expected]:
        raise InputError(
            f"{key}: {listing(broken)} lacks the quality layer (QA_PIXEL, SCL) that the other scenes have, so its "
            "clouds would stay in. Add the file, or leave the scene out."
        )
    names = [each.name for each in bare if each.sensor not in ("hj-1", "other")]
    if names:
        logger.warning("%s: clouds are not masked, for want of a quality layer, in %s.", key, listing(names))
    return names


def stored_numbers_in(scenes: Sequence[Scene], key: str) -> str:
    """The name of a scene that does not hold reflectance, or "". Stops where a scene's units cannot be right."""
    verdicts: dict[bool, str] = {}
    role = next((role for role in ("red", *ROLES) if role in scenes[0].roles), None)
    samples = thread_map(
        lambda scene: None if scene.is_as_delivered else _typical_values(scene, role or scene.reference, key),
        scenes,
        threads_for(file for scene in scenes for file in scene.files),
    )
    for scene, values in zip(scenes, samples, strict=True):
        if values is None:
            verdicts[True] = scene.name
        elif values.size:
            low, typical = np.percentile(values, [25, 50])
            if role and (typical < -0.01 or low < -0.04):
                raise InputError(
                    f"{key}: {role} is mostly negative ({min(low, typical):.3g}) in {scene.name}. "
                    "Its offset was probably applied already: check `offset` and `scale`."
                )
            verdicts[typical <= MOST_REFLECTANCE] = scene.name
        if verdicts.get(False) == scene.name and scene.removes_haze:
            raise InputError(
                f"{key}.dark_object needs reflectance from 0 to 1, unlike {scene.name}. Set `scale`."
            )
    if len(verdicts) > 1:
        raise InputError(
            f"{key}: {verdicts[True]} holds reflectance but {verdicts[False]} holds stored numbers, "
            "so they cannot be joined. Bring them to one scale, or make each a covariate."
        )
    _warn_if_inverted(scenes[0], key)
    return verdicts.get(False, "")


def _warn_if_inverted(scene: Scene, key: str) -> None:
    if not scene.is_as_delivered and {"red", "nir"} <= set(scene.roles):
        red, nir = scene.sample("red"), scene.sample("nir")
        if red.size and nir.size and np.median(nir) < 0.8 * np.median(red):
            logger.warning(
                "%s: nir is mostly below red in %s, unlike any forest. Check `bands`.", key, scene.name
            )


def _typical_values(scene: Scene, role: str, key: str) -> np.ndarray:
    values = scene.sample(role)
    band = scene.band(role)
    if not values.size and band.valid and band.file.dtype.startswith("float"):
        stored = sample(band.grid, replace(band, scale=1, offset=0, valid=(1e-6, 1)).read)
        if stored.size:
            raise InputError(
                f"{key}: {scene.name} holds reflectance already, not stored numbers. "
                "Set `scale: 1` and `offset: 0`."
            )
    return values
