"""The command line. A command is a module with a function of its name, which imports what it needs when run."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from standmap import __version__
from standmap.errors import StandmapError

COMMANDS = ("demo", "check", "run", "compare", "stack", "heights", "allometry", "ground")

app = typer.Typer(
    help="Maps of forest carbon, volume and height from field plots and imagery or LiDAR.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Plain help starts much sooner.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name in COMMANDS:
    app.command(_name)(getattr(import_module(f"standmap.cli.{_name}"), _name))


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"standmap {__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Log only warnings.")] = False,
) -> None:
    from standmap.cli.terminal import start_logging

    start_logging(quiet=quiet)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="standmap")
    except StandmapError as error:
        typer.echo("\n".join(f"Error: {line}" for line in str(error).splitlines()), err=True)
        sys.exit(error.exit_code)
