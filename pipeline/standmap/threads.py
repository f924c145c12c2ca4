"""Sharing the allowed cores between threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None = -1) -> int:
    """Threads for scikit-learn's `n_jobs`: None is one, -1 is every core that the container allows."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    from dask.system import CPU_COUNT

    return max(1, CPU_COUNT + 1 + n_jobs)


def thread_map(function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None) -> list[Result]:
    """Apply a function that releases the GIL to each item, keeping their order."""
    items = list(items)
    threads = min(thread_count(n_jobs), len(items))
    if threads <= 1:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(function, items))
    finally:
        # After an error or Ctrl-C, do not start what is still queued.
        pool.shutdown(cancel_futures=True)
