"""`standmap stack`."""

from typing import Annotated

from typer import Option, echo

from standmap.cli.options import ConfigFile, Date, Memory, Output, Scheduler, Tile, Workers, day


def stack(
    config: ConfigFile,
    features: Annotated[str, Option(metavar="NAME,NAME", help="Only these features.")] = "",
    zarr: Annotated[bool, Option("--zarr", help="Write one store, stack.zarr, instead of GeoTIFFs.")] = False,
    output: Output = None,
    workers: Workers = None,
    memory: Memory = None,
    tile: Tile = None,
    scheduler: Scheduler = None,
    date: Date = None,
) -> None:
    """Write each covariate as <feature>.tif on the grid."""
    from standmap.config.load import load_config

    checked = load_config(config, output=output, date=day(date))
    from standmap.resources import Resources
    from standmap.workflows.stack import export_stack

    names = features.replace(",", " ").split()
    for path in export_stack(
        checked, features=names, zarr=zarr, resources=Resources.of(workers, memory, tile, scheduler)
    ):
        echo(path)
