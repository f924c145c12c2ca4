"""`standmap init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, echo


def init(folder: Annotated[Path, Argument(metavar="DIR", help="The folder of your files.")] = Path()) -> None:
    """Write a commented starter config from the files in a folder."""
    from standmap.workflows import init as workflow

    path, questions = workflow.init(folder)
    for question in questions:
        echo(f"To do: {question}")
    echo(f"Wrote {path}. Read its guesses, then run `standmap check` on it.")
