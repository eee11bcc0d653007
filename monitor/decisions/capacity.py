"""What a limited number of reviews a day can catch, and what more of them would return."""

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Flags, share
from calibrant.monitor.decisions.cost_curve import CostCurve, flagged

BANDS = 5
# A cutoff whose flags are this near the capacity fills it. The second figure lets advice already given stand.
SLACK = 0.1
STILL_SLACK = 0.03
OVERLOAD_Z = 3.3


def filling_cutoff(curve: CostCurve, reviews_per_day: int) -> int:
    """The column of the lowest cutoff that flags no more than this. Tied scores stay together."""
    return int((flagged(curve.whole.cases[0]) > reviews_per_day * curve.window.review_days).sum())


def capacity_floor(curve: CostCurve, is_open: bool) -> int:
    """The column of the lowest cutoff to advise. Volume wobbles, so one in use that nearly fits is kept."""
    costs = curve.costs
    if costs.capacity is None:
        return 0
    filling = filling_cutoff(curve, costs.capacity)
    if costs.current_cutoff is None:
        return filling
    current, slack = int(curve.position(costs.current_cutoff)[0]), STILL_SLACK if is_open else SLACK
    flags, room = curve.whole.cases[0, current:].sum(), costs.capacity * curve.window.review_days
    later_flags = curve.later.cases[0, current:].sum()
    later_room = room * curve.window.later_days / curve.window.days
    per_row = flags / max(curve.whole.rows[0, current:].sum(), 1)
    lasting = flags - room > OVERLOAD_Z * np.sqrt(room * per_row) and later_flags >= (1 + slack) * later_room
    overloaded = flags > (1 + slack) * room and (is_open or lasting)
    return filling if overloaded or flags < (1 - slack) * room else current


def review_bands(curve: CostCurve, capacity: int, unobserved: Flags) -> pl.DataFrame:
    """The first band is today's capacity, and each further one adds as many reviews again."""
    totals, days, costs = curve.whole, curve.window.review_days, curve.costs
    cuts = np.array([filling_cutoff(curve, band * capacity) for band in range(BANDS + 1)])
    cases = totals.event_cases, totals.event_cases + totals.non_event_cases, totals.cases
    events, known, rows = (flagged(counts[0])[cuts] for counts in cases)
    unseen = np.diff(flagged(totals.cases[0] * unobserved[0])[cuts]) > np.diff(rows) / 2
    precision, recall = (
        np.where(unseen, np.nan, share(np.diff(events), whole))
        for whole in (np.diff(known), totals.event_cases[0].sum())
    )
    break_even = (costs.review_cost or 0) / costs.catch_value if costs.catch_value else curve.formula
    bands = {
        "band": range(1, BANDS + 1),
        "cutoff": curve.edges[cuts[1:]],
        "reviews_per_day": np.diff(rows) / days,
        "total_per_day": rows[1:] / days,
        "precision": precision,
        "recall": recall,
        "break_even": np.full(BANDS, break_even or np.nan),
        "return_per_review": precision * (costs.catch_value or np.nan),
    }
    table = pl.DataFrame(bands, nan_to_null=True).with_columns(
        worthwhile=pl.col("precision") > pl.col("break_even")
    )
    return table.filter((pl.col("band") == 1) | (pl.col("reviews_per_day") > 0))
