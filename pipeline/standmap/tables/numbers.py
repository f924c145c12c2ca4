"""Numbers written with either decimal mark, with or without thousands marks."""

import contextlib
import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from standmap.tables.cells import NO_VALUE


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d+"
    if thousands == ",":
        whole += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # Lakhs and crores.
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_WITH_POINT, _WITH_COMMA = _pattern(".", ","), _pattern(",", ".")
_FROM_POINT, _FROM_COMMA = str.maketrans("", "", ", '’"), str.maketrans(",", ".", ". '’")
_NOT_PLAIN = re.compile(r"[^0-9.eE+-]")

# Values that software writes for "no value".
_FILLS = (-999, -999.9, -9999, -9999.9, -9999.99, -99999, -999999, -32768, -32767, 9999, 99999, 999999)


def plain(text: str) -> str:
    """Text with full-width digits and typographic minus signs made ordinary."""
    if text.isascii():
        return text
    return re.sub("[−–‐](?=[0-9.,])", "-", re.sub("[\uff01-\uff5e\u2009]", _narrow, text))


def _narrow(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match[0])


def readings(text: str) -> tuple[float, float]:
    """The number that a text is if the decimal mark is a point, and if it is a comma. NaN if it is none.

    >>> readings("1.234"), readings("1.234,56")
    ((1.234, 1234.0), (nan, 1234.56))
    """
    text = plain(text)
    return (
        float(text.translate(_FROM_POINT)) if _WITH_POINT.fullmatch(text) else np.nan,
        float(text.translate(_FROM_COMMA)) if _WITH_COMMA.fullmatch(text) else np.nan,
    )


def is_number(text: str) -> bool:
    return not np.isnan(readings(text)).all()


def is_blank(text: str) -> bool:
    return text.casefold() in NO_VALUE


def marks_shown(texts: Sequence[str] | np.ndarray) -> set[str]:
    """The decimal marks that these texts prove to be in use."""
    return _marks(*_both_readings(texts))


def _both_readings(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    return np.array([readings(text) for text in texts], float).reshape(-1, 2).T


def _marks(point: np.ndarray, comma: np.ndarray) -> set[str]:
    no_point, no_comma = np.isnan(point), np.isnan(comma)
    return {mark for mark, proof in ((".", no_comma & ~no_point), (",", no_point & ~no_comma)) if proof.any()}


def parse_numbers(
    texts: np.ndarray, *, decimal: str | None, marks_elsewhere: Callable[[], set[str]], point_is_usual: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The values of a column's distinct texts, NaN for what is no number, and which are ambiguous.

    Only texts like 1.234 and 1,234 can be ambiguous. The rest of the column settles them, else the rest
    of the file, else the kind of file.
    """
    settled = np.zeros(len(texts), bool)
    if decimal != "," and not _NOT_PLAIN.search("".join(texts)):
        with contextlib.suppress(ValueError):
            if decimal or "." in marks_shown(texts[:50]):
                return texts.astype(float), settled

    both = _both_readings(texts)
    point: np.ndarray = both[0]
    comma: np.ndarray = both[1]
    if decimal:
        return point if decimal == "." else comma, settled
    values: np.ndarray = np.where(np.isnan(point), comma, point)
    unsure = ~np.isnan(point) & ~np.isnan(comma) & (point != comma)
    if not unsure.any():
        return values, settled

    in_column = _marks(point, comma)
    marks = in_column or marks_elsewhere() or ({"."} if point_is_usual else set())
    if len(marks) != 1:
        return values, unsure
    chosen, other = (point, comma) if marks == {"."} else (comma, point)
    as_thousands = unsure & (np.abs(chosen) > np.abs(other))
    if in_column:
        # Among 0,987 and 1,5 a 1.234 is more likely a slip of the finger than a thousand.
        doubtful = np.abs(chosen) > 100 * np.nanmax(np.abs(values[~unsure]))
    else:
        # A column pasted from elsewhere keeps its own mark, so other columns are weak proof of thousands.
        doubtful = np.full(len(texts), not (point_is_usual and marks == {"."} and marks_elsewhere()))
    return np.where(unsure, chosen, values), as_thousands & doubtful


def fill_values(values: np.ndarray) -> np.ndarray:
    """Which values are codes such as -9999, far from all the real ones."""
    huge = np.abs(values) > 1e30
    coded = np.isin(values, _FILLS)
    if not coded.any():
        return huge
    real = values[~coded & ~huge & ~np.isnan(values)]
    too_high = values > 3 * np.abs(real).max() if real.size else False
    return huge | (coded & ((values < 3 * real.min(initial=0)) | too_high))
