"""Fitting each target, with all the evidence of how far it can be trusted."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from standmap.cache import Cache, digest
from standmap.config.schema import Config
from standmap.covariates.stack import Stack
from standmap.errors import InputError
from standmap.inventory.training import Training
from standmap.models.fitted import Method, TargetModel
from standmap.models.saved import SavedModel
from standmap.samples import Samples
from standmap.uncertainty.out_of_bag import out_of_bag
from standmap.uncertainty.reliability import Reliability
from standmap.validation.crossvalidate import cross_validate
from standmap.validation.folds import make_folds

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Fit:
    model: TargetModel
    reliability: Reliability
    # The scores, as the summary gives them.
    validation: dict[str, Any]
    # For each of the target's training rows: its position in the training table, and a held-out prediction.
    rows: np.ndarray
    held_out: np.ndarray
    out_of_bag: dict[str, Any]

    def summary(self) -> dict[str, Any]:
        return {
            "unit": self.model.unit,
            "n": len(self.rows),
            "features": self.model.features,
            "validation": self.validation | {"coverage": self.reliability.coverage},
            "selection": self.model.selection,
            "model": self.model.describe(),
            "importance": self.reliability.importance,
            "dissimilarity_threshold": self.reliability.applicability.threshold,
        }


def save_fits(fits: dict[str, Fit], recipe: dict[str, Any], folder: Path) -> None:
    evidence = {
        name: {key: part for key, part in vars(fit).items() if key != "model"}
        | {"reliability": fit.reliability.to_parts()}
        for name, fit in fits.items()
    }
    SavedModel({name: fit.model for name, fit in fits.items()}, recipe, evidence).save(folder)


def load_fits(folder: Path) -> tuple[dict[str, Fit], dict[str, Any]]:
    """The fits of a saved model, and its recipe."""
    saved = SavedModel.load(folder)
    try:
        fits = {
            name: Fit(
                saved.targets[name], **parts | {"reliability": Reliability.from_parts(parts["reliability"])}
            )
            for name, parts in saved.evidence.items()
        }
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder} is not a whole saved model: {error}.") from error
    return fits, saved.recipe


def fit_targets(
    config: Config, training: Training, stack: Stack | None, cache: Cache, *, workers: int
) -> tuple[dict[str, Fit], str]:
    """The fits, from the cache if they were made from the same rows and settings, and a key that stands for them."""
    every = [
        training.samples(name, allow_negative=target.allow_negative)
        for name, target in config.targets.items()
    ]
    settings = config.model_dump(mode="json", include={"selection", "model", "validation", "seed"})
    place = [stack.grid, stack.area.boundary.wkb, stack.area.mask] if stack else None
    rows = [training.table.to_numpy(float), training.groups, list(training.features.values())]
    targets = [(samples.name, samples.unit, samples.lowest) for samples in every]
    key = digest(settings, config.plots and config.plots.design, place, rows, targets)

    def build(folder: Path) -> None:
        save_fits({samples.name: _fit(config, samples, stack, workers) for samples in every}, {}, folder)

    return load_fits(cache.entry("fit", key, build))[0], key


def _fit(config: Config, samples: Samples, stack: Stack | None, workers: int) -> Fit:
    method = Method(config.selection, config.model, config.seed)
    validated = cross_validate(
        samples, method, make_folds(samples, config.validation, seed=config.seed), workers=workers
    )
    model = method.fit(samples, n_jobs=workers)
    model.selection = {"method": config.selection.method, **model.selection}
    grid = stack.grid if stack else None
    reliability = Reliability.fit(
        model, samples, validated.predicted, validated.folds.numbers, grid, seed=config.seed, workers=workers
    )
    bagged = out_of_bag(model, samples, seed=config.seed, workers=workers)
    return Fit(model, reliability, validated.summary(), samples.rows, validated.predicted, bagged)
