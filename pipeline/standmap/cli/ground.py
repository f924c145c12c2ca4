"""`standmap ground`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, echo

from standmap.cli.options import Workers


def ground(
    source: Annotated[Path, Argument(metavar="IN", help="A LAS, LAZ or COPC file.")],
    output: Annotated[Path, Argument(metavar="OUT", help="The .las or .laz file to write.")],
    method: Annotated[
        Literal["auto", "csf"],
        Option(case_sensitive=False, help="auto needs no tuning. csf is the cloth simulation filter."),
    ] = "auto",
    largest_object: Annotated[
        float | None, Option(metavar="M", help="auto: the width of the widest roof. Default: 50.")
    ] = None,
    resolution: Annotated[
        float | None, Option(metavar="M", help="csf: the spacing of the cloth. Default: 0.5.")
    ] = None,
    rigidness: Annotated[
        int | None, Option(metavar="N", help="csf: 1 for steep terrain to 3 for flat. Default: 1.")
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="M", help="csf: how near the cloth ground lies. Default: 0.5.")
    ] = None,
    slope_smoothing: Annotated[
        bool, Option("--slope-smoothing", help="csf: lay the cloth onto slopes afterwards.")
    ] = False,
    time_step: Annotated[float | None, Option(metavar="N", help="csf: the step. Default: 0.65.")] = None,
    iterations: Annotated[int | None, Option(metavar="N", help="csf: the most steps. Default: 500.")] = None,
    crs: Annotated[
        str | None, Option(metavar="CODE", help="Read IN as this CRS, for its units. Default: its header's.")
    ] = None,
    z_unit: Annotated[
        Literal["m", "ft", "us-ft"] | None, Option(help="Default: the header's, else the unit of X and Y.")
    ] = None,
    workers: Workers = None,
) -> None:
    """Classify the ground in a point cloud afresh, as class 2."""
    from standmap.config.ground import GroundSection
    from standmap.config.options import from_options
    from standmap.workflows.ground import classify_file

    settings = from_options(
        GroundSection,
        method=method,
        largest_object=largest_object,
        resolution=resolution,
        rigidness=rigidness,
        threshold=threshold,
        slope_smoothing=slope_smoothing,
        time_step=time_step,
        iterations=iterations,
    )
    counts = classify_file(source, output, settings=settings, crs=crs, z_unit=z_unit, workers=workers)
    echo(f"Ground: {counts.ground:,} of {counts.points:,} points ({counts.ground / counts.points:.1%})")
    if counts.skipped:
        echo(f"Left as they were: {counts.skipped:,} noise and withheld points")
    echo(f"Output: {output}")
