"""`kind: coordinates`."""

from collections.abc import Sequence

import numpy as np

from standmap.config.covariates.simple import CoordinatesSection
from standmap.covariates.source import Context, Feature, Source
from standmap.grid import Support


class CoordinatesSource(Source):
    def __init__(self, settings: CoordinatesSection, context: Context) -> None:
        super().__init__(context)
        self.features = [Feature(context.feature_name(axis), cost=0.01) for axis in "xy"]

    def compute(self, support: Support, names: Sequence[str]) -> dict[str, np.ndarray]:
        both = zip(self.features, support.centres(), strict=True)
        return {feature.name: axis.astype(np.float32) for feature, axis in both if feature.name in names}
