"""Choosing the curve's form and the network's share by cross-validation."""

from dataclasses import dataclass

import numpy as np

from standmap.config.heights import HeightsSection
from standmap.inventory.heights.curves import FORMS, Curves
from standmap.inventory.heights.model import Network, estimate
from standmap.inventory.heights.stems import Stems

FOLDS = 5
ENOUGH_HELD_OUT = 5000  # Further folds would change neither the choice nor the score.
FEWEST_TO_CHOOSE = 50  # With fewer heights, cross-validation picks at random: the first form is used alone.
USUAL_SHARE, SHARE_SD = 1 / 3, 0.25  # In doubt, the simpler model counts for more.


@dataclass(frozen=True)
class Choice:
    form: str
    share: float
    """The network's part in the blend."""
    observed: np.ndarray
    held_out: dict[str, np.ndarray]
    """Estimates of `observed` by models that had not seen it: `chosen`, `curves` and perhaps `network`."""


def choose(known: Stems, settings: HeightsSection, *, seed: int, tree: np.ndarray | None = None) -> Choice:
    """`tree` has a code for each stem, shared by the measurements of one tree."""
    few = len(known) < FEWEST_TO_CHOOSE
    forms: list[str] = [settings.curve] if settings.curve != "auto" else list(FORMS)[: 1 if few else None]
    fixed = {"auto": 0.0 if few else None, "curves": 0.0, "mlp": 1.0, "paper": 1.0}[settings.method]
    folds = _folds(known, tree, seed)
    observed, by_curves, by_network = _cross_validate(
        known, folds, forms, settings if fixed != 0 else None, seed
    )

    def best(rows: np.ndarray) -> tuple[int, float]:
        form = int(np.argmin(((by_curves[:, rows] - observed[rows]) ** 2).sum(axis=1)))
        if fixed is not None:
            return form, fixed
        return form, _share(observed[rows] - by_curves[form, rows], (by_network - by_curves)[form, rows])

    # The choice is held out too: each stem is scored with the one that the other stems lead to.
    held_out = {name: np.empty(len(observed)) for name in ("chosen", "curves", "network")}
    parts = np.arange(len(observed)) % FOLDS
    for part in range(FOLDS):
        own = parts == part
        form, share = best(~own)
        curves, network = by_curves[form, own], by_network[form, own]
        held_out["chosen"][own] = curves + share * (network - curves)
        held_out["curves"][own], held_out["network"][own] = curves, network
    if fixed == 0:
        del held_out["network"]
    form, share = best(parts >= 0)
    return Choice(forms[form], share, observed, held_out)


def _folds(known: Stems, tree: np.ndarray | None, seed: int) -> np.ndarray:
    """Whole trees, dealt out cell by cell so that a fold takes no more than its part of a thin one."""
    if tree is None or len(np.unique(tree)) < FOLDS:
        tree = np.arange(len(known))
    _, first, tree = np.unique(tree, return_index=True, return_inverse=True)
    cells = np.full(len(first), known.cell.max())
    np.minimum.at(cells, tree, known.cell)
    random = np.random.default_rng(seed)
    order = np.lexsort([random.permutation(len(first)), random.permutation(cells.max() + 1)[cells]])
    return (np.argsort(order) % FOLDS)[tree]


def _cross_validate(
    known: Stems, folds: np.ndarray, forms: list[str], with_network: HeightsSection | None, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Held-out heights, and by form their estimates from the curves and from the network."""
    observed, by_curves, by_network = [], [], []
    for fold in range(FOLDS):
        training, test = known.take(folds != fold), known.take(folds == fold)
        curves = [Curves(training, form) for form in forms]
        observed.append(test.height)
        by_curves.append([estimate(test, training, each) for each in curves])
        if with_network:
            network = Network(training, with_network, seed=seed, networks=2)
            by_network.append([estimate(test, training, each, network) for each in curves])
        if sum(map(len, observed)) >= ENOUGH_HELD_OUT:
            break
    return np.hstack(observed), np.hstack(by_curves), np.hstack(by_network or by_curves)


def _share(missed: np.ndarray, offered: np.ndarray) -> float:
    """The least-squares share of what the network offers, drawn to the usual one where uncertain."""
    spread = np.sum(offered**2)
    if spread == 0:
        return 0.0
    share = np.sum(missed * offered) / spread
    doubt = np.sum((offered * (missed - share * offered)) ** 2) / spread**2
    return float(np.clip(USUAL_SHARE + (share - USUAL_SHARE) * SHARE_SD**2 / (SHARE_SD**2 + doubt), 0, 1))
