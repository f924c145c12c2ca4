"""Side-by-side timing, shared by every benchmark."""

import time
from collections.abc import Callable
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
