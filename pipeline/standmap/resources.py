"""How much of the machine a job may use. None of it changes a result."""

import sys
from dataclasses import dataclass
from pathlib import Path

from dask.utils import parse_bytes

from standmap.errors import ConfigError
from standmap.grid import Grid
from standmap.threads import thread_count

DEFAULT_MEMORY = "2GB"
# The interpreter with its libraries, and what each thread holds of pixels and decoded blocks.
BASE_BYTES = 500 * 2**20
THREAD_BYTES = 250 * 2**20
LARGEST_TILE = 4096
# Not tied to the number of workers, as cached tiles serve only runs that cut the same ones.
FEWEST_TILES = 16


@dataclass(frozen=True)
class Resources:
    workers: int
    memory: int
    tile: int | None
    scheduler: str | None

    @classmethod
    def of(
        cls,
        workers: int | None = None,
        memory: str | int | None = None,
        tile: int | None = None,
        scheduler: str | None = None,
    ) -> "Resources":
        if workers is not None and workers < 1:
            raise ConfigError(f"workers must be 1 or more, not {workers}.")
        if tile is not None and not 1 <= tile <= LARGEST_TILE:
            raise ConfigError(f"tile must be from 1 to {LARGEST_TILE} cells, not {tile}.")
        workers = workers or thread_count()
        try:
            limit = (
                parse_bytes(memory)
                if memory
                else max(parse_bytes(DEFAULT_MEMORY), BASE_BYTES + 2 * workers * THREAD_BYTES)
            )
        except ValueError:
            limit = 0
        if limit < 100e6:
            raise ConfigError(f"memory must be a size of at least 100MB, such as 4GB, not {memory!r}.")
        limit = min(limit, _container_memory())
        return cls(max(1, min(workers, (limit - BASE_BYTES) // THREAD_BYTES)), limit, tile, scheduler)

    def tile_side(self, grid: Grid, layers: int) -> int:
        """The largest usual side that fits in memory and gives the workers enough to share."""
        if self.tile:
            return self.tile
        room = (self.memory - BASE_BYTES) / self.workers - THREAD_BYTES
        # A layer is held as computed, as known cells, and as the model's input.
        side = 512
        while side > 64 and (side**2 * layers * 12 > room or grid.size < side**2 * FEWEST_TILES):
            side //= 2
        return side


def _container_memory() -> int:
    """`distributed` knows this too, but takes half a second to import."""
    files = (Path("/sys/fs/cgroup", name) for name in ("memory.max", "memory/memory.limit_in_bytes"))
    limits = (file.read_text().strip() for file in files if file.is_file())
    return min((int(limit) for limit in limits if limit.isdigit()), default=sys.maxsize)
