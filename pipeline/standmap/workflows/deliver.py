"""From fitted models to maps, totals and the files that go with them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from standmap.cache import Cache
from standmap.config.schema import Config
from standmap.covariates.stack import Stack
from standmap.mapping.job import Mapped, rasters_of
from standmap.mapping.maps import Maps, compute_maps
from standmap.mapping.publish import Draft
from standmap.mapping.stac import ITEM, write_item
from standmap.mapping.styles import class_labels, write_styles
from standmap.report.maps import write_preview
from standmap.report.run import Results
from standmap.resources import Resources
from standmap.totals.model_based import model_based_errors, plot_errors
from standmap.totals.outputs import FILES, write_totals
from standmap.totals.survey import Survey
from standmap.totals.table import first_row, totals_table
from standmap.totals.tally import Tally
from standmap.totals.zones import Zones
from standmap.workflows.fitting import Fit

# From a target's name and its tally.
Surveyor = Callable[[str, Tally], Survey]


def map_files(breaks: dict[str, list[float]]) -> list[str]:
    """The names that `write_maps` will take, from the class limits of each target."""
    rasters = [
        one.name for name in breaks for one in rasters_of(name, "", classed=bool(breaks[name])).values()
    ]
    files = [f"{name}.{ending}" for name in rasters for ending in ("tif", "qml")]
    return [*files, *(f"{name}.png" for name in breaks), *FILES, ITEM]


def map_targets(
    config: Config,
    stack: Stack,
    zones: Zones,
    fits: dict[str, Fit],
    results: Results,
    *,
    breaks: dict[str, list[float]],
    fits_key: str,
    resources: Resources,
    places: np.ndarray | None = None,
    surveyor: Surveyor | None = None,
) -> Maps:
    """Compute the tiles, and add each map's totals to the results.

    `places` are those of the training table's rows, if the map is of the data that the models were fitted on.
    """
    targets = [Mapped(name, fit.model, fit.reliability, tuple(breaks[name])) for name, fit in fits.items()]
    cache, limit = Cache(config.cache_folder), config.cache_limit
    maps = compute_maps(
        stack, targets, zones, models_key=fits_key, cache=cache, limit=limit, resources=resources
    )
    for target in targets:
        name, model, tally = target.name, target.model, maps.tally(target)
        plots = (
            None if places is None else plot_errors(target.reliability, places[fits[name].rows], stack.grid)
        )
        errors = partial(
            model_based_errors,
            model,
            target.reliability,
            tally,
            stack.grid,
            plots,
            seed=config.seed,
            workers=resources.workers,
        )
        survey = surveyor(name, tally) if surveyor and len(tally.sample) else None
        results.totals[name] = totals_table(
            name, model.unit, model.lowest, tally, zones.names, errors, survey
        )
        facts = results.summary["targets"][name]
        facts["total"] = first_row(results.totals[name])
        facts["map"] = _map_facts(target, tally)
    results.summary["tiles"] = {"all": len(maps.files), "computed": maps.computed}
    return maps


def write_maps(
    config: Config, stack: Stack, maps: Maps, results: Results, draft: Draft, *, workers: int
) -> None:
    maps.write(draft.folder, draft.scratch, workers=workers)
    for target in maps.targets:
        write_styles(target, draft.folder)
        write_preview(target, draft.folder)
    write_totals(results.totals, maps.zones, stack.area, stack.grid, draft.folder)
    write_item(maps, results.summary, config.date, draft.folder)
    results.zones = maps.zones.shapes
    results.mapped = {target.name: target for target in maps.targets}


def _map_facts(target: Mapped, tally: Tally) -> dict[str, Any]:
    whole, cells = tally.sums.iloc[0], tally.sample[tally.sample["#part"] == 0]
    facts = {
        "file": f"{target.name}.tif",
        "unmapped_share": round(float(1 - whole["mapped"] / whole["area"]), 9) + 0.0
        if whole["area"]
        else 1.0,
        "extrapolated_share": float(whole["extrapolated"] / whole["mapped"]) if whole["mapped"] else 0.0,
        "feature_medians": first_row(cells[target.model.features].median().to_frame().T),
    }
    if target.breaks:
        facts["class_hectares"] = dict(
            zip(class_labels(target.breaks), whole.iloc[-target.classes :].tolist(), strict=True)
        )
    return facts
