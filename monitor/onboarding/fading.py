"""Without dates, outcomes that are still to come show only as a fall towards the newest days."""

from dataclasses import dataclass
from datetime import date

import polars as pl

STANDARD_ERRORS = 4
USUAL_COVERAGE = 0.8  # of the older days' share of rows with an outcome
USUAL_EVENTS = 0.5  # of their event rate. A smaller fall may be real, and is the drift alarm's business.


@dataclass(frozen=True)
class Fading:
    """Predictions made `since` a day have `found` events, or else outcomes, where earlier days suggest `due`."""

    of_events: bool
    since: date
    found: float
    due: float

    def __str__(self) -> str:
        return (
            f"{'The event rate falls away' if self.of_events else 'Outcomes thin out'} towards the newest days: "
            f"predictions dated since {self.since} have {self.found:,}, where the earlier days suggest {self.due:,.0f}."
        )


def find_fading(days: pl.DataFrame) -> Fading | None:
    """Each `day`, in order, has the rows `observed` and those `with_outcome`, and its `events` and those `expected`."""
    signs = ((False, "with_outcome", "observed", USUAL_COVERAGE), (True, "events", "expected", USUAL_EVENTS))
    for of_events, found, basis, least in signs:
        falls = _falls(days.select("day", found=found, basis=basis), least)
        if falls.height:
            return Fading(of_events, *falls.row(0))
    return None


def _falls(days: pl.DataFrame, least: float) -> pl.DataFrame:
    """Days from which on far fewer were `found`, for their `basis`, than before. The clearest comes first.

    Each day is tried as a change point, by a binomial test with overdispersion.
    """
    found, basis = pl.col("found"), pl.col("basis")
    came, exposure = found.cum_sum(reverse=True), basis.cum_sum(reverse=True)
    earlier_rate, share = (found.sum() - came) / (basis.sum() - exposure), exposure / basis.sum()
    # Days differ by more than chance. Steps from one to the next measure that, and leave out the trend.
    usual = basis * found.sum() / basis.sum()
    dispersion = (((found - usual) / usual.sqrt()).diff().pow(2).mean() / 2).clip(1)
    z = (found.sum() * share - came) / (dispersion * found.sum() * share * (1 - share)).sqrt()
    splits = days.filter(basis > 0).select(
        "day", came=came, due=earlier_rate * exposure, exposure=exposure, z=z
    )
    clear = splits.slice(1).filter(pl.col("z").fill_nan(0) > STANDARD_ERRORS)
    # Capped at what was predicted, so that the end of a spike is no fall.
    is_deep = (pl.col("came") < least * pl.min_horizontal("due", "exposure")).any()
    return clear.filter(is_deep).sort("z", descending=True).select("day", "came", "due")
