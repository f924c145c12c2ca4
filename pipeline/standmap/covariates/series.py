"""A MODIS variable's files of many dates and tiles, as one layer per span of days."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from standmap.compiled import kernel
from standmap.config.dates import DateWindow
from standmap.covariates.products import YEAR, ModisVariable
from standmap.errors import InputError
from standmap.grid import Grid
from standmap.rasters.bands import Band
from standmap.rasters.mosaic import Mosaic

DAY = datetime.timedelta(1)


@dataclass(frozen=True)
class _Period:
    tiles: Mosaic
    # Its days within the span, and the factor from its value to a daily one.
    days: int
    to_daily: float


class Series:
    """The mean over the days that have data. A total is that daily mean times the span's days, so gaps do not lower it.

    Without a window the span runs from the first file to the last, and a total over several years is per year.
    """

    def __init__(
        self,
        dated: Sequence[tuple[datetime.date, Band]],
        variable: ModisVariable,
        window: DateWindow | None,
        grid: Grid,
        key: str,
    ) -> None:
        spans: dict[tuple[datetime.date, datetime.date], list[Band]] = {}
        for start, band in dated:
            spans.setdefault((start, _last_day(start, variable.days(band))), []).append(band)
        first, last = min(spans)[0], max(end for _, end in spans)
        opens, closes = (window.start, window.end) if window else (first, last)
        self._periods = [
            _Period(Mosaic(bands, grid), days, 1 / ((end - start).days + 1) if variable.is_total else 1)
            for (start, end), bands in sorted(spans.items())
            if (days := (min(end, closes) - max(start, opens)).days + 1) > 0
        ]
        if not self._periods:
            raise InputError(f"{key}: no file is from {window}. They run from {first} to {last}.")
        days = (closes - opens).days + 1
        covered = sum(period.days for period in self._periods)
        if variable.is_total and covered < days / 2:
            raise InputError(
                f"{key}: the files cover {covered} of the {days} days from {opens} to {closes}, too few for a "
                "total. Add the rest, or name the seasons that they cover with `windows`."
            )
        self._factor = (days if days <= YEAR + 1 else YEAR + 0.25) if variable.is_total else 1

    @property
    def mosaics(self) -> list[Mosaic]:
        return [period.tiles for period in self._periods]

    def read(self, window: Grid) -> np.ndarray:
        sums, days = np.zeros((2, window.size))
        for period in self._periods:
            _add(
                np.ravel(period.tiles.read(window)),
                float(period.days * period.to_daily),
                period.days,
                sums,
                days,
            )
        with np.errstate(invalid="ignore"):
            return (sums / days * self._factor).astype(np.float32).reshape(window.shape)


def _last_day(start: datetime.date, days: int) -> datetime.date:
    """Periods start afresh with each year, so its last is short. A yearly product may start on any day."""
    if days == YEAR:
        return start.replace(year=start.year + 1, day=min(start.day, 28)) - DAY
    if days == 31:
        return (start.replace(day=1) + 32 * DAY).replace(day=1) - DAY
    return min(start + (days - 1) * DAY, datetime.date(start.year, 12, 31))


@kernel
def _add(values: np.ndarray, weight: float, length: int, sums: np.ndarray, days: np.ndarray) -> None:
    for pixel in range(len(values)):
        known = values[pixel] == values[pixel]
        sums[pixel] += weight * values[pixel] if known else 0.0
        days[pixel] += length if known else 0.0
