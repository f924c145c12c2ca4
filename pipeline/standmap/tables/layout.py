"""Finding the table in a sheet: its header, and which rows under it are data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from standmap.config.tables import TableFile
from standmap.errors import InputError, listing
from standmap.tables.cells import each, name_key
from standmap.tables.numbers import is_blank, is_number
from standmap.tables.table import Table

HEADER_WITHIN = 100

_TOTAL = r"(grand |sub-? ?)?tota(l|ls|is|les|le|ux)|合 *计|总 *计|小 *计|合計|итого|всего|gesamt|summe"
_STATISTIC = r"sum|soma|suma|somme|mean|average|avg|m[eé]dia|promedio|moyenne|平均值?|min|max|sd|count"
_SUMMARY = re.compile(rf"(.{{1,30}} )?({_TOTAL})([ :(].{{0,30}})?|({_STATISTIC})( geral)? ?:?", re.IGNORECASE)
_JUST_TOTAL = re.compile(rf"({_TOTAL}):?", re.IGNORECASE)
_INITIALS = re.compile("min|max|sd", re.IGNORECASE)  # Alone, these are as likely a plot's name.
_UNIT = re.compile(
    r"[(\[（].*[)\]）]|([cdkm]?m[23²³]?|ha|k?g|mg|t|ft[23]?|in|%|°|deg(rees)?|years?|anos|n|stems|trees|units?)"
    r"( ?(c|co2e?))?([/ .·].{1,8})?",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(r"[#*`].*|.*[:：] .*|.*：.*|(\S+ ){3,}.*", re.DOTALL)


@dataclass
class Sheet:
    """Every cell of a file or sheet as text, from its first row on."""

    source: str
    cells: np.ndarray
    typed: np.ndarray | None = None


def columns_found(names: Sequence[str] | np.ndarray, expect: Sequence[str]) -> int:
    return len(set(map(name_key, expect)) & set(map(name_key, names)))


def find_header(cells: np.ndarray, settings: TableFile, expect: Sequence[str]) -> int:
    """The position of the row of column names. Titles and export details may stand above it."""
    if settings.header_row:
        return min(settings.header_row, len(cells)) - 1
    top = cells[:HEADER_WITHIN]
    filled = (top != "").sum(axis=1)
    found = [columns_found(row[row != ""], expect) for row in top] if expect else [0]
    wide = filled > np.median(filled[filled > 0]) / 2 if filled.any() else filled == 0
    if max(found):
        return max(range(len(top)), key=lambda index: (found[index], wide[index]))
    header = int(wide.argmax())
    # Group names or export details come before the fullest row of words.
    for index in range(header + 1, len(top)):
        if filled[index] > filled[header] and not any(map(is_number, top[index])):
            header = header if _is_units(top[index]) else index
        elif filled[index] > filled[header] or index > header + 10:
            break
    return header


def _is_units(row: np.ndarray) -> bool:
    if set("".join(row)) == {"-"}:
        return True
    written = [cell for cell in row if not is_blank(cell)]
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in written)
    return units * 2 > len(written) and not any(map(is_number, written))


def lay_out(sheet: Sheet, settings: TableFile, expect: Sequence[str]) -> Table:
    """The table of a sheet, without its titles, units, totals, footnotes and empty rows."""
    cells = sheet.cells
    filled = cells != ""
    if not filled.any():
        raise InputError(f"{sheet.source} is empty.")
    header = find_header(cells, settings, expect)
    names = cells[header].copy()
    if header and columns_found([*names, *cells[header - 1][names == ""]], expect) > columns_found(
        names, expect
    ):
        names = np.where(names == "", cells[header - 1], names)  # A name merged over two header rows.
    data = np.flatnonzero(filled.any(axis=1))
    data = data[data > header]

    notes, units = [], {}
    if len(data) > 1 and _is_units(cells[data[0]]) and any(map(is_number, cells[data[1:20]].ravel())):
        units = dict(zip(names, cells[data[0]], strict=True))
        notes.append(f"{sheet.source}: row {data[0] + 1} holds units, not data.")
        data = data[1:]
    first = cells[data, filled[data].argmax(axis=1)]
    for kind, skipped in _not_data(cells, filled, header, data, first).items():
        if len(skipped):
            notes.append(f"{sheet.source}: skipped row {listing(skipped + 1)} as {kind}.")
            data = data[~np.isin(data, skipped)]
    if not len(data):
        raise InputError(f"{sheet.source} has no rows of data under its header, row {header + 1}.")

    used = np.flatnonzero((names != "") | filled[data].any(axis=0))
    part = np.ix_(data, used)
    return Table(
        source=sheet.source,
        settings=settings,
        columns=list(names[used]),
        cells=cells[part],
        rows=data + 1,
        typed=None if sheet.typed is None else sheet.typed[part],
        units=units,
        notes=notes,
    )


def _not_data(
    cells: np.ndarray, filled: np.ndarray, header: int, data: np.ndarray, first: np.ndarray
) -> dict[str, np.ndarray]:
    """The rows that only look like data, by kind. `first` is each row's first written cell."""
    alike = data[first == cells[header, filled[header].argmax()]]
    repeats = alike[(cells[alike] == cells[header]).all(axis=1)]

    labelled = each(lambda cell: len(cell) < 80 and bool(_SUMMARY.fullmatch(cell)), first, bool)
    foot, footnotes = len(data), []
    while foot:
        alone = filled[data[foot - 1]].sum() == 1 and filled[header].sum() > 1
        if alone and _FOOTNOTE.fullmatch(first[foot - 1][:200]):
            footnotes.append(data[foot - 1])
        elif not labelled[foot - 1]:
            break
        foot -= 1
    if labelled[foot:].sum() == 1 and _INITIALS.fullmatch(first[foot:][labelled[foot:]][0]):
        foot = len(data)
    if cells.shape[1] > 1:  # As in "plot 7, Total, ...".
        labelled |= each(lambda cell: bool(_JUST_TOTAL.fullmatch(cell)), cells[data, 1], bool)
    # "Total" can also be a name or a category. Then its row is as full as the others, or the word recurs.
    totals = data[:0]
    if labelled.any() and foot:
        always = filled[data[:foot][~labelled[:foot]]].all(axis=0)
        gaps = ~filled[data][:, always].all(axis=1)
        closing = np.arange(len(data)) >= foot
        closing[foot:] &= ~np.isin(first[foot:], first[:foot][labelled[:foot]])
        totals = data[labelled & (gaps | closing)]
    return {"a repeated header": repeats, "totals": totals, "a footnote": np.array(footnotes[::-1], int)}
