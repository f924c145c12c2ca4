"""The features that the default method adds of its own accord: what lies around each cell.

The near square forgives a plot that is a pixel or two from where its GPS said, and its SD tells rough canopy from
smooth. The far one describes the stand and the slope that a cell sits in.
"""

from standmap.config.covariates.pixels import DefaultNeighbourhood, PixelsSection
from standmap.config.schema import Config
from standmap.covariates.kinds import open_source
from standmap.covariates.source import Source
from standmap.grid import Grid

LEAST_NEAR_METRES, LEAST_FAR_METRES, FAR_CELLS = 30, 240, 4
# Larger cells already average over stands.
LARGEST_CELL_METRES = 250
# With more features than the first only the far mean is added, and with more than the second nothing.
MANY_FEATURES, MOST_FEATURES = 48, 120


def with_default_features(
    config: Config, sources: dict[str, Source], grid: Grid
) -> tuple[Config, dict[str, Source]]:
    """The config and its sources, with neighbourhoods where `selection` and `model` are `auto`.

    A list of `features` and sources that set their own are left alone, and so are coarse ones,
    whose pixels are neighbourhoods already.
    """
    cell = round(grid.cell_metres)
    automatic = (
        config.targets and not config.features and config.selection.method == config.model.method == "auto"
    )
    if not automatic or cell > LARGEST_CELL_METRES:
        return config, sources
    near, far = max(cell, LEAST_NEAR_METRES), max(FAR_CELLS * cell, LEAST_FAR_METRES)
    measured = {
        name: sum(not feature.categorical for feature in source.features)
        for name, source in sources.items()
        if isinstance(settings := config.covariates[name], PixelsSection)
        and settings.neighbourhood is None
        and any(extent.cell_metres <= 1.5 * near for extent in source.extents or ())
    }
    if sum(measured.values()) > MOST_FEATURES:
        return config, sources
    squares = [DefaultNeighbourhood(distances=[far], measures=["mean"])]
    if sum(measured.values()) <= MANY_FEATURES:
        squares.append(DefaultNeighbourhood(distances=[near], measures=["mean", "sd"]))
    changed = {
        name: config.covariates[name].model_copy(update={"neighbourhood": squares})
        for name, count in measured.items()
        if count
    }
    reopened = {name: open_source(settings, sources[name].context) for name, settings in changed.items()}
    return config.model_copy(update={"covariates": config.covariates | changed}), sources | reopened
