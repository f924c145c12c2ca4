"""One fit of a selector, to be shared by several models or folds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from standmap.config.model import NeighboursModel
from standmap.config.selection import AllFeatures
from standmap.covariates.source import Feature
from standmap.models.fitted import Method, TargetModel, encode, project
from standmap.samples import Samples
from standmap.selection.registry import make_selector

# A model that costs next to nothing and uses every column it is given.
_STAND_IN = NeighboursModel(method="knn", k=1)


@dataclass(frozen=True)
class Selected:
    # None: the selection cannot be parted from the model, and is left to it.
    fitted: TargetModel | None

    @classmethod
    def on(cls, samples: Samples, method: Method, *, n_jobs: int) -> "Selected":
        separate = make_selector(method.selection) is not None
        return cls(replace(method, model=_STAND_IN).fit(samples, n_jobs=n_jobs) if separate else None)

    def rest_of(self, method: Method) -> Method:
        """What is left to fit on the samples that `reduce` gives."""
        return replace(method, selection=AllFeatures(method="none")) if self.fitted else method

    def reduce(self, samples: Samples) -> Samples:
        """The samples with the model's inputs as their features, named by number so that they keep their order."""
        if self.fitted is None:
            return samples
        inputs = project(encode(samples.values, self.fitted.columns), self.fitted.projection)
        names = [f"{number:06}" for number in range(inputs.shape[1])]
        features = {name: Feature(name) for name in names}
        return replace(samples, values=pd.DataFrame(inputs, columns=names), features=features)

    def features_behind(self, inputs: Iterable[str]) -> list[str]:
        """The features that a map needs for these of `reduce`'s."""
        if self.fitted is None:
            return list(inputs)
        if self.fitted.projection is not None:
            return self.fitted.features
        return list(dict.fromkeys(self.fitted.columns[int(name)][0] for name in inputs))
