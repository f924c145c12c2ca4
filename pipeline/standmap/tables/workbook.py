"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Sequence

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from standmap.config.tables import TableFile
from standmap.errors import InputError
from standmap.tables.cells import MAX_CELLS, as_text
from standmap.tables.choice import choose
from standmap.tables.layout import Sheet, columns_found, find_header, lay_out
from standmap.tables.table import Table


def read_workbook(data: bytes, source: str, settings: TableFile, expect: Sequence[str]) -> Table:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
            and (settings.sheet or sheet.visible == SheetVisibleEnum.Visible)
        ]
        sheets: dict[str, Sheet] = {}

        def merit(name: str) -> tuple[int, ...]:
            cells = sheets.setdefault(name, _sheet(book, name, source)).cells
            return (
                (1, columns_found(cells[find_header(cells, settings, expect)], expect))
                if cells.size
                else (0,)
            )

        name = choose(names, merit, given=settings.sheet, setting="sheet", source=source)
        return lay_out(sheets.get(name) or _sheet(book, name, source), settings, expect)
    except CalamineError as error:
        raise InputError(
            f"{source} cannot be read as a workbook ({error}). Save it again, without a password."
        ) from None


def _sheet(book: CalamineWorkbook, name: str, source: str) -> Sheet:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    source = f"{source}, sheet {name!r}"
    if sheet.end is None:
        return Sheet(source, np.empty((0, 0), object))
    if (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
        raise InputError(f"{source} has over {MAX_CELLS:,} cells. Delete stray cells far from the table.")
    values = np.array(sheet.to_python(skip_empty_area=False), object)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        if top < values.shape[0] and left < values.shape[1]:
            values[top : bottom + 1, left] = values[top, left]
    typed = np.frompyfunc(lambda value: type(value) in (int, float), 1, 1)(values).astype(bool)
    return Sheet(source, np.frompyfunc(as_text, 1, 1)(values), typed)
