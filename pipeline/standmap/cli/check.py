"""`standmap check`."""

import logging

from typer import echo

from standmap.cli.options import ConfigFile, Date, Memory, Output, Scheduler, Tile, Workers, day


def check(
    config: ConfigFile,
    output: Output = None,
    workers: Workers = None,
    memory: Memory = None,
    tile: Tile = None,
    scheduler: Scheduler = None,
    date: Date = None,
) -> None:
    """List every problem with a config and its inputs; estimate time, memory and disk."""
    from standmap.resources import Resources
    from standmap.workflows import check as workflow

    # The findings say all that the stages would log.
    logging.getLogger("standmap").setLevel(logging.ERROR)
    found = workflow.check(
        config, output=output, date=day(date), resources=Resources.of(workers, memory, tile, scheduler)
    )
    for line in (*found.facts, *(f"Note: {warning}" for warning in found.warnings)):
        echo(line)
    found.faults.settle()
    echo("Nothing stops a run.")
