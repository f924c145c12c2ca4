"""The two diagnostics that users of random forests expect: %IncMSE, and error against the number of trees."""

from typing import Any

from sklearn.base import clone

from standmap.method.fitted import TargetModel, column_labels, encode
from standmap.models.forest import Forest
from standmap.samples import Samples, thinned

MOST_ROWS = 5000


def out_of_bag(model: TargetModel, samples: Samples, *, seed: int, workers: int) -> dict[str, Any]:
    """From the model's own settings if it is a bagged forest, and else from a default one on the same features."""
    own = isinstance(model.estimator, Forest) and model.estimator.bootstrap and model.projection is None
    forest = (clone(model.estimator) if own else Forest()).set_params(random_state=seed, n_jobs=workers)
    rows = thinned(len(samples), MOST_ROWS)
    inputs, observed = encode(samples.values, model.columns)[rows], samples.observed[rows]
    forest.fit(inputs, observed)
    increases = dict(
        zip(column_labels(model.columns), forest.oob_importance(inputs, observed).tolist(), strict=True)
    )
    return {"own": own, "mse_by_trees": forest.oob_curve(inputs, observed), "inc_mse": increases}
