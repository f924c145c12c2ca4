"""Plot ids: made of several columns, repeated by mistake, or spelled differently in two files."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from standmap.tables import Table
from standmap.tables.cells import each


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """One id from the columns that make it up, such as `north/1`."""
    if len(parts) == 1:
        return parts[0]
    # Escaped, so that "a/b" and "c" do not make the same id as "a" and "b/c".
    first, *others = (
        each(lambda text: text.replace("\\", "\\\\").replace("/", "\\/"), part) for part in parts
    )
    for other in others:
        first = first + "/" + other
    return first


def separating_columns(table: Table, ids: np.ndarray) -> list[str]:
    """The columns that would tell apart the rows that share an id, those with the fewest values first."""
    counts = {
        name: len(pd.unique(cells))
        for name, cells in zip(table.columns, table.cells.T, strict=True)
        if name and not pd.DataFrame({"id": ids, "cell": cells}).duplicated().any()
    }
    return sorted(counts, key=counts.__getitem__)


def _without_padding(text: str) -> str:
    return "/".join(re.sub(r"^0*(\d+)(\.0)?$", r"\1", part) for part in text.casefold().split("/"))


def match_ids(wanted: np.ndarray, known: Sequence[str]) -> tuple[np.ndarray, dict[str, str]]:
    """The position of each wanted id among the known ones, or -1, and those matched by another spelling.

    Spreadsheets turn 01 into 1, and 1 into 1.0. Such spellings match only where neither file uses two.
    """
    codes, distinct = pd.factorize(wanted)
    exact = {name: index for index, name in enumerate(known)}
    positions = np.array([exact.get(name, -1) for name in distinct], int)
    respelled = {}
    for key in (str.casefold, _without_padding):
        if (positions >= 0).all():
            break
        loose = {key(name): index for index, name in enumerate(known)}
        among_known = Counter(map(key, known))
        among_wanted = Counter(map(key, {name.casefold() for name in distinct}))
        for index in np.flatnonzero(positions < 0):
            spelling = key(distinct[index])
            if among_known[spelling] == among_wanted[spelling] == 1:
                positions[index] = loose[spelling]
                respelled[distinct[index]] = known[loose[spelling]]
    return positions[codes], respelled
