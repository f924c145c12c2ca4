"""`standmap predict`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from standmap.cli.options import ConfigFile, Date, Memory, Output, Scheduler, Tile, Workers, day
from standmap.cli.terminal import print_summary


def predict(
    config: ConfigFile,
    model: Annotated[Path, Option(metavar="DIR", help="The `model` folder of a run.")],
    output: Output = None,
    workers: Workers = None,
    memory: Memory = None,
    tile: Tile = None,
    scheduler: Scheduler = None,
    date: Date = None,
) -> None:
    """Map new imagery or a new area with a saved model."""
    from standmap.config.load import load_config

    checked = load_config(config, output=output, date=day(date))
    from standmap.workflows import predict as workflow

    print_summary(
        workflow.predict(checked, model=model, workers=workers, memory=memory, tile=tile, scheduler=scheduler)
    )
