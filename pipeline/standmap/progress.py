"""Progress of long steps: bars on a terminal, plain log lines otherwise."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 10
_terminal: "Console | None" = None


def show_bars_on(terminal: "Console | None") -> None:
    global _terminal
    _terminal = terminal


@contextmanager
def progress(step: str, total: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call, from any thread, each time one of `total` parts is done."""
    with (_bar if _terminal else _lines)(step, total) as advance:
        yield advance


@contextmanager
def _bar(step: str, total: int) -> Iterator[Callable[[], None]]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    label = TextColumn("{task.description:<32}", markup=False)
    clock = TimeRemainingColumn(elapsed_when_finished=True)
    with Progress(label, BarColumn(), MofNCompleteColumn(), clock, console=_terminal) as bar:
        task = bar.add_task(step, total=total)
        yield lambda: bar.advance(task)


@contextmanager
def _lines(step: str, total: int) -> Iterator[Callable[[], None]]:
    start = last = time.monotonic()
    done = 0

    def advance() -> None:
        nonlocal done, last
        done += 1
        if time.monotonic() - last > SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            log.info("%s: %d of %d", step, done, total)

    yield advance
    log.info("%s: done in %.1f s", step, time.monotonic() - start)
