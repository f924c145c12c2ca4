"""A perceptron with one hidden layer, trained by RPROP+."""

from standmap.models.mlp.estimator import MLP

__all__ = ["MLP"]
