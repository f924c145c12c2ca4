"""Named spans of days, written as dates or relative to the day of the run."""

import calendar
import datetime
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, model_validator

from standmap.config.base import Name, Section

_SPELLINGS = (
    "Write 2023-06-01, a month 2023-06, a year 2023, a month and day 06-01, today, or -90d, -8w, -6m, -1y."
)
_MONTH_DAY = re.compile(r"(\d\d?)-(\d\d?)")


class DateWindow(Section):
    """`[start, end]` or `{start:, end:}`, both days included. One value is a year, a month, a day or the last `-90d`.

    Month-day ends mean the latest such span that is over. Whatever is written, it is kept as two dates.

    >>> winter = DateWindow.model_validate(["12-01", "02-29"], context={"date": datetime.date(2024, 1, 15)})
    >>> str(winter)
    '2022-12-01 to 2023-02-28'
    """

    start: datetime.date
    """The first day."""
    end: datetime.date
    """The last day."""

    def __contains__(self, day: datetime.date) -> bool:
        return self.start <= day <= self.end

    def __str__(self) -> str:
        return f"{self.start} to {self.end}"

    @model_validator(mode="before")
    @classmethod
    def _resolve(cls, given: Any, info: ValidationInfo) -> Any:
        today = (info.context or {}).get("date") or datetime.date.today()
        if isinstance(given, dict):
            if given.keys() != {"start", "end"}:
                return given
            given = [given["start"], given["end"]]
        elif not isinstance(given, list | tuple):
            given = [given, "today" if str(given).startswith("-") else given]
        if len(given) != 2:
            raise ValueError("give the first and the last day, as in [2023-06-01, 2023-08-31]")
        first, last = (str(end).strip().lower() for end in given)
        if (opens := _MONTH_DAY.fullmatch(first)) and (closes := _MONTH_DAY.fullmatch(last)):
            start, end = _latest_season(_month_day(opens), _month_day(closes), today)
        else:
            start, end = _days(first, today)[0], _days(last, today)[1]
        if start > end:
            raise ValueError(f"it starts on {start}, after its end on {end}")
        return {"start": start, "end": end}


def _day(year: int, month: int, day: int) -> datetime.date:
    """That day, or the month's last if the month is shorter."""
    return datetime.date(year, month, min(day, calendar.monthrange(year, month)[1]))


def _month_day(match: re.Match[str]) -> tuple[int, int]:
    month, day = int(match[1]), int(match[2])
    if not (1 <= month <= 12 and 1 <= day <= calendar.monthrange(2000, month)[1]):
        raise ValueError(f"{match[0]!r} is not a month and a day, in that order")
    return month, day


def _latest_season(
    opens: tuple[int, int], closes: tuple[int, int], today: datetime.date
) -> tuple[datetime.date, datetime.date]:
    year = today.year - (_day(today.year, *closes) >= today)
    return _day(year - (opens > closes), *opens), _day(year, *closes)


def _days(text: str, today: datetime.date) -> tuple[datetime.date, datetime.date]:
    """The first and last day of what a text names."""
    if text == "today":
        return today, today
    try:
        if ago := re.fullmatch(r"-(\d{1,5}) ?([dwmy])", text):
            count, unit = int(ago[1]), ago[2]
            if unit in "dw":
                return (today - datetime.timedelta(count * (7 if unit == "w" else 1)),) * 2
            year, month = divmod(12 * today.year + today.month - 1 - count * (12 if unit == "y" else 1), 12)
            return (_day(year, month + 1, today.day),) * 2
        if whole := re.fullmatch(r"(\d{4})(?:[-/](\d\d?))?", text):
            year = int(whole[1])
            return datetime.date(year, int(whole[2] or 1), 1), _day(year, int(whole[2] or 12), 31)
        if one := re.fullmatch(r"(\d{4})[-/.]?(\d\d?)[-/.]?(\d\d?)([t ].*)?", text):
            return (datetime.date(int(one[1]), int(one[2]), int(one[3])),) * 2
    except (ValueError, OverflowError):
        pass
    if _MONTH_DAY.fullmatch(text):
        raise ValueError(f"{text!r} has no year, so the other end must be a month and day too")
    raise ValueError(f"{text!r} is not a date. {_SPELLINGS}")


def _names_as_text(given: Any) -> Any:
    return {str(name): window for name, window in given.items()} if isinstance(given, dict) else given


def _distinct(windows: dict[str, DateWindow]) -> dict[str, DateWindow]:
    if len({name.casefold() for name in windows}) < len(windows):
        raise ValueError("two windows have names that differ only in letter case")
    return windows


# The type of a `windows` setting. Each name becomes part of its features' names.
DateWindows = Annotated[dict[Name, DateWindow], BeforeValidator(_names_as_text), AfterValidator(_distinct)]
