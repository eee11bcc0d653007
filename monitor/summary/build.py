"""Reduce rows to a summary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from calibrant.monitor.edges import Binning
from calibrant.monitor.kinds import KINDS, Kind, KindName, Table
from calibrant.monitor.kinds.outputs import OUTPUTS, outputs_among
from calibrant.monitor.slices import SLICE
from calibrant.monitor.summary.kernel import Coded, Combinations, add_rows, arrays
from calibrant.monitor.summary.tables import Summary
from calibrant.monitor.summary.terms import with_weights


def segment_column(position: int) -> str:
    """Rows carry segments under these names, which no user's column can clash with."""
    return f"segment_{position}"


def summarise(
    rows: pl.DataFrame,
    kind: KindName,
    segments: Sequence[str] = (),
    *,
    extra_edges: tuple[float, ...] = (),
    exact: bool = False,
) -> Summary:
    """Summarise usable rows.

    Rows hold `day`, `prediction`, `outcome` (null for none) and a `segment_column` for each segment.
    They may hold `weight`, `age`, and `cost` (of misjudging the row) or `short_cost` and `long_cost`.
    Those of a kind with several outputs have been through its `as_whole`. An `exact` summary of them is of the
    whole alone: each output's would be as large again, so they are made one at a time.
    """
    tables = {}
    for name, table in KINDS[kind].tables.items():
        if exact and table.of_outputs:
            continue
        cells = pl.concat(
            (
                _per_row(own, segments, inner) if exact else per_slice(own, segments, inner, extra_edges)
            ).with_columns(**key)
            for own, inner, key in _parts(rows, KINDS[kind], table)
        )
        tables[name] = with_weights(cells) if table.implies_weights else cells
    return replace(Summary.of(kind, tables, exact), outputs=outputs_among(rows.columns))


def _parts(
    rows: pl.DataFrame, kind: Kind, table: Table
) -> Iterator[tuple[pl.DataFrame, Table, dict[str, pl.Expr]]]:
    """The rows that a table covers, how to sum them, and any key that they share: once, or for each output."""
    if not (kind.outputs and table.of_outputs):
        yield table.rows(rows), table, {}
        return
    for name in outputs_among(rows.columns):
        own = table.rows(kind.outputs.as_output(rows, name).drop(OUTPUTS))
        yield own, kind.outputs.each.tables[table.of_outputs], {"output": pl.lit(name)}


def add_summaries(one: Summary, other: Summary) -> Summary:
    """The summary of both sets of rows together."""
    both = Summary.of(
        one.kind, {name: pl.concat([one.tables[name], other.tables[name]]) for name in one.tables}
    )
    return Summary.of(one.kind, {name: both.merged(name).collect().lazy() for name in both.tables})


def outline(summary: Summary, table: str = "bins") -> pl.LazyFrame:
    """Bins merged into a few a slice and day, for what reads the whole history."""
    coarse = summary.tables[table].with_columns(bin=summary.declared.outline_bin)
    return Summary.of(summary.kind, summary.tables | {table: coarse}).merged(table).collect().lazy()


def per_slice(
    rows: pl.DataFrame, segments: Sequence[str], table: Table, extra_edges: tuple[float, ...] = ()
) -> pl.LazyFrame:
    """Sum the terms by day and the table's keys: for all rows, and then for each segment column."""
    keys = (_coded(rows, name, binning, extra_edges) for name, binning in table.keys.items())
    overall, formulas = Combinations.by(Coded.of(rows["day"]), *keys), table.terms(rows.columns)
    terms = arrays(rows.with_columns(**formulas).select(*formulas))
    tables = [add_rows(terms, overall).with_columns(value=None, segment=None)]
    for position, segment in enumerate(segments):
        cells = Combinations.by(Coded.of(rows[segment_column(position)].alias("value")), overall)
        tables.append(add_rows(terms, cells).with_columns(segment=pl.lit(segment)))
    return _stacked(tables)


def _coded(rows: pl.DataFrame, name: str, binning: Binning | None, extra_edges: tuple[float, ...]) -> Coded:
    if binning is None:
        return Coded.of(rows[name])
    steps = binning.steps(extra_edges)
    places = binning.index(rows[binning.column], steps).to_numpy()
    low, high = (int(places.min()), int(places.max())) if rows.height else (0, 0)
    return Coded(steps[low : high + 1].to_frame(name), places - low)


def _per_row(rows: pl.DataFrame, segments: Sequence[str], table: Table) -> pl.LazyFrame:
    keys = [_unrounded(rows[by.column]).alias(name) if by else name for name, by in table.keys.items()]
    terms = {name: term.fill_null(0) for name, term in table.terms(rows.columns).items()}
    cells = rows.select("day", *keys, n=pl.lit(1, pl.Int64), **terms)
    slices = [(None, None), *((name, rows[segment_column(i)]) for i, name in enumerate(segments))]
    return _stacked([cells.with_columns(segment=pl.lit(name), value=value) for name, value in slices])


def _unrounded(values: pl.Series) -> pl.Series:
    """Through text, a float32 0.7 becomes 0.7 and not 0.69999999, which is in the band below."""
    return (values.cast(pl.String) if values.dtype == pl.Float32 else values).cast(pl.Float64)


def _stacked(tables: list[pl.DataFrame]) -> pl.LazyFrame:
    labels = "day", pl.col(SLICE).cast(pl.String)
    return pl.concat(table.select(*labels, pl.exclude("day", *SLICE)) for table in tables).lazy()
