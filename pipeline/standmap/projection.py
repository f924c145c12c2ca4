"""Coordinate systems: comparing them, moving points between them, and judging the move."""

import warnings
from functools import lru_cache
from typing import Any

import numpy as np
from pyproj import CRS, Proj, Transformer
from pyproj.exceptions import CRSError, ProjError

from standmap.errors import ConfigError, InputError

Bounds = tuple[float, float, float, float]
LONGITUDE_LATITUDE = "EPSG:4326"
GEOCENTRIC_RADIUS = 6378137.0
MEAN_RADIUS = 6371008.8


@lru_cache(maxsize=256)
def parse_crs(text: str, key: str = "crs") -> CRS:
    """The horizontal part of a CRS given as an EPSG code, PROJ string or WKT."""
    try:
        return CRS.from_user_input(text).to_2d()
    except CRSError:
        raise ConfigError(f"{key}: {text!r} is not a known CRS. Give a code such as EPSG:32723.") from None


@lru_cache(maxsize=256)
def crs_label(crs: str) -> str:
    """A short name for messages."""
    parsed = parse_crs(crs)
    code = parsed.to_authority(min_confidence=90)
    return ":".join(code) if code else parsed.name


@lru_cache(maxsize=1024)
def same_crs(first: str, second: str) -> bool:
    return first == second or parse_crs(first).equals(parse_crs(second), ignore_axis_order=True)


@lru_cache(maxsize=256)
def transformer(source: str, target: str) -> Transformer:
    try:
        return Transformer.from_crs(parse_crs(source), parse_crs(target), always_xy=True)
    except ProjError:
        raise InputError(
            f"There is no way from {crs_label(source)} to {crs_label(target)}. "
            "Set `crs` to the data's real coordinate system."
        ) from None


def reproject(x: Any, y: Any, source: str, target: str) -> tuple[np.ndarray, np.ndarray]:
    """Points in another CRS, easting or longitude first; NaN where they have no place in it."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    if same_crs(source, target):
        return x, y
    # pyproj takes a one-item array for a scalar, which numpy refuses, so two points are added.
    moved = transformer(source, target).transform(np.append(x, [0, 0]), np.append(y, [0, 0]))
    east, north = (np.where(np.isfinite(part), part, np.nan)[:-2].reshape(x.shape) for part in moved)
    return east, north


def reproject_bounds(bounds: Bounds, source: str, target: str) -> Bounds:
    """The box around a box moved to another CRS, or NaNs if none of it has a place there."""
    if same_crs(source, target):
        return bounds
    west, south, east, north = bounds
    x, y = reproject(*np.meshgrid(np.linspace(west, east, 21), np.linspace(south, north, 21)), source, target)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return float(np.nanmin(x)), float(np.nanmin(y)), float(np.nanmax(x)), float(np.nanmax(y))


def overlap(first: Bounds, second: Bounds) -> Bounds | None:
    west, south = max(first[0], second[0]), max(first[1], second[1])
    east, north = min(first[2], second[2]), min(first[3], second[3])
    known = not np.isnan([*first, *second]).any()
    return (west, south, east, north) if known and west < east and south < north else None


def metres_per_unit(crs: str) -> float:
    """The nominal length of a CRS's unit; for degrees, along a meridian."""
    parsed = parse_crs(crs)
    factor = float(parsed.axis_info[0].unit_conversion_factor)
    return factor * GEOCENTRIC_RADIUS if parsed.is_geographic else factor


def measures_in_metres(crs: str, longitude: float, latitude: float) -> bool:
    """Whether a metre of this CRS is a metre on the ground here, within 2% in every direction."""
    parsed = parse_crs(crs)
    if not parsed.is_projected or metres_per_unit(crs) != 1:
        return False
    factors = Proj(parsed).get_factors(longitude, latitude)
    return bool(factors.tissot_semimajor < 1.02 and factors.tissot_semiminor > 0.98)


def utm_zone(longitude: float, latitude: float) -> str:
    """
    >>> utm_zone(-45.0, -21.2)
    'EPSG:32723'
    """
    return f"EPSG:{(32601 if latitude >= 0 else 32701) + int((longitude + 180) % 360 // 6)}"


def describe_move(x: Any, y: Any, source: str, target: str) -> dict[str, Any]:
    """Which transformation moves this point, its accuracy in metres, and whether it ignores a datum shift."""
    mover = transformer(source, target)
    mover.transform(float(x), float(y))
    try:
        used = mover.get_last_used_operation()
    except ProjError:
        # PROJ keeps no record when it had only one operation to choose from.
        used = mover
    # Datums on a geocentric ellipsoid agree to a metre or two, and MODIS's sphere takes WGS 84 latitudes.
    ellipsoids = [parse_crs(crs).ellipsoid for crs in (source, target)]
    local = any(e and e.semi_major_metre not in (GEOCENTRIC_RADIUS, e.semi_minor_metre) for e in ellipsoids)
    return {
        "from": crs_label(source),
        "to": crs_label(target),
        "operation": used.description,
        "accuracy_m": used.accuracy if used.accuracy >= 0 else None,
        "ballpark": local and "ballpark" in used.description.lower(),
    }


def refuse_ballpark(move: dict[str, Any], *, what: str, setting: str) -> None:
    if move["ballpark"]:
        raise InputError(
            f"{what}: no datum shift from {move['from']} to {move['to']} is known here, so positions could be "
            f"100 m or more off. Give the CRS with its +towgs84 parameters, or accept it with `{setting}: true`."
        )


def ground_points(x: Any, y: Any, crs: str) -> np.ndarray:
    """Earth-centred positions in metres, between which distances are true whatever the CRS."""
    longitude, latitude = np.radians(reproject(x, y, crs, LONGITUDE_LATITUDE))
    across = np.cos(latitude)
    return MEAN_RADIUS * np.stack(
        [across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)], axis=-1
    )
