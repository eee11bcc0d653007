"""The pack as an Excel workbook: a summary, then a sheet for each kind of table, with every model's rows."""

from collections.abc import Sequence
from datetime import datetime, time
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl
from xlsxwriter import Workbook

from calibrant.monitor.pack import Missing, ModelPack
from calibrant.monitor.slices import CROSS, MISSING, SLICE, slices_of
from calibrant.monitor.store import replace_file
from calibrant.reports import formats
from calibrant.reports.pack.exhibit import MODEL, Exhibit, text
from calibrant.reports.pack.model import model_parts
from calibrant.reports.pack.summary import basis, summary_exhibits
from calibrant.reports.wording.dating import made

WIDEST = 90  # characters
LINE = 15  # the height of one, in points
_HEADER = {"bold": True, "bottom": 1}
_WRAPPED = {"text_wrap": True, "valign": "top", "indent": 1}


def write_workbook(path: Path, packs: Sequence[ModelPack]) -> Path:
    sheets: dict[str, list[tuple[str, Exhibit]]] = {}
    notes, facts = [], []
    for exhibit in summary_exhibits(packs):
        sheets[exhibit.sheet] = [("", exhibit)]
        notes.append(("All", exhibit.sheet, exhibit.remark))
    for pack in packs:
        name = pack.scope.history.title
        facts += [(name, *fact) for fact in basis(pack).items()]
        for part in model_parts(pack):
            notes += [
                (name, part.title, part.lead),
                *((name, each.sheet, each.remark) for each in part.exhibits),
            ]
            for exhibit in part.exhibits:
                sheets.setdefault(exhibit.sheet, []).append((name, exhibit))
    for sheet, rows in {"Notes": [note for note in notes if note[2]], "Basis": facts}.items():
        table = pl.DataFrame(rows, ["model", "topic", "text"], orient="row")
        sheets[sheet] = [("", Exhibit(sheet, table, [MODEL, text("On", "topic"), text(sheet, "text")]))]

    file, scope = BytesIO(), packs[0].scope
    dated = made(*(pack.scope.model for pack in packs))
    with Workbook(file, {"in_memory": True}) as book:
        # Dated by the data and not the clock, so that the same inputs give the same file.
        created = datetime.combine(max(pack.scope.history.as_of for pack in packs), time())
        book.set_properties({"title": "Model risk pack", "created": created})
        for sheet, exhibits in sheets.items():
            _write_sheet(
                book, sheet, f"{sheet}: predictions {dated} {formats.span(scope.first, scope.last)}", exhibits
            )
    replace_file(path, file.getvalue())
    return path


def _write_sheet(book: Workbook, name: str, title: str, exhibits: Sequence[tuple[str, Exhibit]]) -> None:
    sheet = book.add_worksheet(name)
    sheet.add_write_handler(str, _write_text)
    sheet.write(0, 0, title, book.add_format({"bold": True, "font_size": 13}))
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    # Why a table is missing stands where the table would.
    gaps = [f"{model}. {exhibit.remark}" for model, exhibit in exhibits if isinstance(exhibit.rows, Missing)]
    sheet.write_column(1, 0, gaps)
    tables = [
        exhibit.rows.with_columns(model=pl.lit(model)) if model else exhibit.rows
        for model, exhibit in exhibits
        if not isinstance(exhibit.rows, Missing) and len(exhibit.rows)
    ]
    if not tables:
        sheet.write(len(gaps) + 2, 0, "None.")
        return
    table = _with_totals_named(_with_plain_values(pl.concat(tables, how="diagonal_relaxed")))
    fields = [MODEL, *(field for _, exhibit in exhibits for field in exhibit.fields)]
    cells = {key: cell for field in fields for key, cell in field.cells.items() if key in table}
    table = table.select(pl.col(key).alias(heading) for key, (heading, _) in cells.items())
    _write_table(book, sheet, len(gaps) + 2, table, dict(cells.values()))


def _with_plain_values(table: pl.DataFrame) -> pl.DataFrame:
    """Crossed values are written as their columns are: north × web, under region × channel."""
    if not set(SLICE) <= set(table.columns):
        return table
    values = [CROSS.join(value or MISSING for value in each.values) or None for each in slices_of(table)]
    return table.with_columns(value=pl.Series(values, dtype=pl.String))


def _with_totals_named(table: pl.DataFrame) -> pl.DataFrame:
    """So that nobody adds a total to its parts."""
    if "band" in table:
        own = pl.col("grade") if "grade" in table else None
        table = table.with_columns(
            grade=pl.when(pl.col("band").is_null()).then(pl.lit("All bands")).otherwise(own)
        )
    return table.with_columns(pl.col("^segment$").cast(pl.String).fill_null("All rows"))


def _write_table(
    book: Workbook, sheet: Any, top: int, table: pl.DataFrame, notations: dict[str, str]
) -> None:
    styles: dict[Any, Any] = {
        heading: {"num_format": notation, "align": "left" if notation == "@" else "right", **_WRAPPED}
        for heading, notation in notations.items()
    }
    table.write_excel(book, sheet, position=(top, 0), column_formats=styles, freeze_panes=(top + 1, 1))
    sheet.repeat_rows(top)
    for place, column in enumerate(table):
        is_text = column.dtype == pl.String
        longest = max(map(len, column.drop_nulls()), default=0) if is_text else 10
        sheet.set_column(place, place, min(max(longest, len(column.name) + 2) + 3, WIDEST))
        heading = book.add_format(
            {**_HEADER, "align": "left" if is_text else "right", "indent": 1 if is_text else 2}
        )
        sheet.write(top, place, column.name, heading)
    # Not every spreadsheet makes room for wrapped text by itself.
    lengths = table.select(pl.max_horizontal(pl.col(pl.String).str.len_chars())).to_series()
    for row, length in enumerate(lengths, top + 1):
        if length > WIDEST:
            sheet.set_row(row, LINE * (1 + length // (WIDEST - 10)))


def _write_text(sheet: Any, row: int, column: int, *text_and_format: Any) -> Any:
    """Left to itself, XlsxWriter makes a formula of =1+1 or {=1+1}, and a link of an address."""
    return sheet.write_string(row, column, *text_and_format)
