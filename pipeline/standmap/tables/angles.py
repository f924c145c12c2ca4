"""Longitudes and latitudes in degrees, minutes and seconds."""

import re

from standmap.tables.numbers import plain

# O is oeste or ouest, and L is leste.
_HEMISPHERES = {"N": "N", "S": "S", "E": "E", "W": "W", "O": "W", "L": "E"}
_HEMISPHERES |= {"北纬": "N", "南纬": "S", "东经": "E", "西经": "W"}
_SIDE = "|".join(_HEMISPHERES)
_PART = r"(\d+(?:[.,]\d+)?)"
_ANGLE = re.compile(
    rf"(?P<before>{_SIDE})? ?(?P<sign>[+-])? ?{_PART}"
    rf"(?:(?: ?[°º˚D度:] ?| ){_PART}(?:(?: ?['′’´`M分:] ?| ){_PART} ?(?:[\"″”秒]|['′’´`]{{2}})?| ?['′’´`M分])?"
    rf"| ?[°º˚度])? ?(?P<after>{_SIDE})?"
)


def parse_angle(text: str) -> tuple[float, str]:
    """Decimal degrees and the hemisphere named, if any. Raises ValueError with the cause.

    >>> parse_angle("47º52'30,0\\" O")
    (-47.875, 'W')
    """
    # In 10d30m15s the last letter is seconds, not south.
    text = re.sub(r"(?<=\d)m ?([\d.,]+)s", r"'\1″", " ".join(plain(text).split()))
    match = _ANGLE.fullmatch(text.upper())
    if not match or (match["before"] and match["after"]):
        raise ValueError("not an angle such as -21.5 or 21°30'00\"S")
    parts = [float(part.replace(",", ".")) for part in match.groups()[2:5] if part]
    if any(part >= 60 for part in parts[1:]):
        raise ValueError("minutes and seconds must be below 60")
    if any(part % 1 for part in parts[:-1]):
        raise ValueError("only the last of degrees, minutes and seconds may have decimals")
    side = _HEMISPHERES.get(match["before"] or match["after"], "")
    if (match["sign"], side) in {("-", "N"), ("-", "E"), ("+", "S"), ("+", "W")}:
        raise ValueError("the sign contradicts the hemisphere")
    size = sum(part / 60**place for place, part in enumerate(parts))
    return (-size if match["sign"] == "-" or side in ("S", "W") else size), side
