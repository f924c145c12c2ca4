"""How much a fitted model leans on each feature."""

import numpy as np

from standmap.method.fitted import TargetModel
from standmap.samples import Samples
from standmap.threads import thread_map

# Shuffled rows predicted for each feature.
TRIALS = 600


def importance(model: TargetModel, samples: Samples, *, seed: int, workers: int = 1) -> dict[str, float]:
    """The root mean square change of the prediction when a feature is shuffled, in the target's unit.

    It asks the model itself, so it means the same for every model.
    """
    random = np.random.default_rng(seed)
    rows, donors = (np.resize(random.permutation(len(samples)), TRIALS) for _ in range(2))
    donors = random.permutation(donors)
    columns = {name: samples.values[name].to_numpy() for name in model.features}
    values = {name: column[rows] for name, column in columns.items()}
    plain = model.predict(values)

    def change(name: str) -> float:
        return float(np.sqrt(np.mean((model.predict(values | {name: columns[name][donors]}) - plain) ** 2)))

    changes = dict(zip(model.features, thread_map(change, model.features, workers), strict=True))
    return dict(sorted(changes.items(), key=lambda item: -item[1]))
