"""Dates in the spellings of field sheets."""

import datetime
import re

from standmap.tables.numbers import plain

# English, Portuguese, Spanish, French and German, by how the names start.
_MONTHS = (
    "jan|ene", "f[eé][bv]", "m[aä]r", "a[pbv]r", "ma[yi]", "jun|juin",
    "jul|juil", "aug|ago|ao[uû]", "se[pt]", "o[cuk]t", "nov", "d[eé][cz]|dic",
)  # fmt: skip
_TIME = re.compile(r"[t ]\d\d?:\d\d.*$")
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)


def date_readings(text: str) -> tuple[datetime.date | None, datetime.date | None]:
    """The date that a text is if days come first, and if months do. None if it is none.

    >>> [str(date) for date in date_readings("01/02/2024")]
    ['2024-02-01', '2024-01-02']
    """
    text = _TIME.sub("", plain(text).casefold())
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text):
        serial = _SPREADSHEET_EPOCH + datetime.timedelta(int(text[:5]))
        return serial, serial
    parts = re.findall(r"\d+", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text))
    named = [
        str(number) for number, start in enumerate(_MONTHS, 1) if re.search(rf"(?<![a-z])({start})", text)
    ]
    if len(parts) == 2 and len(named) == 1:
        day, year = parts[::-1] if len(parts[0]) == 4 else parts
        return (_date(year, named[0], day),) * 2
    if len(parts) != 3 or re.search("[a-z]", text):
        return None, None
    if len(parts[0]) == 4:
        return (_date(*parts),) * 2
    first, second, year = parts
    return _date(year, second, first), _date(year, first, second)


def _date(year: str, month: str, day: str) -> datetime.date | None:
    try:
        return datetime.datetime.strptime(
            f"{year} {month} {day}", "%y %m %d" if len(year) == 2 else "%Y %m %d"
        ).date()
    except ValueError:
        return None
