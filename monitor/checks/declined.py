"""Do events fall off a cliff at the cutoff?"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from calibrant.monitor.checks.findings import DeclinedReadAsGood
from calibrant.monitor.checks.rhythm import offsets
from calibrant.monitor.checks.scores import read_cells
from calibrant.monitor.history import History
from calibrant.monitor.kinds import Analysis, kind_of
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.summary.sampling import as_sampled

WINDOWS = (365, 30)  # mature days: a long one for rare events, a short one for a recent change
STANDARD_ERRORS = 4


def declined_read_as_good(history: History, cells: pl.DataFrame) -> Iterator[DeclinedReadAsGood]:
    """Declined cases have no outcome. Read as good ones, they do better than those just under the cutoff."""
    if not kind_of(history.model).offers(Analysis.CUTOFF):
        return
    if history.is_sampled:  # the rate of sampling may change at the cutoff, which is no cliff
        bins = as_sampled(history.summary.bins.filter(ALL_ROWS), is_sampled=True, by_bin=True)
        cells = read_cells(bins, kind_of(history.model))
    edge, n, mean, outcome = (cells[name].to_numpy() for name in ("bin", "n", "mean", "outcome"))
    sums, is_event = np.stack([n, n * (outcome == 1), n * mean]), outcome == 1
    day, mature = offsets(cells["day"], history.as_of), offsets(history.mature_days, history.as_of)
    for window in WINDOWS:
        judged = np.isin(day, mature[-window:]) & (outcome >= 0)
        eventless_top = edge[judged & (edge > edge[judged & is_event].max(initial=0))]
        cutoff = history.model.costs.current_cutoff or eventless_top.min(initial=2)
        rows, events, predicted = sums[:, judged & (edge >= cutoff)].sum(1)
        rows_under, events_under, predicted_under = sums[
            :, judged & (edge < cutoff) & (edge >= cutoff / 2)
        ].sum(1)
        if not (rows and events_under):
            continue
        # Were the two rates equal, this share of all the events would lie above the cutoff.
        share, both = rows / (rows + rows_under), events + events_under
        is_cliff = both * share - events > STANDARD_ERRORS * (both * share * (1 - share)) ** 0.5
        if is_cliff and events * predicted_under < 0.5 * predicted * events_under:
            yield DeclinedReadAsGood(
                opened=history.as_of, threshold=cutoff, observed=int(events), expected=predicted
            )
            return
