"""Which rows are held out together."""

from dataclasses import dataclass

import numpy as np

from standmap.config.validation import ValidationSection
from standmap.errors import InputError
from standmap.samples import Samples


@dataclass(frozen=True)
class Folds:
    scheme: str
    # For each row, the fold that holds it out.
    numbers: np.ndarray


def make_folds(samples: Samples, settings: ValidationSection, *, seed: int) -> Folds:
    _, groups, sizes = np.unique(samples.groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError(
            f"All training rows of {samples.name} are in one group, so none can be held out. Check `plots.group`."
        )
    count = min(settings.folds, len(sizes))
    fold_of_group, filled = np.empty(len(sizes), int), np.zeros(count, int)
    for group in np.random.default_rng(seed).permutation(len(sizes)):
        fold_of_group[group] = filled.argmin()
        filled[fold_of_group[group]] += sizes[group]
    return Folds(
        f"random {count}-fold{' by group' if len(sizes) < len(samples) else ''}", fold_of_group[groups]
    )
