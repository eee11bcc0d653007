"""What becomes of a stored day when the sources no longer hold all of it.

1. Retention takes the oldest days, so a loss that runs from the oldest day onward *freezes* those days.
2. A small loss elsewhere is a correction, and so are rows that moved to another day. The day is restated.
3. Any other loss *holds* the day: it is frozen, and an incident says so.
"""

from datetime import date

import polars as pl

from calibrant.monitor.history import OBSERVED, DayStatus
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.slices import SLICE
from calibrant.monitor.sources.screening import Reason
from calibrant.monitor.store.plan import Plan
from calibrant.monitor.store.state import scan_table

CORRECTION_SHARE = 0.05  # of the most that the day ever held. One row is always a correction.

LOSSES = {"lost_rows": "predictions", "lost_outcomes": "outcomes", "lost_events": "events"}
"""What corrections have taken from a day so far, and the count that each was taken from."""

_OF_OUTCOMES = [Reason.UNKNOWN_LABEL.value, Reason.BAD_OUTCOME.value, Reason.UNDATED_OUTCOME.value]
_COUNTS = ("predictions", "outcomes", "events", "unobserved")


def judge_losses(plan: Plan, stored: pl.DataFrame, remade: pl.DataFrame) -> pl.DataFrame:
    """For each stored day: whether it is `frozen` and `held` tonight, and its `LOSSES` if it is restated."""
    days = _with_losses_tonight(plan, stored, remade)
    tonight = {name: pl.col(f"{name}_tonight") for name in LOSSES}
    in_all = {name: (pl.col(name) + more).clip(0) for name, more in tonight.items()}
    allowed = {name: CORRECTION_SHARE * (pl.col(count) + pl.col(name)) for name, count in LOSSES.items()}
    is_small = pl.all_horizontal(in_all[name] <= allowed[name].clip(1) for name in LOSSES)

    # A day that was not read again has neither lost nor regained anything.
    is_unread = pl.col("day").is_in(sorted(set(plan.days["day"]) - set(remade["day"])))
    is_accepted = pl.col("day").is_in(sorted(plan.changes.moved)) & ~pl.col("frozen")
    has_lost = (
        pl.when(is_unread).then("frozen").otherwise((pl.max_horizontal(*tonight.values()) > 0) & ~is_accepted)
    )
    # As columns, since an expression is worked out again wherever it is used.
    days = days.with_columns(has_lost=has_lost, is_oldest=_runs_from_oldest(has_lost, is_unread))
    has_lost, is_oldest = pl.col("has_lost"), pl.col("is_oldest")
    is_purged = is_oldest | _predates_feed(plan) | (is_unread & ~pl.col("held"))
    # Frozen for a cancelled loan, a young day would never mature.
    is_mature = pl.col("status") != DayStatus.YOUNG
    is_frozen = has_lost & (is_unread | ~is_small | (is_oldest & is_mature) | _predates_feed(plan))
    # But where the day before it is frozen too, the purge has begun on it.
    is_frozen |= (
        has_lost & is_oldest & is_frozen.shift(fill_value=False) & (pl.max_horizontal(*tonight.values()) > 1)
    )
    days, is_frozen = days.with_columns(is_frozen=is_frozen), pl.col("is_frozen")
    return days.select(
        "day",
        frozen=is_frozen,
        held=is_frozen & ~is_purged,
        **{
            name: pl.when(is_unread | is_frozen).then(name).when(is_accepted).then(0).otherwise(lost)
            for name, lost in in_all.items()
        },
    )


def _runs_from_oldest(has_lost: pl.Expr, is_unread: pl.Expr) -> pl.Expr:
    # Days that never had an outcome cannot show that a purge of outcomes has passed over them.
    has_kept_rows = pl.col("lost_rows_tonight") <= 0
    in_run = has_lost.cum_min() | (has_kept_rows & (has_lost | (pl.col("outcomes") == 0)).cum_min())
    # Retention spares the newest days. What thins out every day is an erasure or a fault.
    is_gone = pl.when(is_unread).then("frozen").otherwise(pl.col("predictions_now").fill_null(0) == 0)
    follows_gone_days = is_gone.shift(fill_value=True).cum_min()
    return in_run & (~(in_run & has_lost).last() | follows_gone_days)


