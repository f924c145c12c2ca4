"""Each paper's experiment, on simulated data of its shape. This module imports no numeric library."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    paper: str
    # A function `(folder, *, seed, n_jobs)` that writes the data.
    simulate: str
    # A function `(folder, *, seed, workers)` that writes into `folder / "out"` and returns the results table.
    # The default compares and then maps, as `configs/<name>.yaml` says.
    experiment: str = "standmap.recipes.experiments:compare_and_map"


RECIPES = {
    "rio-grande": Recipe("the Rio Grande paper", "standmap.simulation.watershed:write_watershed"),
    "eucalyptus-heights": Recipe(
        "the eucalyptus heights paper",
        "standmap.recipes.heights:write_trials",
        "standmap.recipes.heights:study_trials",
    ),
    "paiyashan": Recipe("the Paiyashan paper", "standmap.simulation.forest_park:write_forest_park"),
    "rice-yield": Recipe(
        "the rice yield paper",
        "standmap.simulation.paddies:write_paddies",
        "standmap.recipes.experiments:compare_pool_and_map",
    ),
    "gaofeng": Recipe("the Gaofeng paper", "standmap.simulation.forest_farm:write_forest_farm"),
}
