"""The whole trade-off between error and the number or cost of features, by NSGA-II."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from deap import base, tools

from standmap.models.parameters import draw_seed, one_of, probability, whole_number
from standmap.selection.base import ForestSelector
from standmap.selection.evolution import Breeder, Individual
from standmap.selection.scoring import Subset, SubsetScorer

CROSSOVER = MUTATION = 0.8


class TwoAims(base.Fitness):
    """Error and cost, both the lower the better."""

    weights = (-1.0, -1.0)


class ParetoSearch(ForestSelector):
    """Evolve the subsets that no other beats on both out-of-bag MSE and size, and keep a small, good one.

    Use it to see what each further feature buys. With `against="cost"`, a subset's size is the sum of its
    features' `costs`. `front_` lists those subsets from the smallest up, as `subset`, `cost` and `mse`. The one
    kept is the first whose RMSE is within `tolerance`, a share, of the lowest. The errors are flattered by the
    search: validate outside it.

    >>> X = np.random.default_rng(0).random((150, 10))
    >>> search = ParetoSearch(generations=15, random_state=0).fit(X, 2 * X[:, 1] + X[:, 4])
    >>> [point["subset"] for point in search.front_[:2]]
    [(1,), (1, 4)]
    """

    def __init__(
        self,
        against: str = "count",
        *,
        costs: Any = None,
        tolerance: float = 0.01,
        population: int = 50,
        generations: int = 40,
        trees: int = 200,
        max_features: int | float | str | None = "sqrt",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.against = against
        self.costs = costs
        self.tolerance = tolerance
        self.population = population
        self.generations = generations
        self.trees = trees
        self.max_features = max_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Run the search. With `groups`, such as clusters of plots, whole groups are left out of bag."""
        size = whole_number("population", self.population, least=2)
        generations = whole_number("generations", self.generations, least=0)
        tolerance = probability("tolerance", self.tolerance)
        table, seed = self._table(X, y, groups), draw_seed(self.random_state)
        costs, genes = self._costs(), range(self.n_features_in_)
        scorer = SubsetScorer(
            table, trees=self.trees, seed=seed, max_features=self.max_features, n_jobs=self.n_jobs
        )
        breeder = Breeder(len(genes), crossover=CROSSOVER, mutation=MUTATION, seed=seed)

        def aims(subset: Subset) -> tuple[float, float]:
            return sum(costs[feature] for feature in subset), scorer.mse(subset)

        # Every single feature starts too, so that the cheap end of the front is there from the first.
        population = breeder.founders(size, TwoAims)
        population += [Individual((gene == only for gene in genes), TwoAims) for only in genes]
        front: list[Subset] = []
        for generation in range(generations + 1):
            if generation:
                population += breeder.offspring(_parents(population, size, breeder))
            distinct = {individual.subset: individual for individual in population}
            scorer.screen(distinct)
            front = _exact_front([*front, *distinct], scorer, aims)
            for subset, individual in distinct.items():
                individual.fitness.values = aims(subset)
            population = tools.selNSGA2(
                list(distinct.values()), size, nd="log" if len(distinct) > 2 else "standard"
            )
        self.front_: list[dict[str, Any]] = [
            {"subset": subset, "cost": aims(subset)[0], "mse": scorer.mse(subset)} for subset in front
        ]
        enough = scorer.mse(front[-1]) * (1 + tolerance) ** 2
        kept = next((subset for subset in front if scorer.mse(subset) <= enough), front[-1])
        self.fitness_ = scorer.mse(kept)
        self._keep(kept)
        return self

    def findings(self, labels: Sequence[str]) -> dict[str, Any]:
        front = [
            {
                "n_features": len(point["subset"]),
                "cost": point["cost"],
                "mse": point["mse"],
                "features": [labels[feature] for feature in point["subset"]],
            }
            for point in self.front_
        ]
        return {"front": front}

    def _costs(self) -> list[float]:
        if one_of("against", self.against, ("count", "cost")) == "count" or self.costs is None:
            return [1.0] * self.n_features_in_
        costs = np.asarray(self.costs, dtype=float)
        if costs.shape != (self.n_features_in_,) or not (np.isfinite(costs) & (costs >= 0)).all():
            raise ValueError(
                f"costs must hold a number of at least 0 for each of {self.n_features_in_} features."
            )
        return list(costs.tolist())


def _parents(population: list[Individual], count: int, breeder: Breeder) -> list[Individual]:
    """Winners of duels: the one that dominates, or else the less crowded."""

    def duel(one: Individual, other: Individual) -> Individual:
        if one.fitness.dominates(other.fitness) or other.fitness.dominates(one.fitness):
            return one if one.fitness.dominates(other.fitness) else other
        return max(one, other, key=lambda individual: individual.fitness.crowding_dist)

    return [duel(*breeder.random.choices(population, k=2)) for _ in range(count)]


def _exact_front(
    subsets: Iterable[Subset], scorer: SubsetScorer, aims: Callable[[Subset], tuple[float, float]]
) -> list[Subset]:
    """The subsets that no other beats, cheapest first, adding trees until all their scores are exact."""
    subsets = list(dict.fromkeys(subsets))
    while True:
        front: list[Subset] = []
        for subset in sorted(subsets, key=aims):
            if not front or scorer.mse(subset) < scorer.mse(front[-1]):
                front.append(subset)
        if all(map(scorer.is_exact, front)):
            return front
        scorer.refine(front)
