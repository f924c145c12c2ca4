"""The genetic search against DEAP with scikit-learn's forest, at the same population, generations and trees."""

import random
from functools import cache

import numpy as np
from deap import algorithms, base, tools
from sklearn.ensemble import RandomForestRegressor

from forest import table
from standmap.selection.evolution import Individual
from standmap.selection.genetic import VARIANCES_PER_ERROR_SCALE, GeneticSearch
from timing import best_seconds, report

# Smaller than the defaults, with which the peer needs over ten minutes.
POPULATION, GENERATIONS, TREES = 20, 10, 200


def fitness(X, y, subset, *, trees, seed):
    if not subset:
        return np.inf
    forest = RandomForestRegressor(
        trees, max_features=round(len(subset) ** 0.5), min_samples_split=6, oob_score=True, random_state=seed
    )
    return (1 - forest.fit(X[:, subset], y).oob_score_) / VARIANCES_PER_ERROR_SCALE + len(subset) / X.shape[1]


def textbook_search(X, y):
    """DEAP's simple algorithm, helped by a memory of scores and by starting from small subsets."""
    random.seed(0)
    genes = X.shape[1]
    score = cache(lambda subset: fitness(X, y, subset, trees=TREES, seed=0))
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda individual: (score(individual.subset),))
    toolbox.register("mate", tools.cxUniform, indpb=0.5)
    toolbox.register("mutate", tools.mutFlipBit, indpb=1 / genes)
    toolbox.register("select", tools.selTournament, tournsize=3)
    population = [Individual(random.random() < 0.2 for _ in range(genes)) for _ in range(POPULATION)]
    best = tools.HallOfFame(1)
    algorithms.eaSimple(population, toolbox, 0.8, 0.8, GENERATIONS, halloffame=best, verbose=False)
    return best[0].subset


def main():
    X, y = table(470, 114)
    search = GeneticSearch(population=POPULATION, generations=GENERATIONS, trees=TREES, random_state=0)
    ours = best_seconds(lambda: search.fit(X, y))
    found = []
    theirs = best_seconds(lambda: found.append(textbook_search(X, y)), repeats=1)
    work = f"Genetic selection, 470 x 114, population {POPULATION}, {GENERATIONS} generations"
    report(work, ours=ours, peer="DEAP + scikit-learn", theirs=theirs, unit="s", target=20)
    # One judge for both winners, with bootstraps that neither search has seen.
    winners = tuple(search.get_support(indices=True)), found[0]
    mine, peers = (fitness(X, y, subset, trees=1000, seed=1) for subset in winners)
    print(
        f"Fitness, the lower the better: {mine:.3f} against {peers:.3f}{'' if mine <= peers else ' MISSED'}"
    )


if __name__ == "__main__":
    main()
