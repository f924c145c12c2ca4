"""Landsat 4 to 9 as the USGS names it: Collection 2 Level-2, and Level-1 of any collection."""

import datetime
import re
from collections.abc import Sequence
from math import cos, pi, radians, sin

from standmap.covariates.imagery.deliveries import ROLES, BandFile, Delivery, QualityFile
from standmap.errors import InputError
from standmap.rasters.archives import plain_path, read_text
from standmap.rasters.names import date_in

_NAME = re.compile(
    r"(?i)(?P<scene>L[COTE]0?(?P<satellite>[45789])"
    r"(?:_(?P<level>L[12])[A-Z]{2}_(?P<place>\d{6})_(?P<date>\d{8})(?:_(?P<made>\d{8}))?_0(?P<collection>\d)_\w\w"
    r"|(?P<old_place>\d{6})(?P<old_date>\d{7})[A-Z]{3}\d\d))"
    r"_(?P<part>(?:S[RT]_)?B\d+(?:_VCID_1)?|BQA|QA_PIXEL|QA_RADSAT|MTL)(?:[_-][a-z]{3,}\w*)?\.(?:tiff?|txt|xml|json)"
)
# One pattern for the MTL's three spellings: text, XML and JSON.
_FIELD = re.compile(r'([A-Z][A-Z0-9_]+)"?\s*[=:>]\s*"?([^"<\s,]+)')

_TM = dict(zip(("1", "2", "3", "4", "5", "7", "6", "8"), (*ROLES, "thermal", "pan"), strict=True))
_OLI = dict(
    zip(("2", "3", "4", "5", "6", "7", "10", "8", "1"), (*ROLES, "thermal", "pan", "coastal"), strict=True)
)
# For old MTL files, which give radiance only (Chander, Markham and Helder 2009): sunlight in W/m2/um by role,
# and the thermal band's constants.
_SUNLIGHT = {
    "4": (1983, 1795, 1539, 1028, 219.8, 83.49),
    "5": (1983, 1796, 1536, 1031, 220.0, 83.44),
    "7": (1997, 1812, 1533, 1039, 230.8, 84.90),
}
_PLANCK = {"4": (671.62, 1284.30), "5": (607.76, 1260.56), "7": (666.09, 1282.71)}


def is_companion(name: str) -> bool:
    """Whether a file is a scene's metadata or quality layer."""
    match = _NAME.fullmatch(name)
    return bool(match and not re.search(r"\d", match["part"]))


def deliveries(addresses: Sequence[str]) -> list[Delivery]:
    """The scenes among some files, told by their names."""
    scenes: dict[str, list[tuple[re.Match[str], str]]] = {}
    for address in sorted(addresses):
        if match := _NAME.fullmatch(plain_path(address).name):
            scenes.setdefault(match["scene"].upper(), []).append((match, address))
    found = []
    for files in scenes.values():
        # A scene's bands may lie in several folders, but so may several copies or clips of it.
        copied = len({match[0] for match, _ in files}) < len(files)
        copies: dict[object, dict[str, str]] = {}
        for match, address in files:
            parts, part = copies.setdefault(copied and plain_path(address).parent, {}), match["part"].upper()
            if parts.setdefault(part, address) != address and part != "MTL":
                raise InputError(
                    f"{parts[part]} and {address} are the same band. Narrow `path` to one of them."
                )
        found += [_delivery(files[0][0], parts) for parts in copies.values()]
    return [delivery for delivery in found if delivery.bands]


def _delivery(name: re.Match[str], parts: dict[str, str]) -> Delivery:
    satellite, surface = name["satellite"], (name["level"] or "").upper() == "L2"
    modern = satellite in "89"
    date = date_in(name["date"] or name["old_date"])
    fields = dict(_FIELD.findall(read_text(parts["MTL"]))) if "MTL" in parts else {}
    bands, codes = {}, {}
    try:
        sun = (
            (float(fields["SUN_ELEVATION"]), float(fields["SUN_AZIMUTH"]))
            if "SUN_AZIMUTH" in fields
            else None
        )
        for number, role in (_OLI if modern else _TM).items():
            band = "6_VCID_1" if (satellite, role, surface) == ("7", "thermal", False) else number
            prefix = ("ST_" if role == "thermal" else "SR_") if surface else ""
            if address := parts.get(f"{prefix}B{band}"):
                codes[f"b{number}"] = role
                if surface:
                    bands[role] = level_2(address, role)
                elif not (sun and date):
                    bands[role] = BandFile(address)
                elif role != "pan" or f"REFLECTANCE_MULT_BAND_{band}" in fields:
                    bands[role] = _level_1(address, role, band, satellite, fields, sun[0], date)
    except (KeyError, ValueError) as error:
        raise InputError(f"{parts['MTL']} lacks or garbles {error}. Download the scene again.") from None
    schemes = {
        "QA_PIXEL": "qa_pixel",
        "QA_RADSAT": "oli_saturation" if modern else "tm_saturation",
        "BQA": "bqa" if name["collection"] else "early_bqa",
    }
    return Delivery(
        name["scene"],
        "landsat-c2-l2" if surface else "landsat-l1",
        bands,
        tuple(QualityFile(parts[part], scheme) for part, scheme in schemes.items() if part in parts),
        date,
        sun,
        metadata=(parts["MTL"],) if "MTL" in parts else (),
        codes=codes,
        overpass=f"Landsat {satellite} {date}",
        place=name["place"] or name["old_place"],
        rank=(str(int(surface)), name["collection"] or "0", name["made"] or ""),
        uncalibrated=""
        if surface or sun
        else "has no _MTL file with its calibration. Put that beside the bands",
    )


def level_2(address: str, role: str) -> BandFile:
    if role == "thermal":
        return BandFile(address, scale=0.00341802, offset=149.0, valid=(1, 65535))
    return BandFile(address, scale=0.0000275, offset=-0.2, valid=(1, 65455))


def _level_1(
    address: str,
    role: str,
    band: str,
    satellite: str,
    fields: dict[str, str],
    elevation: float,
    date: datetime.date,
) -> BandFile:
    """Reflectance at the top of the atmosphere, or brightness temperature."""
    if elevation <= 0:
        raise InputError(f"{address} was taken at night. Leave the scene out.")
    # The highest number means saturated.
    valid = (1, 65534 if satellite in "89" else 254)
    kind, factor, kelvin = "RADIANCE", 1.0, None
    if role == "thermal":
        first, second = (f"K{number}_CONSTANT_BAND_{band}" for number in (1, 2))
        kelvin = (float(fields[first]), float(fields[second])) if first in fields else _PLANCK.get(satellite)
    elif f"REFLECTANCE_MULT_BAND_{band}" in fields or satellite not in _SUNLIGHT:
        kind, factor = "REFLECTANCE", 1 / sin(radians(elevation))
    else:
        distance = 1 - 0.01672 * cos(radians(0.9856 * (date.timetuple().tm_yday - 4)))
        factor = pi * distance**2 / _SUNLIGHT[satellite][ROLES.index(role)] / sin(radians(elevation))
    gain, bias = float(fields[f"{kind}_MULT_BAND_{band}"]), float(fields[f"{kind}_ADD_BAND_{band}"])
    return BandFile(address, scale=gain * factor, offset=bias * factor, valid=valid, kelvin=kelvin)
