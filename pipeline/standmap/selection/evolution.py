"""Feature subsets as DEAP individuals, and how they breed."""

import random
from types import FunctionType
from typing import Any

from deap import algorithms, base, tools

from standmap.selection.scoring import Subset


class Fitness(base.Fitness):
    """One number, the lower the better."""

    weights = (-1.0,)


class Individual(list[bool]):
    """One gene per feature: whether it is used."""

    def __init__(self, genes: Any, fitness: type[base.Fitness] = Fitness) -> None:
        super().__init__(genes)
        self.fitness = fitness()

    def clone(self) -> "Individual":
        """The same genes, not yet scored."""
        return Individual(self, type(self.fitness))

    @property
    def subset(self) -> Subset:
        """The features in use."""
        return tuple(feature for feature, used in enumerate(self) if used)


def drawing_from(generator: random.Random, function: Any) -> Any:
    """A copy of a DEAP function that draws from `generator`, as do its neighbours in its module.

    DEAP draws from the global `random` module. Seeding that would disturb the caller, and searches in other
    threads would take each other's numbers.

    >>> mutate = drawing_from(random.Random(0), tools.mutFlipBit)
    >>> mutate([0, 0, 0, 0], 0.5)
    ([0, 0, 1, 1],)
    """
    namespace = {**function.__globals__, "random": generator}
    for name, member in function.__globals__.items():
        if isinstance(member, FunctionType) and member.__globals__ is function.__globals__:
            namespace[name] = FunctionType(member.__code__, namespace, name, member.__defaults__)
    return namespace[function.__name__]


class Breeder:
    """Makes and varies individuals of `genes` features, from its own random numbers."""

    def __init__(self, genes: int, *, crossover: float, mutation: float, seed: int) -> None:
        self.genes, self.crossover, self.mutation = genes, crossover, mutation
        self.random = random.Random(seed)
        self.tournament = drawing_from(self.random, tools.selTournament)
        self._vary = drawing_from(self.random, algorithms.varAnd)
        self._toolbox = base.Toolbox()
        self._toolbox.register("clone", Individual.clone)
        self._toolbox.register("mate", drawing_from(self.random, tools.cxUniform), indpb=0.5)
        self._toolbox.register("mutate", self._mutate)

    def founders(self, count: int, fitness: type[base.Fitness] = Fitness) -> list[Individual]:
        """Random subsets whose sizes rise in equal ratios to all features, as the best size is unknown."""
        fewest = self.genes**0.5
        sizes = [round(fewest * fewest ** (index / (count - 1))) for index in range(count)]
        subsets = [set(self.random.sample(range(self.genes), size)) for size in sizes]
        return [Individual((gene in subset for gene in range(self.genes)), fitness) for subset in subsets]

    def offspring(self, parents: list[Individual]) -> list[Individual]:
        """One child per parent, by uniform crossover and mutation. None is empty."""
        children: list[Individual] = self._vary(parents, self._toolbox, self.crossover, self.mutation)
        for child in children:
            if not any(child):
                child[self.random.randrange(self.genes)] = True
        return children

    def _mutate(self, individual: Individual) -> tuple[Individual]:
        """Add a feature, drop one, or both. Flipping genes at random would nearly always grow a small set."""
        flips = self.random.choice([[False], [True], [False, True]])
        pools = [[gene for gene, used in enumerate(individual) if used == state] for state in flips]
        for pool in filter(None, pools):
            individual[self.random.choice(pool)] ^= True
        return (individual,)
