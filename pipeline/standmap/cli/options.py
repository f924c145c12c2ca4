"""Arguments and options that several commands share."""

import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ConfigFile = Annotated[Path, Argument(metavar="CONFIG", help="The YAML config file.")]
Output = Annotated[Path | None, Option(metavar="DIR", help="The folder to write, instead of the config's.")]
Workers = Annotated[int | None, Option(metavar="N", help="Threads. Default: every core allowed.")]
Memory = Annotated[str | None, Option(metavar="SIZE", help="Memory to stay within, such as 4GB.")]
Tile = Annotated[
    int | None, Option(metavar="CELLS", help="The side of a tile. Default: what fits in memory.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Compute tiles on this dask cluster.")]
Date = Annotated[
    datetime.datetime | None,
    Option(
        formats=["%Y-%m-%d"],
        metavar="YYYY-MM-DD",
        help="The day that date windows count from. Default: today.",
    ),
]


def day(moment: datetime.datetime | None) -> datetime.date | None:
    return moment.date() if moment else None
