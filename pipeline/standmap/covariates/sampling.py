"""Features at the plots, reading only the blocks near them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import shapely

from standmap.cache import Cache
from standmap.covariates.source import Source
from standmap.covariates.stack import Stack
from standmap.grid import Footprints, Grid
from standmap.progress import progress
from standmap.rasters.files import reading
from standmap.retry import patiently
from standmap.threads import thread_map

MOST_BLOCK_CELLS = 32
# Neighbouring blocks go to one thread, which then opens each file once for all of them.
BLOCKS_PER_TASK = 32


def sample_stack(
    stack: Stack,
    rows: np.ndarray,
    columns: np.ndarray,
    polygons: np.ndarray | None,
    *,
    workers: int,
    radius: float | None = None,
    cache: Cache | None = None,
) -> pd.DataFrame:
    """Every feature at these cells of the grid's lattice or, if given, over the polygons centred in them."""
    values = {name: np.full(len(rows), np.nan, np.float32) for name in stack.features}
    where = [stack.grid.crs, stack.grid.lattice[:6], rows, columns, radius, shapely.to_wkb(polygons)]
    tasks, unsaved = [], {}
    for key, source in stack.sources.items():
        if cache:
            file = cache.file("plots", [where, stack.made_from(key, source.files)])
            kept, names = file.load() or {}, [feature.name for feature in source.features]
            if kept.keys() >= set(names):
                values |= {name: kept[name] for name in names}
                continue
            unsaved[file] = kept | {name: values[name] for name in names}
        side = int(np.clip(source.block_metres / stack.grid.cell_metres, 1, MOST_BLOCK_CELLS))
        places = pd.DataFrame({"row": rows // side, "column": columns // side})
        blocks = [members for _, members in sorted(places.groupby(["row", "column"]).indices.items())]
        tasks += [
            (source, blocks[at : at + BLOCKS_PER_TASK]) for at in range(0, len(blocks), BLOCKS_PER_TASK)
        ]

    def fill(task: tuple[Source, Sequence[np.ndarray]]) -> None:
        source, blocks = task
        names = [feature.name for feature in source.features]
        with reading():
            for members in blocks:
                if polygons is None:
                    found = _at_cells(source, names, stack.grid, rows[members], columns[members])
                else:
                    found = source.compute(Footprints(polygons[members], stack.grid, radius), names)
                for name in names:
                    values[name][members] = found[name]
        advance()

    with progress("Reading covariates at the plots", len(tasks)) as advance:
        thread_map(lambda task: patiently(lambda: fill(task)), tasks, workers)
    for file, arrays in unsaved.items():
        file.save(arrays)
    return pd.DataFrame(values)


def _at_cells(
    source: Source, names: list[str], grid: Grid, rows: np.ndarray, columns: np.ndarray
) -> dict[str, np.ndarray]:
    window = grid.spanning(rows + 0.5, columns + 0.5)
    found = source.compute(window, names)
    return {name: found[name][rows - window.row, columns - window.column] for name in names}
