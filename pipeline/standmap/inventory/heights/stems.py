"""Trees as the height models see them: numbers only, and the same whatever the order of the rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from standmap.tables.cells import same_code


@dataclass(frozen=True)
class Stems:
    dbh: np.ndarray
    height: np.ndarray
    """NaN where not measured."""
    codes: np.ndarray
    """By category and stem."""
    cell: np.ndarray
    """The code of each stem's combination of categories."""
    stand: np.ndarray
    """The mean ln dbh of the stem's cell. It stands in for age and site, even where no height was taken."""

    def __len__(self) -> int:
        return len(self.dbh)

    def take(self, chosen: np.ndarray) -> Self:
        parts = self.dbh, self.height, self.codes, self.cell, self.stand
        return type(self)(*(np.ascontiguousarray(part[..., chosen]) for part in parts))

    def measured(self) -> np.ndarray:
        """The positions of the stems with a height, in an order that depends on their values alone."""
        rows = np.flatnonzero(~np.isnan(self.height))
        return rows[np.lexsort([self.cell[rows], self.dbh[rows], self.height[rows]])]

    def unseen_by(self, known: "Stems") -> np.ndarray:
        """By category and stem, whether no known stem has that level."""
        masks = [~np.isin(own, theirs) for own, theirs in zip(self.codes, known.codes, strict=True)]
        return np.array(masks, bool).reshape(self.codes.shape)


def encode(
    dbh: np.ndarray, height: np.ndarray, categories: pd.DataFrame
) -> tuple[Stems, dict[str, np.ndarray]]:
    """The stems, and for each category in their order the names of its codes."""
    # Whole numbers add up to the same total in any order.
    log_dbh = np.round(np.log(dbh) * 2**20)
    columns = {str(name): _levels(column, log_dbh) for name, column in categories.items()}
    names = sorted(columns, key=lambda name: (len(columns[name][1]), name.casefold()))
    codes = np.array([columns[name][0] for name in names], np.int64).reshape(len(names), len(dbh))
    cell = np.zeros(len(dbh), np.int64)
    for name in names:
        cell = pd.factorize(cell * len(columns[name][1]) + columns[name][0], sort=True)[0]
    stand = (np.bincount(cell, log_dbh) / np.bincount(cell) / 2**20)[cell]
    return Stems(dbh, height, codes, cell, stand), {name: columns[name][1] for name in names}


def _levels(column: pd.Series, log_dbh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes and their names. Letter case does not count, and codes follow the data, not the spelling."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    spellings = ["" if pd.isna(value) else " ".join(str(value).split()) for value in distinct]
    names = {same_code(spelling): spelling for spelling in sorted(spellings, reverse=True)}
    keys = sorted(names)
    codes = pd.Index(keys).get_indexer([same_code(spelling) for spelling in spellings])[codes]
    order = np.argsort(np.bincount(codes, log_dbh), kind="stable")
    return np.argsort(order)[codes], np.array([names[key] for key in keys], object)[order]
