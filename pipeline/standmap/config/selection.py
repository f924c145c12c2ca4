"""The `selection` section."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from standmap.config.methods import MethodSection, by_name


class AllFeatures(MethodSection):
    """`auto` drops the features that the default model does not need; `none` keeps every feature."""

    method: Literal["auto", "none"]


class _Search(MethodSection):
    trees: int | None = Field(default=None, ge=10, le=100_000)
    """Trees in each forest that scores a set. Default: 200."""
    repeats: int | None = Field(default=None, ge=1, le=1000)
    """Run it from this many seeds, keep the best run's set, and report how often each feature was chosen."""


class Removal(_Search):
    """Drop the least important feature, one at a time, and keep the set with the lowest out-of-bag error."""

    method: Literal["rf-removal"]


class _Evolution(_Search):
    population: int | None = Field(default=None, ge=4, le=10_000)
    """Sets in each generation. Default: 50."""
    generations: int | None = Field(default=None, ge=1, le=10_000)
    """Generations to evolve. Default: 40."""


class Genetic(_Evolution):
    """Evolve sets of features for low out-of-bag error (`ga-uni`), or low error and few features (`ga-multi`)."""

    method: Literal["ga-uni", "ga-multi"]
    error_scale: float | None = Field(default=None, gt=0)
    """The squared error that weighs as much as using every feature. Default: from the target's variance."""


class Pareto(_Evolution):
    """Find the best set of each size by NSGA-II, and keep the smallest that is nearly as good as any."""

    method: Literal["nsga2"]
    against: Literal["count", "cost"] | None = None
    """What to trade error against: the number of features (the default), or the work to map them."""
    tolerance: float | None = Field(default=None, ge=0, le=1)
    """The share of RMSE to give up for a smaller set. Default: 0.01."""


class Importance(MethodSection):
    """Keep the features whose %IncMSE in one forest is above 0."""

    method: Literal["rf-importance"]
    trees: int | None = Field(default=None, ge=10, le=100_000)
    """Default: 500."""
    cumulative: float | None = Field(default=None, gt=0, le=1)
    """Keep only the best features that together hold this share of the importance."""
    kind: Literal["scaled", "raw", "percent"] | None = None
    """The measure of importance. Default: `scaled`, which is R's %IncMSE."""


class _Screen(MethodSection):
    threshold: float | None = Field(default=None, ge=0, lt=1)
    """The size of correlation with the target to exceed. Default: 0.5."""
    significance: float | None = Field(default=None, gt=0, le=1)
    """The highest p-value of a correlation. Default: 0.01; 1 turns the test off."""


class Pearson(_Screen):
    """Keep the features that correlate with the target. `pearson-vif` then drops the collinear ones."""

    method: Literal["pearson", "pearson-vif"]
    vif: float | None = Field(default=None, ge=1)
    """The highest variance inflation factor. Default: 10 for `pearson-vif`."""


class _Leading(MethodSection):
    variance: float | None = Field(default=None, gt=0, le=1)
    """Take principal components until they hold this share of the variance. Default: 0.85."""
    components: int | None = Field(default=None, ge=1)
    """Take this many instead."""


class Components(_Leading):
    """Use the principal components' scores (`pca`), or the feature best correlated with each (`pca-variables`)."""

    method: Literal["pca", "pca-variables"]


class Elimination(MethodSection):
    """Drop the feature with the smallest weight in a linear support vector regression, one at a time."""

    method: Literal["svm-rfe"]
    features: int | None = Field(default=None, ge=1)
    """How many to keep. Default: 12."""
    cost: float | None = Field(default=None, gt=0)
    """The regression's C. Default: 1."""
    epsilon: float | None = Field(default=None, ge=0)
    """Errors below this many standard deviations of the target are ignored. Default: 0.1."""


class Boosted(MethodSection):
    """Keep the features that LightGBM splits on."""

    method: Literal["lightgbm"]
    splits: int | None = Field(default=None, ge=0)
    """The number of splits to exceed. Default: 1."""
    features: int | None = Field(default=None, ge=1)
    """The most features to keep."""
    trees: int | None = Field(default=None, ge=1, le=100_000)
    """Default: 100."""
    min_samples_leaf: int | None = Field(default=None, ge=1, le=1_000_000)
    """The fewest rows in a leaf. Default: 20, or a third of the rows if that is fewer."""


class Shorthand(_Screen, _Leading):
    """Two steps by one name: `pca-p` is [pearson, pca], and `pca-pearson` is [pca, pearson]."""

    method: Literal["pca-p", "pca-pearson"]

    @property
    def steps(self) -> list[MethodSection]:
        screen = Pearson(method="pearson", threshold=self.threshold, significance=self.significance)
        scores = Components(method="pca", variance=self.variance, components=self.components)
        return [screen, scores] if self.method == "pca-p" else [scores, screen]


def _by_name_or_list(given: Any) -> Any:
    return {"method": "chain", "steps": given} if isinstance(given, list | tuple) else by_name(given)


OneStep = Removal | Genetic | Pareto | Importance | Pearson | Components | Shorthand | Elimination | Boosted


class Chained(MethodSection):
    """Selectors in a row, written as a list: `selection: [pearson, rf-importance]`."""

    method: Literal["chain"]
    steps: list[Annotated[OneStep, Field(discriminator="method"), BeforeValidator(by_name)]] = Field(
        min_length=1, max_length=20
    )
    """Each is given what the one before it kept."""


Selection = Annotated[
    AllFeatures | OneStep | Chained, Field(discriminator="method"), BeforeValidator(_by_name_or_list)
]
