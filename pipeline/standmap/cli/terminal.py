"""What the commands show: logs and progress on stderr, results on stdout."""

import logging
import sys
from collections.abc import Sequence
from typing import Any

import typer

from standmap.progress import show_bars_on


class _Lines(logging.Handler):
    """Looks up stderr for each line, as a progress bar stands in for it while shown."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + self.format(record), file=sys.stderr, flush=True)


def start_logging(*, quiet: bool) -> None:
    logger = logging.getLogger("standmap")
    logger.handlers = [_Lines()]
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    if sys.stderr.isatty() and not quiet:
        from rich.console import Console

        show_bars_on(Console(stderr=True))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_summary(summary: dict[str, Any]) -> None:
    rows = [["Target", "Rows", "Features", "RMSE", "R2", "Skill", "Validation"]]
    for name, target in summary["targets"].items():
        scores = target["validation"]
        share = "" if scores["rrmse"] is None else f" ({scores['rrmse']:.0f}%)"
        rmse = f"{scores['rmse']:.4g} {target['unit']}".strip() + share
        counts = [str(target["n"]), str(len(target["features"]))]
        rows.append([name, *counts, rmse, f"{scores['r2']:.2f}", scores["skill"], scores["scheme"]])
    print_table(rows)
    for name, target in summary["targets"].items():
        if target["validation"]["skill"] in ("none", "weak"):
            verdict = "no" if target["validation"]["skill"] == "none" else "little"
            typer.echo(
                f"The model of {name} is {verdict} better than the plots' mean: do not rely on single cells."
            )
    typer.echo(f"Output: {summary['config']['output']}")
