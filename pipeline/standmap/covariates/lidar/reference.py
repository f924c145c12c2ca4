"""The coordinate system and units of a point cloud, from its WKT or its GeoTIFF keys."""

import struct
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from pyproj import CRS
from pyproj.exceptions import CRSError

from standmap.projection import metres_per_unit, parse_crs

UNITS = {"m": 1.0, "ft": 0.3048, "us-ft": 1200 / 3937}
UNIT_CODES = {9001: UNITS["m"], 9002: UNITS["ft"], 9003: UNITS["us-ft"]}
WKT_RECORD, KEYS_RECORD, NUMBERS_RECORD, TEXT_RECORD = 2112, 34735, 34736, 34737
MODEL_KEY, GEOGRAPHIC_KEY, PROJECTED_KEY = 1024, 2048, 3072
XY_UNIT_KEY, VERTICAL_KEY, Z_UNIT_KEY = 3076, 4096, 4099


class Reference(NamedTuple):
    crs: str | None
    xy_metres: float
    z_metres: float
    z_unit_stated: bool


def read_reference(header: Any, *, crs: str | None, z_unit: str | None) -> Reference:
    records = {
        record.record_id: bytes(record.record_data_bytes())
        for record in (*header.vlrs, *(header.evlrs or ()))
        if record.user_id == "LASF_Projection"
    }
    stored = (records.get(number, b"") for number in (WKT_RECORD, KEYS_RECORD, NUMBERS_RECORD, TEXT_RECORD))
    return _reference(crs, z_unit, *stored)


def unit_name(metres: float) -> str:
    """
    >>> unit_name(0.3048006096), unit_name(0.01)
    ('us-ft', '0.01 m')
    """
    return next((name for name, size in UNITS.items() if abs(size - metres) < 1e-8), f"{metres:g} m")


# The thousands of tiles of one delivery all say the same.
@lru_cache(maxsize=64)
def _reference(
    crs: str | None, z_unit: str | None, wkt: bytes, directory: bytes, numbers: bytes, text: bytes
) -> Reference:
    entries = [
        entry for entry in struct.iter_unpack("<4H", directory[8 : len(directory) // 8 * 8]) if entry[0]
    ]
    keys = {key: value for key, record, _, value in entries if record == 0}
    written = _known(wkt.decode(errors="replace").strip("\0"))
    own = written or _from_keys(keys, entries, numbers, text)
    horizontal = parse_crs(crs) if crs else own.to_2d() if own else None
    if horizontal is not None and not (horizontal.is_projected or horizontal.is_geographic):
        horizontal = None
    xy_metres = (
        metres_per_unit(horizontal.to_wkt()) if horizontal else UNIT_CODES.get(keys.get(XY_UNIT_KEY, 0), 1)
    )
    stated = (
        UNITS.get(z_unit or "")
        or _vertical_unit(_known(crs))
        or _vertical_unit(written)
        or UNIT_CODES.get(keys.get(Z_UNIT_KEY, 0))
        or _vertical_unit(_known(keys.get(VERTICAL_KEY)))
    )
    assumed = 1.0 if horizontal and horizontal.is_geographic else xy_metres
    return Reference(horizontal.to_wkt() if horizontal else None, xy_metres, stated or assumed, bool(stated))


def _known(description: str | int | None) -> CRS | None:
    with suppress(CRSError):
        return CRS.from_user_input(description) if description else None
    return None


def _vertical_unit(crs: CRS | None) -> float | None:
    axes = crs.axis_info if crs else []
    return next((axis.unit_conversion_factor for axis in axes if axis.direction == "up"), None)


def _from_keys(keys: dict[int, int], entries: list[Any], numbers: bytes, text: bytes) -> CRS | None:
    coded = _known(keys.get(PROJECTED_KEY))
    unit = UNIT_CODES.get(keys.get(XY_UNIT_KEY, 0))
    if coded and (unit is None or abs(coded.axis_info[0].unit_conversion_factor - unit) < 1e-6):
        return coded
    if not keys.keys() & {GEOGRAPHIC_KEY, PROJECTED_KEY}:
        return None
    if MODEL_KEY not in keys:
        entries = [(MODEL_KEY, 0, 1, 1 if PROJECTED_KEY in keys else 2), *entries]
    return _read_by_gdal(sorted(entries), numbers, text)


def _read_by_gdal(entries: list[Any], numbers: bytes, text: bytes) -> CRS | None:
    """Keys can spell out a projection or change its unit, which GDAL understands inside a one-pixel TIFF."""
    from rasterio.io import MemoryFile

    directory = b"".join(struct.pack("<4H", *entry) for entry in [(1, 1, 0, len(entries)), *entries])
    # Width, height, bits, photometry, and the place and length of the pixel.
    plain = ((256, 1), (257, 1), (258, 8), (262, 1), (273, 8), (279, 1))
    tags, body = [(tag, 3, 1, value) for tag, value in plain], b"\0\0"
    for tag, kind, size, data in (
        (KEYS_RECORD, 3, 2, directory),
        (NUMBERS_RECORD, 12, 8, numbers.ljust(8, b"\0")),
        (TEXT_RECORD, 2, 1, text + bytes(8 - len(text) % 2)),
    ):
        tags.append((tag, kind, len(data) // size, 8 + len(body)))
        body += data
    table = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags) + bytes(4)
    with (
        warnings.catch_warnings(),
        MemoryFile(b"II*\0" + struct.pack("<I", 8 + len(body)) + body + table) as file,
    ):
        warnings.simplefilter("ignore")
        with file.open() as dataset:
            return _known(dataset.crs.to_wkt()) if dataset.crs else None
