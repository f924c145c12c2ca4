"""How much of the machine a job may use. None of it changes a result."""

from dataclasses import dataclass

from dask.utils import parse_bytes

from standmap.errors import ConfigError
from standmap.grid import Grid
from standmap.threads import thread_count

DEFAULT_MEMORY = "2GB"
# The interpreter with its libraries, and what each thread holds of pixels and decoded blocks.
BASE_BYTES = 500 * 2**20
THREAD_BYTES = 250 * 2**20
LARGEST_TILE = 4096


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
        return cls(max(1, min(workers, (limit - BASE_BYTES) // THREAD_BYTES)), limit, tile, scheduler)

    def tile_side(self, grid: Grid, layers: int) -> int:
        """The largest usual side that fits in memory and leaves no worker idle."""
        if self.tile:
            return self.tile
        room = (self.memory - BASE_BYTES) / self.workers - THREAD_BYTES
        # A layer is held as computed, as known cells, and as the model's input.
        side = 512
        while side > 64 and (side**2 * layers * 12 > room or grid.size < side**2 * self.workers * 2):
            side //= 2
        return side
