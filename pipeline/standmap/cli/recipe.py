"""`standmap recipe`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from standmap.cli.compare import print_comparison
from standmap.cli.options import Workers
from standmap.recipes import RECIPES


def recipe(
    name: Annotated[str, Argument(metavar="NAME", help=f"One of {', '.join(RECIPES)}.")],
    folder: Annotated[
        Path, Argument(metavar="DIR", help="Gets the data and config, and results in DIR/out.")
    ],
    seed: Annotated[
        int, Option(metavar="N", min=0, max=2**31 - 1, help="Another seed gives other data.")
    ] = 0,
    workers: Workers = None,
) -> None:
    """Run a paper's experiment on simulated data of its shape."""
    from standmap.recipes.follow import RESULTS, follow

    table = follow(name.lower(), folder, seed=seed, workers=workers)
    if "selector" in table:
        print_comparison(table)
    else:
        echo(f"{table['note'].iloc[0]}\n")
        echo(table.drop(columns="note").to_string(index=False, na_rep="", float_format="{:z.3f}".format))
    echo(f"Output: {folder / 'out' / RESULTS}")
