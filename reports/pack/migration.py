"""The migration matrix: a square in the document, and a row for each cell in the workbook."""

from dataclasses import replace

import numpy as np
import polars as pl

from calibrant.monitor.arrays import share
from calibrant.monitor.pack import Migration, Missing, ModelPack
from calibrant.reports import formats
from calibrant.reports.bands import band_span
from calibrant.reports.formats import Cell
from calibrant.reports.pack.exhibit import COUNT, P_VALUE, RATE, ROWS, Exhibit, day, number, text
from calibrant.reports.page import TableColumn, table
from calibrant.reports.terms import terms_of

SIGNIFICANT = 0.05
MOST_COLUMNS = 16  # that fit across a page


def band_names(pack: ModelPack) -> list[str]:
    bands = pack.tables["distribution"]
    assert not isinstance(bands, Missing)
    return [row.get("grade") or band_span(row, terms_of(pack.scope.model).tick) for row in bands.to_dicts()]


def migration_exhibits(pack: ModelPack) -> list[Exhibit]:
    if not isinstance(found := pack.migration, Migration):
        return [Exhibit("Migration matrix", found)] if found else []
    names = band_names(pack)
    cells = _cells(found, names)
    fields = [
        text("From", "start"),
        text("To", "end"),
        ROWS,
        number("Share", "share", RATE),
        number("z", "z"),
    ]
    note = (
        f"From the band on {formats.day(found.first)}, down the side, to that on {formats.day(found.last)}. A case "
        "that had an event in between is under Event, and any other with no score at the end under Exit. A marked "
        f"cell fails the stability test at {SIGNIFICANT:.0%}: it is fuller than its neighbour nearer the diagonal."
    )
    matrix = Exhibit("Migration matrix", cells, [*fields, number("p-value", "p_value", P_VALUE)], note)
    lower, upper = found.bandwidths
    tests = {"tests": cells["p_value"].count(), "failed": (cells["p_value"] < SIGNIFICANT).sum()}
    overall = {
        "first": found.first,
        "last": found.last,
        "n": int(found.totals.sum()),
        "lower": lower,
        "upper": upper,
    }
    fields = [day("Start", "first"), day("End", "last"), ROWS, number("Lower bandwidth", "lower")]
    fields += [number("Upper bandwidth", "upper"), number("Cells tested", "tests", COUNT)]
    note = "How far cases moved to less risk (lower) and to more (upper), where 1 is as far as they could."
    note += " A dash means that none moved that way." * bool(np.isnan([lower, upper]).any())
    return [
        replace(matrix, shown=_squares(cells, names, note=matrix.note, of=pack.scope.history.title)),
        Exhibit(
            "Migration bandwidths",
            pl.DataFrame([overall | tests]).fill_nan(None),
            [*fields, number("Failed", "failed", COUNT)],
            note,
        ),
    ]


def _cells(found: Migration, names: list[str]) -> pl.DataFrame:
    counts = np.column_stack([found.counts, found.defaults, found.exits])
    z, p = (np.pad(square, ((0, 0), (0, 2)), constant_values=np.nan) for square in (found.z, found.p_values))
    ends = pl.DataFrame({"start": names}).join(
        pl.DataFrame({"end": [*names, "Event", "Exit"]}), how="cross", maintain_order="left_right"
    )
    figures = {"n": counts.astype(int), "share": share(counts, found.totals[:, None]), "z": z, "p_value": p}
    return ends.with_columns(**{name: values.ravel() for name, values in figures.items()}).fill_nan(None)


def _squares(cells: pl.DataFrame, names: list[str], note: str, of: str) -> list[str]:
    """A long scale is dealt over several tables."""
    grid = dict(zip(names, (row.to_dicts() for row in cells.iter_slices(len(names) + 2)), strict=True))

    def column(place: int, title: str) -> TableColumn:
        def show(row: formats.Record) -> Cell:
            cell = grid[row["start"]][place]
            fails = cell["p_value"] is not None and cell["p_value"] < SIGNIFICANT
            part = formats.percent(cell["share"]) if cell["n"] else ""
            return Cell(formats.whole(cell["n"]), part, tone="warn" if fails else None)

        return TableColumn(title, show)

    starts = cells.group_by("start", maintain_order=True).agg(pl.sum("n"))
    ends = [column(*each) for each in enumerate([*names, "Event", "Exit"])]
    lead = text("From", "start", "words").column, ROWS.column
    return [
        table(
            "Migration matrix" + ", continued" * bool(at),
            cells,
            [*lead, *ends[at : at + MOST_COLUMNS]],
            "" if at else note,
            chosen=starts,
            of=of,
        )
        for at in range(0, len(ends), MOST_COLUMNS)
    ]
