"""The `model` section."""

from typing import Annotated, Literal, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from standmap.config.methods import MethodSection, by_name

Item = TypeVar("Item")

Trees = Annotated[int, Field(ge=1, le=100_000)]
Tried = Annotated[int, Field(ge=1)] | Annotated[float, Field(gt=0, le=1)] | Literal["sqrt"]
Split = Annotated[int, Field(ge=2)]
Leaf = Annotated[int, Field(ge=1)]
Choices = Annotated[list[Item], Field(min_length=1, max_length=20)]


class AutoModel(MethodSection):
    """A blend of a forest, extra trees and two Gaussian processes, weighted by their held-out errors."""

    method: Literal["auto"]
    trees: Trees | None = None
    """Of both kinds together. Default: 500, and fewer past 5000 rows."""


class ForestModel(MethodSection):
    """A random forest. Where settings are lists, the combination with the lowest out-of-bag error is taken."""

    method: Literal["forest"]
    trees: Trees | Choices[Trees] | None = None
    """Default: 500."""
    max_features: Tried | Choices[Tried] | None = None
    """Features tried at each split: a number, a share or `sqrt`. Default: a third."""
    min_samples_split: Split | Choices[Split] | None = None
    """The fewest rows in a node that is split. Default: 3."""
    min_samples_leaf: Leaf | Choices[Leaf] | None = None
    """The fewest rows in a leaf. Default: 1."""
    search: bool | None = None
    """Try three values each of `max_features` and `min_samples_leaf`, unless they are given."""


class ExtraTreesModel(MethodSection):
    """Extremely randomised trees: cuts are drawn at random, and each tree sees every row."""

    method: Literal["extra-trees"]
    trees: Trees | None = None
    """Default: 500."""
    max_features: Tried | None = None
    """Features tried at each split: a number, a share or `sqrt`. Default: half."""
    min_samples_split: Split | None = None
    """The fewest rows in a node that is split. Default: 3."""
    min_samples_leaf: Leaf | None = None
    """The fewest rows in a leaf. Default: 1."""


class LinearModel(MethodSection):
    """Least squares on every selected feature."""

    method: Literal["linear"]
    ridge: float | None = Field(default=None, ge=0)
    """A penalty on the squared coefficients of the standardised features. Default: 0."""


class StepwiseModel(MethodSection):
    """Linear regression on the features that F-tests let in."""

    method: Literal["stepwise"]
    enter: float = Field(default=0.05, gt=0, le=1)
    """A feature enters below this p-value."""
    leave: float = Field(default=0.10, gt=0, le=1)
    """A feature leaves above this p-value."""
    max_terms: int | None = Field(default=None, ge=1)
    """The most features in the equation."""

    @model_validator(mode="after")
    def _no_cycle(self) -> "StepwiseModel":
        if self.enter > self.leave:
            raise ValueError(
                f"a feature would leave as soon as it entered: set `leave` to {self.enter} or more"
            )
        return self


class NeighboursModel(MethodSection):
    """The mean of the plots nearest in standardised features."""

    method: Literal["knn"]
    k: int | None = Field(default=None, ge=1, le=1000)
    """The number of neighbours. Default: the best from 1 to 50 by cross-validation."""
    weights: Literal["uniform", "distance"] | None = None
    """`distance` weighs neighbours by 1 / distance. Default: `uniform`."""


class SupportVectorModel(MethodSection):
    """Support vector regression with a radial kernel, on standardised features and target."""

    method: Literal["svr"]
    cost: float | None = Field(default=None, gt=0, le=10_000)
    """C, the price of an error. Default: by cross-validation."""
    gamma: float | None = Field(default=None, gt=0, le=10_000)
    """The kernel is exp(-gamma x squared distance). Default: by cross-validation."""
    epsilon: float | None = Field(default=None, ge=0)
    """Errors within this many SDs of the target cost nothing. Default: 0.1."""
    max_rows: int | None = Field(default=None, ge=10)
    """With more training rows than this, a random sample is used. Default: 10,000."""


class BoostingModel(MethodSection):
    """Gradient-boosted trees, fitted by LightGBM."""

    method: Literal["lightgbm"]
    trees: Trees | None = None
    """Default: as many as lower the cross-validated error, up to 1000."""
    learning_rate: float | None = Field(default=None, gt=0, le=1)
    """Default: 0.05."""
    leaves: int | None = Field(default=None, ge=2, le=256)
    """The most leaves in a tree. Default: 15."""
    min_samples_leaf: Leaf | None = None
    """The fewest rows in a leaf. Default: a twentieth of the rows, from 2 to 20."""
    max_features: Tried | None = None
    """Features that each tree sees: a number, a share or `sqrt`. Default: 0.7."""


class PerceptronModel(MethodSection):
    """Small neural networks with one hidden layer, trained by RPROP+."""

    method: Literal["mlp"]
    hidden: int | None = Field(default=None, ge=1, le=1000)
    """Units in the hidden layer. Default: 8."""
    networks: int | None = Field(default=None, ge=1, le=100)
    """Networks trained from different starts. Default: 5."""
    keep: Literal["best", "mean"] | None = None
    """Predict with the best network or with the mean of all. Default: `mean`."""
    epochs: int | None = Field(default=None, ge=1, le=100_000)
    """The longest training. Default: 3000."""
    decay: float | None = Field(default=None, ge=0)
    """How hard weights are pulled towards 0. Default: 1."""


Model = Annotated[
    AutoModel
    | ForestModel
    | ExtraTreesModel
    | LinearModel
    | StepwiseModel
    | NeighboursModel
    | SupportVectorModel
    | BoostingModel
    | PerceptronModel,
    Field(discriminator="method"),
    BeforeValidator(by_name),
]
