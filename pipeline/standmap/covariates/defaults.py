"""The features that the default method adds of its own accord: what lies around each cell.

The near square forgives a plot that is a pixel or two from where its GPS said, and its SD tells rough canopy from
smooth. The far one describes the stand and the slope that a cell sits in.
"""

from typing import Any

from standmap.config.covariates.pixels import NeighbourhoodSection, PixelsSection
from standmap.config.schema import Config
from standmap.covariates.kinds import open_source
from standmap.covariates.pixels import PixelSource
from standmap.covariates.source import Source
from standmap.grid import Grid

LEAST_NEAR_METRES, LEAST_FAR_METRES, FAR_CELLS = 30, 240, 4
# Larger cells already average over stands.
LARGEST_CELL_METRES = 250
# Tiles and plots are read with a margin of at most this many pixels.
MOST_REACH = 128
# With more layers than the first only the far mean is added, and with more than the second nothing.
MANY_LAYERS, MOST_LAYERS = 30, 120
LEARNED = "default neighbourhood"


def with_default_features(config: Config, sources: dict[str, Source], grid: Grid) -> dict[str, Source]:
    """The sources, with neighbourhoods where `selection` and `model` are `auto` and a source sets none.

    The choice is kept with what each source has learned, so a saved model finds its features under any config.
    """
    open_to_it = {
        name: (settings, source)
        for name, source in sources.items()
        if isinstance(settings := config.covariates[name], PixelsSection)
        and isinstance(source, PixelSource)
        and settings.neighbourhood is None
        and _measured(source)
    }
    automatic = bool(config.targets) and config.selection.method == config.model.method == "auto"
    cell = grid.cell_metres
    layers = sum(_measured(source) for _, source in open_to_it.values() if _plan(source, cell, layers=1))
    sources = dict(sources)
    for name, (settings, source) in open_to_it.items():
        learned = source.context.learned
        if automatic and LEARNED not in learned and (plan := _plan(source, cell, layers=layers)):
            learned[LEARNED] = plan
        if LEARNED in learned:
            sections = [NeighbourhoodSection.model_validate(each) for each in learned[LEARNED]]
            sources[name] = open_source(
                settings.model_copy(update={"neighbourhood": sections}), source.context
            )
    return sources


def _measured(source: PixelSource) -> int:
    return sum(not layer.categorical for layer in source.layers.values())


def _plan(source: PixelSource, cell: float, *, layers: int) -> list[dict[str, Any]]:
    pixel = source.lattice.cell_metres
    near, far = max(round(cell), LEAST_NEAR_METRES), max(FAR_CELLS * round(cell), LEAST_FAR_METRES)
    # A coarse layer is its own neighbourhood.
    if cell > LARGEST_CELL_METRES or pixel > 1.5 * near or layers > MOST_LAYERS:
        return []
    squares = {far: ["mean"]} if layers > MANY_LAYERS else {near: ["mean", "sd"], far: ["mean"]}
    return [
        {"distances": [metres], "measures": measures}
        for metres, measures in squares.items()
        if metres <= MOST_REACH * pixel
    ]
