"""Side-by-side timing, shared by every benchmark."""

import subprocess
import sys
import time
from collections.abc import Callable
from tempfile import NamedTemporaryFile
from typing import Any


def best_seconds(work: Callable[[], Any], *, repeats: int = 3, cpu: bool = True) -> float:
    """The quickest of several runs. CPU time suits one thread on a shared machine; wall time suits the rest."""
    clock = time.process_time if cpu else time.perf_counter
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def report(
    work: str, *, ours: float, peer: str, theirs: float, unit: str, target: float | None = None
) -> None:
    """Print one row of the table in docs/benchmarks.md."""
    goal = "" if target is None else f"{target:g}x" + ("" if theirs / ours >= target else " MISSED")
    print(
        f"| {work} | {ours:.3g} {unit} | {peer} {theirs:.3g} {unit} | {theirs / ours:.1f}x | {goal} |",
        flush=True,
    )


# A child starts with its parent's peak memory, so a small process stands between them.
_WATCHER = (
    "import pathlib, resource, subprocess, sys; subprocess.run(sys.argv[2:], check=True); "
    "pathlib.Path(sys.argv[1]).write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))"
)


def measured(words: list[Any], **options: Any) -> tuple[float, float]:
    """The wall seconds and peak gigabytes of a process."""
    with NamedTemporaryFile() as peak:
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-S", "-c", _WATCHER, peak.name, *map(str, words)], check=True, **options
        )
        return time.perf_counter() - start, int(peak.read()) * 1024 / 1e9


def command(*words: Any, environment: Any = None) -> tuple[float, float]:
    """The same of a standmap command."""
    return measured(
        [sys.executable, "-m", "standmap", "--quiet", *words], stdout=subprocess.DEVNULL, env=environment
    )
