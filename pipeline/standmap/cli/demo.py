"""`standmap demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from standmap.cli.options import Workers
from standmap.cli.run import run


def demo(
    folder: Annotated[Path, Argument(metavar="DIR", help="Gets the sample, and its maps in DIR/out.")],
    workers: Workers = None,
) -> None:
    """Write a simulated landscape and map it."""
    from standmap.simulation import write_sample

    run(write_sample(folder), workers=workers)
