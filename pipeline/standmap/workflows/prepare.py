"""The steps that every job with plots begins with."""

import logging

from standmap.config.schema import Config
from standmap.covariates.kinds import KINDS
from standmap.covariates.stack import Stack
from standmap.errors import ConfigError
from standmap.inventory.placement import plots_extent
from standmap.inventory.plots import Plots, read_plots

log = logging.getLogger(__name__)


def open_inputs(config: Config) -> tuple[Plots, Stack | None]:
    """The plots, and the stack unless every covariate is a column of theirs."""
    if config.plots is None or not config.targets:
        raise ConfigError("The config needs `plots` and at least one of `targets` to fit a model.")
    plots = read_plots(config.plots, config.targets, config.trees, seed=config.seed)
    for note in plots.notes:
        log.info(note)
    gridded = any(settings.kind in KINDS for settings in config.covariates.values())
    return plots, Stack.open(config, fallback=plots_extent(plots)) if gridded else None
