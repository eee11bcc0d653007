"""Bring young days up to date from the rows of their new outcomes alone.

Those rows are summarised as they were and as they are, by the code that summarises whole days, and the stored sums
change by the difference.
"""

from collections.abc import Collection
from datetime import date
from functools import partial

import polars as pl

from calibrant.monitor.sources.days import tally_of
from calibrant.monitor.sources.lookups import read_news
from calibrant.monitor.store.packing import packs, summary_of
from calibrant.monitor.store.plan import Plan
from calibrant.monitor.store.staging import Chunk, saved, summarised, two_at_a_time
from calibrant.monitor.summary.amending import exchanged


def amend(plan: Plan) -> tuple[list[pl.DataFrame], Collection[date]]:
    """The amended days, in parts that a commit may adopt, and the days that must be read whole after all."""
    return _amend(plan, sorted(plan.amendable))


def _amend(plan: Plan, young: list[date]) -> tuple[list[pl.DataFrame], Collection[date]]:
    """Days with more new rows than memory should hold are taken half at a time."""
    assert plan.previous
    news = read_news(plan.batch_of(young), plan.previous.as_of, plan.changes.new_files)
    if news is None and len(young) == 1:
        return [], young
    if news is None:
        half = len(young) // 2
        (early, early_left), (late, late_left) = _amend(plan, young[:half]), _amend(plan, young[half:])
        return early + late, {*early_left, *late_left}
    days = plan.stored.join(news[0], on="day", how="semi", maintain_order="left")
    if days.is_empty():
        return [], ()
    before, after = two_at_a_time(partial(summarised, plan.model), news)
    amended = list(two_at_a_time(partial(_amended, plan, before, after), packs(days)))
    return amended, set(days["day"]).difference(*(each["day"] for each in amended))


def _amended(plan: Plan, before: Chunk, after: Chunk, days: pl.DataFrame) -> pl.DataFrame:
    is_own = pl.col("day").is_in(days["day"].to_list())
    summary, unsound = exchanged(
        summary_of(plan.folder, days), before.summary.filter(is_own), after.summary.filter(is_own)
    )
    tally = pl.concat([tally_of(days), after.tally, before.tally.with_columns(-pl.col("rows"))]).filter(
        is_own
    )
    is_sound = ~pl.col("day").is_in(sorted(unsound))
    chunk = Chunk(days["day"][0], tally.filter(is_sound), summary.filter(is_sound))
    return saved(plan.model, plan.folder, [chunk]).join(
        days.select("day", "source_rows", "repeats"), on="day"
    )
