"""Declined cases have no outcome. Read as good ones, they make a looser cutoff look right."""

from collections.abc import Iterator

import polars as pl

from calibrant.monitor.data_checks.finding import Finding
from calibrant.monitor.history import History
from calibrant.monitor.text import number

WINDOWS = (365, 30)  # mature days: a long one for rare events, a short one for a recent change
STANDARD_ERRORS = 4


def read_as_good(history: History, scores: pl.DataFrame) -> Iterator[Finding]:
    """Events fall off a cliff at the cutoff: cases above it do better than those just under it."""
    if history.model.kind != "probability":
        return
    for window in WINDOWS:
        cells = scores.filter(pl.col("day").is_in(history.mature_days.tail(window).implode())).drop_nulls(
            "outcome"
        )
        cutoff = history.model.costs.current_cutoff or _start_of_eventless_top(cells)
        if cutoff is None:
            continue
        n, events, predicted = _totals(cells.filter(pl.col("bin") >= cutoff))
        n_under, events_under, predicted_under = _totals(
            cells.filter(pl.col("bin").is_between(cutoff / 2, cutoff, "left"))
        )
        if not (n and events_under):
            continue
        # Were the two rates equal, this many of all the events would lie above the cutoff.
        share, both = n / (n + n_under), events + events_under
        is_cliff = both * share - events > STANDARD_ERRORS * (both * share * (1 - share)) ** 0.5
        if is_cliff and events * predicted_under < 0.5 * predicted * events_under:
            yield Finding(
                "declined read as good",
                history.as_of,
                f"Cases scored {number(cutoff)} or more show {events:,.0f} {history.model.event_name} where "
                f"{predicted:,.0f} were predicted, a lower rate than the cases just under them. Declined cases "
                "are probably being read as good ones. Set `observed` to the condition for a case that can "
                "have an outcome.",
                blocks_advice=True,
            )
            return


def _start_of_eventless_top(cells: pl.DataFrame) -> float | None:
    top = cells.filter(pl.col("bin") > pl.col("bin").filter(outcome=1).max())
    start: float | None = top.select(pl.min("bin")).item()
    return start


def _totals(cells: pl.DataFrame) -> tuple[float, ...]:
    return cells.select(
        pl.sum("n"), events=pl.col("n").filter(outcome=1).sum(), predicted=pl.sum("sum_p")
    ).row(0)
