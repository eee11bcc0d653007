"""Propose that an amount with no outcome is a zero, by the test that a run applies."""

import polars as pl

from calibrant.monitor.onboarding.columns import SampledColumn
from calibrant.monitor.onboarding.draft import Draft
from calibrant.monitor.onboarding.events import MISSING
from calibrant.monitor.sources.absence import Absence


def propose(
    draft: Draft, time: SampledColumn, score: SampledColumn, outcome: SampledColumn, is_quantile: bool
) -> pl.Series:
    """The sampled outcomes, with their zeros. Days after the last outcome, or before the first, have none."""
    if len(time.date_formats) != 1:
        return outcome.numbers
    rows = pl.DataFrame({"day": time.days, "f": score.numbers, "y": outcome.numbers})
    f, y = pl.col("f"), pl.col("y")
    covered = pl.col("day").filter(y.is_not_null())
    is_covered = pl.col("day").is_between(covered.min(), covered.max())
    absence = Absence.of(*rows.filter(is_covered, f.is_not_null()).select(f, y))
    if absence.is_of_zeros(is_quantile):
        share = absence.absent / (absence.absent + absence.known)
        why = (
            f"hardly any outcome is 0, and the {share:.0%} of forecasts that have none look like days with nothing "
            'sold, so each is read as 0. If they are truly unknown, write "ignore".'
        )
        draft.guess(MISSING, "zero", why)
    is_filled = is_covered & (draft.get(MISSING) == "zero")
    return rows.select(y.fill_null(pl.when(is_filled).then(0))).to_series()
