"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from contextlib import suppress
from itertools import islice
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from intact_service.datasets.layout import HEAD_LINES, find_header
from intact_service.datasets.options import ReadOptions
from intact_service.datasets.table import (
    Limits,
    RawTable,
    ambiguous,
    as_series,
    as_text,
    quoted,
    unreadable,
)
from intact_service.problems import Problem

MERGED_DOWNWARDS = rb'number-rows-spanned="(?!1")'


def read_workbook(data: bytes, options: ReadOptions, limits: Limits) -> RawTable:
    try:
        if data.startswith(b"PK"):
            _check_archive(zipfile.ZipFile(io.BytesIO(data)), limits)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(data)), options.sheet)
        limits.check_size(sheet.height - HEAD_LINES, sheet.width)
        grid: list[list[Any]] = sheet.to_python(preserve_errors=True, empty_as_none=True)
    except PasswordError:
        raise unreadable("The workbook has a password. Save a copy without one.") from None
    except (CalamineError, zipfile.BadZipFile) as error:
        if "limit exceeded" in str(error):
            message = "A sheet spans too many cells. Copy only the table to a new workbook."
            raise Problem(413, "too_large", message) from None
        message = "The file is an archive or a damaged workbook. Unpack it, or save it again."
        raise unreadable(message) from None

    top, left = sheet.start or (0, 0)
    rows = [(top + i, row) for i, row in enumerate(grid, 1) if any(map(_is_filled, row))]
    del rows[max(len(rows) - (options.skip_footer or 0), 0) :]
    head = islice(rows, HEAD_LINES + (options.header_line or 0))
    lines = [(number, [as_text(_value(cell)) or "" for cell in row]) for number, row in head]
    (header_line, names), notes = find_header(lines, options)
    # A cell merged down several rows is stored in the first, and is the value of them all.
    with suppress(MergedCellsNotSupported):
        for (first, j), (last, right) in sheet.merged_cell_ranges:
            if first >= header_line and j == right and 0 <= j - left < sheet.width:
                for row in grid[first - top + 1 : last - top + 1]:
                    row[j - left] = grid[first - top][j - left]
    body = [row for number, row in rows if number > header_line]
    columns = [as_series([_value(row[j]) for row in body]) for j in range(len(names))]
    return RawTable(names, columns, notes, laid_out=True)


def _check_archive(archive: zipfile.ZipFile, limits: Limits) -> None:
    limits.check_unpacked(sum(member.file_size for member in archive.filelist))
    # calamine cannot tell where these lie, so all but their first rows would be read as missing.
    if "content.xml" in archive.namelist() and re.search(
        MERGED_DOWNWARDS, archive.read("content.xml")
    ):
        raise unreadable(
            "The OpenDocument file has cells that are merged downwards. Unmerge and fill them, or "
            "save it as .xlsx."
        )


def _choose_sheet(workbook: CalamineWorkbook, name: str | None) -> CalamineSheet:
    if name in workbook.sheet_names:
        return _load(workbook, name)
    shown = (
        _load(workbook, sheet.name)
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    )
    filled = [sheet for sheet in shown if sheet.start is not None]
    if not filled:
        raise unreadable("The workbook is empty.")
    tables = [sheet for sheet in filled if sheet.width > 1 and sheet.height > 1] or filled
    if name is not None or len(tables) > 1:
        names = ", ".join(quoted(sheet.name) for sheet in filled[:50])
        raise ambiguous("sheet", f"The workbook has the sheets {names}. Set sheet to one of them.")
    return tables[0]


def _load(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _is_filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def _value(cell: Any) -> Any:
    """An error such as #DIV/0! stays as its text, to be named if the column is used."""
    return cell.value if isinstance(cell, CellError) else cell