def _with_losses_tonight(plan: Plan, stored: pl.DataFrame, remade: pl.DataFrame) -> pl.DataFrame:
    """A gain is a negative loss. Deleting repeats or unusable rows is no loss, and nor is a new label."""
    outcomes = plan.model.outcomes
    lacking = OBSERVED - pl.col("outcomes" if outcomes.omits_zeros else "with_outcome")
    now = _with_predictions(remade).select("day", pl.col(_COUNTS).name.suffix("_now"), lacking_now=lacking)
    days = _with_predictions(stored).join(now, on="day", how="left", maintain_order="left")
    fall = {name: pl.col(name) - pl.col(f"{name}_now").fill_null(0) for name in _COUNTS}
    if outcomes.path:  # new outcomes must not hide the loss of old ones
        days = days.join(_new_arrivals(stored, remade), on="day", how="left", maintain_order="left")
        new = pl.col("new_arrivals").fill_null(0)
        if not outcomes.is_events_only:  # where a new one may instead be an old one, revised
            suspects = days.filter(new > 0, fall["outcomes"] + new > 0)
            is_proved = pl.col("day").is_in(_days_that_lost_outcomes(plan, suspects, remade))
            new = (
                pl.when(is_proved | pl.col("frozen"))
                .then(pl.min_horizontal(new, pl.col("lacking_now") - fall["outcomes"]))
                .otherwise(0)
            )
        fall |= {name: fall[name] + new for name in ("outcomes", "events")}
    newly_declined = (-fall["unobserved"]).clip(0)
    is_revised = pl.col("day").is_in(sorted(plan.changes.only_revised)) & ~pl.col("frozen")
    lost_outcomes = pl.when(is_revised).then(0).otherwise(fall["outcomes"] - newly_declined)
    return days.with_columns(
        lost_rows_tonight=fall["predictions"],
        # In a feed of events, a row that says there was none tells no more than its absence.
        lost_outcomes_tonight=pl.lit(0) if outcomes.is_events_only else lost_outcomes,
        lost_events_tonight=pl.min_horizontal(
            fall["events"], pl.max_horizontal(fall["predictions"], lost_outcomes)
        ),
    )


def _with_predictions(days: pl.DataFrame) -> pl.DataFrame:
    """The usable ones. A row that is set aside for its outcome still has its prediction."""
    reason, rows = (pl.element().struct.field(name) for name in ("reason", "rows"))
    for_outcome = pl.col("set_aside").list.eval(rows * reason.is_in(_OF_OUTCOMES)).list.sum()
    return days.with_columns(predictions=pl.col("rows") + for_outcome)


def _new_arrivals(stored: pl.DataFrame, remade: pl.DataFrame) -> pl.DataFrame:
    """The outcomes dated after all that the last run could have seen. A feed may run some days behind."""
    newest = stored["arrivals"].explode().struct.field("dated").max()
    seen_to = pl.min_horizontal("known_to", pl.lit(newest, pl.Date))
    arrivals = remade.select("day", "arrivals").join(stored.select("day", "known_to"), on="day")
    arrivals = arrivals.explode("arrivals").unnest("arrivals").filter(pl.col("dated") > seen_to)
    return arrivals.group_by("day").agg(new_arrivals=pl.sum("rows"))


def _days_that_lost_outcomes(plan: Plan, stored: pl.DataFrame, remade: pl.DataFrame) -> list[date]:
    """The days on which a row has surely lost its outcome: some cell now has more rows without one.

    Neither an arrival nor a revision can do that, while the predictions and the settings are the same.
    """
    remade = remade.join(stored, on=["day", "signature", "settings"], how="semi")
    if remade.is_empty():
        return []

    def lacking(days: pl.DataFrame) -> pl.LazyFrame:
        cells = scan_table(plan.folder, plan.model.kind, "bins", days).filter(
            ~kind_of(plan.model).has_outcome
        )
        return cells.join(days.lazy(), on=["day", "part"], how="semi").select(
            "day", *SLICE, "bin", pl.col("n").cast(pl.Int64)
        )

    before = lacking(stored.join(remade, on="day", how="semi")).with_columns(-pl.col("n"))
    rises = pl.concat([lacking(remade), before]).group_by("day", *SLICE, "bin").sum()
    return rises.filter(pl.col("n") > 0).select("day").unique().collect()["day"].to_list()


def _predates_feed(plan: Plan) -> pl.Expr:
    """The day had an outcome older than any that their source now holds. A purge of outcomes goes by their dates."""
    if not (plan.model.outcomes.path and plan.model.outcomes.time):
        return pl.lit(False)
    oldest = pl.col("arrivals").list.eval(pl.element().struct.field("dated")).list.min()
    first = pl.lit(plan.survey.outcomes["day"].min(), pl.Date)
    return (oldest < first).fill_null(oldest.is_not_null())
