"""Computing tiles on dask, here or on a cluster, and keeping the results on disk."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import dask
import numpy as np
from threadpoolctl import threadpool_limits

from standmap.errors import StandmapError
from standmap.grid import Grid
from standmap.progress import progress
from standmap.resources import Resources

Layers = dict[str, np.ndarray]
TileJob = Callable[[Grid], Layers]

# A graph of every tile at once would grow with the area.
TILES_PER_GRAPH = 1024
TILES_IN_FLIGHT_PER_THREAD = 2


@dataclass(frozen=True)
class TileStore:
    """One file per tile, so that no two threads ever write one raster."""

    folder: Path

    def path(self, tile: Grid) -> Path:
        return self.folder / f"{tile.row}_{tile.column}.npz"

    def save(self, tile: Grid, layers: Layers) -> None:
        if layers:
            self.folder.mkdir(parents=True, exist_ok=True)
            arrays: dict[str, Any] = {f"layer_{name}": array for name, array in layers.items()}
            np.savez(self.path(tile), **arrays)

    def load(self, tile: Grid, name: str) -> np.ndarray | None:
        """None where the tile has nothing of this layer."""
        if not self.path(tile).exists():
            return None
        with np.load(self.path(tile)) as layers:
            array: np.ndarray | None = layers.get(f"layer_{name}")
            return array


def compute_tiles(
    job: TileJob, tiles: Sequence[Grid], store: TileStore, resources: Resources, *, step: str
) -> None:
    def keep(tile: Grid, layers: Layers) -> None:
        store.save(tile, layers)
        advance()

    with progress(step, len(tiles)) as advance:
        if resources.scheduler:
            for tile, layers in _on_cluster(job, tiles, resources.scheduler):
                keep(tile, layers)
            return
        task = dask.delayed(lambda number: keep(tiles[number], job(tiles[number])), name="tile", pure=False)
        with threadpool_limits(1):
            for first in range(0, len(tiles), TILES_PER_GRAPH):
                batch = [task(number) for number in range(len(tiles))[first : first + TILES_PER_GRAPH]]
                dask.compute(*batch, scheduler="threads", num_workers=resources.workers)


def _call(job: TileJob, tile: Grid) -> tuple[Grid, Layers]:
    return tile, job(tile)


def _on_cluster(job: TileJob, tiles: Sequence[Grid], address: str) -> Iterator[tuple[Grid, Layers]]:
    from distributed import Client, as_completed

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StandmapError(f"No dask scheduler answers at {address}: {error}") from error
    with client:
        # A task, unlike scattered data, comes back if the worker that held it is lost.
        shared = client.submit(lambda: job, pure=False)
        waiting = (client.submit(_call, shared, tile, pure=False) for tile in tiles)
        threads = max(1, sum(client.nthreads().values()))
        running = as_completed(list(islice(waiting, threads * TILES_IN_FLIGHT_PER_THREAD)), loop=client.loop)
        for future in running:
            running.update(list(islice(waiting, 1)))
            yield future.result()
