"""The order statistics of amounts: the median error, coverage and rank correlation."""

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Floats, exact_ratio, sum_by
from calibrant.monitor.kinds.kind import MEANS
from calibrant.monitor.metrics.scans import CellBatch, Figures, Scan

ERROR_STEP = 0.11  # the usual width of a stored error's step, as a share of the error
_OF_CLUSTERS = ("cluster_correlation", "cluster_m2_prediction", "cluster_m2_outcome")  # null for exact rows


def _of_rows(rows: CellBatch) -> Figures:
    weight, p, y = (rows[name] for name in ("weight", *MEANS))
    return {
        "median_error": np.mean(_middles(rows, np.abs(p - y), weight), axis=0),
        "rank_correlation": rows.correlation(rows.ranks(p, weight)[0], rows.ranks(y, weight)[0], weight),
        **dict.fromkeys(_OF_CLUSTERS, np.full(len(rows.sizes), np.nan)),
    }


def _of_clusters(cells: CellBatch) -> Figures:
    """The store keeps clusters of rows with like predictions and errors, at their means."""
    n, weight, error = cells["n"], cells["weight"], cells["error"]
    # Rounding restores the ties that averaging equal values blurs.
    p, y = (pl.Series(cells[name]).round_sig_figs(13).to_numpy() for name in MEANS)
    # A pile of zeros with a few small outcomes among them must stay one tie.
    level = np.where((n > 1) & (np.abs(y) < ERROR_STEP / 4 * np.abs(error)), 0, y)
    (p_rank,), (y_rank,) = cells.ranks(p, weight), cells.ranks(level, weight)
    # The more rows a cluster has, the nearer their mean rank lies to that of its whole bin.
    tie, bins = cells.ties(cells["bin"])
    middle = exact_ratio(sum_by(tie, weight * p_rank, bins.length), sum_by(tie, weight, bins.length))[tie]
    p_rank = middle + (p_rank - middle) / np.sqrt(n)

    def median(step: Floats) -> Floats:
        """Rows with one rounded error spread evenly about their mean size, unless it shows them to be equal."""
        inside = weight * (np.abs(error) == cells.each(step))
        below = weight * (np.abs(error) < cells.each(step))
        size, rows = cells.mean(np.abs(p - y), inside), cells.total(n * (inside > 0))
        width = np.where(np.abs(size - step) > 1e-6 * step, ERROR_STEP * step * (1 - 1 / rows), 0)
        return np.asarray(size + (cells.total(weight / 2 - below) / cells.total(inside) - 0.5) * width)

    return {
        "median_error": np.mean([median(step) for step in _middles(cells, np.abs(error), weight)], axis=0),
        "rank_correlation": cells.correlation(p_rank, y_rank, weight),
        "cluster_correlation": cells.correlation(p, y, weight),
        "cluster_m2_prediction": cells.total(weight * cells.centred(p, weight) ** 2),
        "cluster_m2_outcome": cells.total(weight * cells.centred(y, weight) ** 2),
    }


def _middles(cells: CellBatch, values: Floats, weight: Floats) -> list[Floats]:
    """The values on both sides of half the weight. They differ where it falls between two cells."""
    order = cells.order(values)
    (share, middle), rising = cells.shares(weight[order]), values[order]
    before = (cells.total(middle + share / 2 < half) for half in (0.5 - 1e-10, 0.5 + 1e-10))
    return [rising[cells.starts + count.astype(np.int64)] for count in before]


def _coverage(cells: CellBatch) -> Figures:
    """A stored error is rounded, but keeps its sign."""
    return {"share_covered": cells.mean((cells["error"] >= 0).astype(float), cells["weight"])}


# Apart, since each night's export wants it for every day and slice, and it needs no sorting.
COVERAGE = Scan(table="detail", reads=("weight",), gives=("share_covered",), reduce=_coverage)

ORDER_STATISTICS = Scan(
    table="detail",
    reads=("n", "weight", *MEANS),
    gives=("median_error", "rank_correlation", *_OF_CLUSTERS),
    reduce=lambda cells: _of_rows(cells) if cells.exact else _of_clusters(cells),
)
