"""`standmap run`."""

from standmap.cli.options import ConfigFile, Date, Memory, Output, Scheduler, Tile, Workers, day
from standmap.cli.terminal import print_summary


def run(
    config: ConfigFile,
    output: Output = None,
    workers: Workers = None,
    memory: Memory = None,
    tile: Tile = None,
    scheduler: Scheduler = None,
    date: Date = None,
) -> None:
    """Fit, validate and map every target of a config."""
    from standmap.config.load import load_config

    # A mistake in the config is reported before the slow imports.
    checked = load_config(config, output=output, date=day(date))
    from standmap.workflows import run as workflow

    print_summary(workflow.run(checked, workers=workers, memory=memory, tile=tile, scheduler=scheduler))
