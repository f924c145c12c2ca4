"""What a file's name says about it."""

import datetime
import re

from standmap.rasters.archives import plain_path

_CALENDAR = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?:\d{6})?(?!\d)")
_ORDINAL = re.compile(r"(?i)(?<![a-z\d])(?:a|doy)?((?:19|20)\d\d)(?:_?(\d{3}))(?!\d)")


def date_in(text: str) -> datetime.date | None:
    """The first date in a name, as year, month and day or as year and day of the year.

    >>> [str(date_in(name)) for name in ("l8_2020-06-05", "MOD15A2H.A2015009.h13v11", "tile_12345678")]
    ['2020-06-05', '2015-01-09', 'None']
    """
    spelled = [(found.start(), "".join(found.group(1, 3, 4)), "%Y%m%d") for found in _CALENDAR.finditer(text)]
    spelled += [(found.start(), "".join(found.groups()), "%Y%j") for found in _ORDINAL.finditer(text)]
    for _, digits, layout in sorted(spelled):
        try:
            return datetime.datetime.strptime(digits, layout).date()
        except ValueError:
            continue
    return None


def date_of_file(address: str) -> datetime.date | None:
    """The date in a file's name or else in its folder's."""
    path = plain_path(address)
    return date_in(path.name) or date_in(path.parent.name)
