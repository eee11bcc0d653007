"""Work out the columns that some metrics name, for each group of a summary's cells, and no others."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

import polars as pl

from calibrant.monitor.kinds.kind import MEANS, MOMENTS
from calibrant.monitor.kinds.metric import Formulas
from calibrant.monitor.metrics.calibration import CALIBRATION_FITS
from calibrant.monitor.metrics.order import COVERAGE, ORDER_STATISTICS
from calibrant.monitor.metrics.periods import band_of
from calibrant.monitor.metrics.ranking import RANKING
from calibrant.monitor.metrics.scans import Scan, scan_groups
from calibrant.monitor.summary import Summary, roll_up

SCANS = (RANKING, CALIBRATION_FITS, ORDER_STATISTICS, COVERAGE)
NUMBER = "group_number"


@dataclass(frozen=True)
class Derivation:
    """Some named formulas, in `steps` that each use only earlier ones and the `inputs`."""

    steps: list[dict[str, pl.Expr]]
    inputs: set[str]

    @classmethod
    def of(cls, wanted: Iterable[str], formulas: Mapping[str, pl.Expr]) -> "Derivation":
        uses: dict[str, set[str]] = {}
        inputs, waiting = set(), set(wanted)
        while waiting:
            if (name := waiting.pop()) in formulas:
                named = columns_of([formulas[name]])
                uses[name] = named & formulas.keys()
                waiting |= named - uses.keys()
            else:
                inputs.add(name)
        order, steps = TopologicalSorter(uses), []
        order.prepare()
        while ready := order.get_ready():
            steps.append({name: formulas[name] for name in ready})
            order.done(*ready)
        return cls(steps, inputs)

    def apply(self, table: pl.LazyFrame) -> pl.LazyFrame:
        for step in self.steps:
            table = table.with_columns(**step)
        return table


def columns_of(expressions: Iterable[pl.Expr]) -> set[str]:
    return {name for expression in expressions for name in expression.meta.root_names()}


def totals(
    summary: Summary, keys: Sequence[str], wanted: Collection[str], bands: Sequence[float], is_pooled: bool
) -> pl.LazyFrame:
    """A row for each group, with the `wanted` sums and results of scans.

    `is_pooled` says that no two cells of a group have the same keys, or that they are single rows.
    """
    formulas = summary.declared.formulas
    scans = [scan for scan in SCANS if not set(scan.gives).isdisjoint(wanted)]
    sums = set(wanted).difference(*(scan.gives for scan in scans))
    of_bands = Derivation.of(sums, formulas.of_bands)
    of_bins = [scan for scan in scans if scan.table == "bins"]

    cells = summary.bins
    if formulas.cell_keys:
        read = of_bands.inputs.union(*(scan.reads for scan in of_bins))
        stored = Derivation.of(_poolable(read), formulas.of_cells).inputs
        cells = _cells(cells, (*keys, *formulas.cell_keys), stored, is_pooled)
    names, by = None, keys
    if of_bins and not summary.exact:  # the scans and the sums then share one read
        names, cells = _numbered(cells.collect(), keys)
        by = [NUMBER]
    found = _sums(cells, by, sums.difference(MOMENTS), formulas, bands)
    if moments := sums.intersection(MOMENTS):  # apart, so that their second pass holds few columns
        few = cells if summary.exact else _unbinned(cells, by, moments, formulas)
        merged = _sums(few, by, moments, formulas, bands).select(*by, *moments)
        found = found.join(merged.collect().lazy(), by, nulls_equal=True)
    if names is not None:
        found = found.join(names, NUMBER)
    for table in dict.fromkeys(scan.table for scan in scans):
        chosen, on = [scan for scan in scans if scan.table == table], by if table == "bins" else keys
        found = found.join(
            _scanned(summary, cells, on, chosen, is_pooled).lazy(), on, "left", nulls_equal=True
        )
    return found


def _numbered(cells: pl.DataFrame, keys: Sequence[str]) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """The groups, and the cells with their group's number, which is far quicker to group by than its names.

    A stored group's cells lie together, so its names are looked up once for each run of them.
    """
    differs = (pl.col(key).ne_missing(pl.col(key).shift()) for key in keys)
    starts = cells.select(pl.any_horizontal(pl.int_range(pl.len()) == 0, *differs)).to_series()
    runs = cells.select(keys).filter(starts)
    names = runs.unique().sort(keys).with_row_index(NUMBER)
    numbers = runs.join(names, keys, nulls_equal=True, maintain_order="left")[NUMBER]
    return names.lazy(), cells.with_columns(numbers.gather(starts.cum_sum() - 1)).lazy()


def _poolable(columns: Iterable[str]) -> list[str]:
    """With the means that moments are merged about, and the weight that means are merged by."""
    columns = {"weight", *columns}
    return sorted(columns if columns.isdisjoint(MOMENTS) else columns.union(MEANS))


def _cells(table: pl.LazyFrame, keys: Sequence[str], columns: Iterable[str], is_pooled: bool) -> pl.LazyFrame:
    columns = sorted(set(columns) - set(keys))
    return table.select(*keys, *columns) if is_pooled else roll_up(table, keys, columns)


def _unbinned(
    cells: pl.LazyFrame, keys: Sequence[str], moments: set[str], formulas: Formulas
) -> pl.LazyFrame:
    """Moments that come from plain sums are the same however the bins are pooled, so few cells will do."""
    if not formulas.cell_keys:
        return cells
    apart = [key for key in formulas.cell_keys if key != "bin"]
    return _cells(cells, [*keys, *apart], Derivation.of(_poolable(moments), formulas.of_cells).inputs, False)


def _sums(
    cells: pl.LazyFrame, keys: Sequence[str], sums: set[str], formulas: Formulas, bands: Sequence[float]
) -> pl.LazyFrame:
    of_bands = Derivation.of(sums, formulas.of_bands)
    columns = _poolable(of_bands.inputs)
    cells = Derivation.of(columns, formulas.of_cells).apply(cells)
    if of_bands.steps:
        cells = of_bands.apply(roll_up(cells, [*keys, band_of(bands).alias("band")], columns))
    return roll_up(cells, keys, _poolable(sums))


def _scanned(
    summary: Summary, bins: pl.LazyFrame, keys: Sequence[str], scans: Sequence[Scan], is_pooled: bool
) -> pl.DataFrame:
    """The scans of one table."""
    kind, table = summary.declared, scans[0].table
    read, cell_keys = {name for scan in scans for name in scan.reads}, (*keys, *kind.tables[table].keys)
    if table == "bins":
        cells = Derivation.of(read, kind.formulas.of_cells).apply(bins).select(*cell_keys, *read)
    else:
        cells = _cells(summary.tables[table], cell_keys, read, is_pooled)
    collected = cells.collect(engine="in-memory") if summary.exact else cells.collect().rechunk()
    return scan_groups(collected, keys, [scan.reduce for scan in scans], summary.exact)
