"""The main job: from plots and covariates to validated maps."""

import logging
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from standmap.config.load import ConfigLike, load_config
from standmap.config.schema import Config
from standmap.covariates.stack import Stack
from standmap.inventory.outputs import write_plots, write_training
from standmap.inventory.training import Training, build_training
from standmap.mapping.maps import write_maps
from standmap.mapping.publish import publishing
from standmap.models.fitted import Method, TargetModel
from standmap.models.saved import SavedModel
from standmap.resources import Resources
from standmap.validation.crossvalidate import Validated, cross_validate
from standmap.validation.folds import make_folds
from standmap.workflows.prepare import open_inputs
from standmap.workflows.provenance import describe_grid, input_files, provenance, without_secrets, write_json

log = logging.getLogger(__name__)

FILES = ("training.csv", "plots.gpkg", "summary.json", "model/model.json", "model/arrays.npz")


def run(
    config: ConfigLike,
    *,
    output: str | PathLike[str] | None = None,
    workers: int | None = None,
    memory: str | int | None = None,
    tile: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Fit, validate and map every target of a config, and return what `summary.json` holds.

    `config` is a YAML file or a mapping. The options are those of `standmap run`; none changes a result.
    """
    config, resources = load_config(config, output=output), Resources.of(workers, memory, tile, scheduler)
    plots, stack = open_inputs(config)
    mappable = stack if all(source.kind != "columns" for source in config.covariates.values()) else None
    names = [*FILES, *(f"{name}.tif" for name in config.targets if mappable)]
    with publishing(Path(config.output), job="run", names=names, inputs=input_files(config, stack)) as draft:
        training = build_training(config, plots, stack, workers=resources.workers)
        validated, models = _fit(config, training, resources.workers)
        summary = _summary(config, training, stack, validated, models)
        if mappable:
            for name, facts in write_maps(mappable, models, draft.folder, draft.scratch, resources).items():
                summary["targets"][name]["map"] = facts
        else:
            log.warning("No map is made: `kind: columns` covariates exist only at the plots.")
        summary |= provenance(config, stack, workers=resources.workers)
        write_training(training, draft.folder / "training.csv")
        write_plots(training, stack, _held_out(validated), draft.folder / "plots.gpkg")
        SavedModel(models, _recipe(summary, stack)).save(draft.folder / "model")
        write_json(summary, draft.folder / "summary.json")
    return summary


def _fit(
    config: Config, training: Training, workers: int
) -> tuple[dict[str, Validated], dict[str, TargetModel]]:
    method = Method(config.selection, config.model, config.seed)
    every = [
        training.samples(name, allow_negative=target.allow_negative)
        for name, target in config.targets.items()
    ]
    validated, models = {}, {}
    for samples in every:
        folds = make_folds(samples, config.validation, seed=config.seed)
        validated[samples.name] = cross_validate(samples, method, folds, workers=workers)
        models[samples.name] = method.fit(samples, n_jobs=workers)
    return validated, models


def _summary(
    config: Config,
    training: Training,
    stack: Stack | None,
    validated: dict[str, Validated],
    models: dict[str, TargetModel],
) -> dict[str, Any]:
    targets = {
        name: {
            "unit": model.unit,
            "n": len(validated[name].samples),
            "features": model.features,
            "validation": validated[name].summary(),
            "selection": {"method": config.selection.method, **model.selection},
            "model": config.model.method,
        }
        for name, model in models.items()
    }
    plots = training.counts() | {"notes": training.plots.notes, "heights": training.plots.filled_heights}
    summary: dict[str, Any] = {"plots": plots, "targets": targets}
    summary["classes"] = {
        name: list(feature.labels) for name, feature in training.features.items() if feature.labels
    }
    if stack and training.placement:
        plots["transformation"] = training.placement.move
        summary["grid"] = describe_grid(stack.grid)
        summary["covariates"] = {
            name: {"transformations": stack.moves[name], **without_secrets(source.notes())}
            for name, source in stack.sources.items()
        }
    return summary


def _held_out(validated: dict[str, Validated]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            f"{name} held out": pd.Series(result.predicted, result.samples.rows)
            for name, result in validated.items()
        }
    )


def _recipe(summary: dict[str, Any], stack: Stack | None) -> dict[str, Any]:
    return {
        "covariates": summary["config"]["covariates"],
        "learned": stack.learned if stack else {},
        "classes": summary["classes"],
        "grid": summary.get("grid"),
    }
