"""Held-out predictions, with selection and tuning repeated inside each fold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from standmap.models.fitted import Method
from standmap.progress import progress
from standmap.samples import Samples
from standmap.threads import thread_map
from standmap.validation.folds import Folds
from standmap.validation.metrics import scores


@dataclass(frozen=True)
class Validated:
    samples: Samples
    folds: Folds
    predicted: np.ndarray

    def summary(self) -> dict[str, Any]:
        return {"scheme": self.folds.scheme, **scores(self.samples.observed, self.predicted)}


def cross_validate(samples: Samples, method: Method, folds: Folds, *, workers: int) -> Validated:
    predicted, numbers = np.full(len(samples), np.nan), np.unique(folds.numbers)

    def hold_out(fold: int) -> None:
        held = folds.numbers == fold
        model = method.fit(samples.take(np.flatnonzero(~held)), n_jobs=max(1, workers // len(numbers)))
        predicted[held] = model.predict(samples.values[held])
        advance()

    with progress(f"Validating {samples.name}", len(numbers)) as advance:
        thread_map(hold_out, numbers, workers)
    return Validated(samples, folds, predicted)
