"""Turn the joined rows of some days into usable rows, and account for every one that is not."""

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.kinds.outputs import OUTPUTS
from calibrant.monitor.kinds.probability import with_cost
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.sources.repeats import IDS, OUTCOME_COLUMNS, TARGET, drop_repeats, hash_of
from calibrant.monitor.sources.screening import Reason, faults, split
from calibrant.monitor.sources.versions import fold_shadows
from calibrant.monitor.summary import Summary
from calibrant.monitor.summary.kernel import Coded, Combinations

TALLY = pl.Schema(
    {"day": pl.Date(), "of": pl.String(), "reason": pl.String(), "dated": pl.Date(), "rows": pl.Int64()}
)
"""What a summary lacks. `of` is arrivals (by `dated`), set_aside (by `reason`), shadow_rows, or one of `COUNTS`."""
COUNTS = ("unobserved", "outcomes", "matches", "targets")


def usable_days(rows: pl.DataFrame, model: Model) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Rows ready for `summarise`, and their `TALLY`."""
    events_only, outcome, observed = model.outcomes.is_events_only, pl.col("outcome"), pl.lit(True)
    matches = [matches_fingerprint(rows).with_columns(of=pl.lit("matches"))] if model.outcomes.path else []
    if "observed" in rows:
        # A declined case has no outcome, and may well have no exposure or cost either.
        observed, amounts = pl.col("observed").fill_null(False), pl.selectors.matches("^weight$|_cost$")
        rows = rows.with_columns(
            amounts.fill_null(pl.when(~observed).then(0)), outcome=pl.when(observed).then(outcome)
        )
    rows = drop_repeats(rows, events_only)
    kind, scores = kind_of(model), rows.select(OUTPUTS).columns or ["prediction"]
    rows = kind.outputs.as_whole(rows) if kind.outputs else rows
    rows, shadows = fold_shadows(rows) if "version" in rows else (rows, rows.clear())
    has_arrived = outcome != 0 if events_only and model.outcomes.time else outcome.is_not_null()
    tests = [(Reason.AMBIGUOUS, pl.col("ambiguous"))]
    tests += faults(kind, scores, rows.columns, is_long=bool(model.predictions.output))
    if model.outcomes.path:
        tests.append((Reason.NO_ID, pl.any_horizontal(IDS.is_null())))
    if model.outcomes.time:
        tests.append((Reason.UNDATED_OUTCOME, has_arrived & pl.col("outcome_day").is_null()))
    usable, unusable = split(rows, tests)

    dated = {"dated": "outcome_day"} if model.outcomes.time else {}
    tallies = [
        _tally("arrivals", rows.select("day", has_arrived.alias("counts"), **dated)),
        _tally("set_aside", unusable.select("day", "reason", counts=True)),
        _tally("outcomes", rows.select("day", counts=outcome.is_not_null())),
        _tally("unobserved", usable.select("day", counts=~observed)),
        _tally("shadow_rows", shadows.select("day", counts=True)),
    ]
    if "lead" in rows:
        tallies.append(_tally("targets", usable.select(TARGET).unique().select("day", counts=True)))
    if events_only:
        usable = usable.with_columns(outcome=pl.when(observed).then(outcome.fill_null(0)))
    if model.outcomes.omits_zeros:
        usable = usable.with_columns(outcome.fill_null(pl.when(observed, "is_mature").then(0)))
    if model.outcomes.time:
        usable = usable.with_columns(age=(pl.col("outcome_day") - pl.col("day")).dt.total_days())
    return with_cost(usable), pl.concat([TALLY.to_frame(), *tallies, *matches], how="diagonal")


def matches_fingerprint(rows: pl.DataFrame) -> pl.DataFrame:
    """For each `day` of some joined rows, a fingerprint (as `rows`) of which id has which outcome.

    It is a sum that wraps round, so it adds up as a count does. Should polars come to hash otherwise, a day is only
    read once more.
    """
    matched = rows.select("day", IDS, pl.selectors.by_name(OUTCOME_COLUMNS, require_all=False))
    if (matched := matched.drop_nulls("outcome")).is_empty():
        return TALLY.to_frame().select("day", "rows")
    hashes = pl.Series(hash_of(matched.drop("day"))).hash().reinterpret(signed=True)
    days = Combinations.by(Coded.of(matched["day"]))
    return days.values.with_columns(rows=days.sum(hashes.to_numpy()))


def _tally(of: str, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows that `counts` is true for, by the other columns."""
    if not rows["counts"].any():
        return TALLY.to_frame()
    groups = Combinations.by(*map(Coded.of, rows.filter("counts").drop("counts")))
    return groups.values.with_columns(of=pl.lit(of), rows=groups.sizes)


def day_counts(tally: pl.DataFrame, summary: Summary) -> pl.DataFrame:
    """A row for each day, with the counts that `History.days` describes."""
    n, known = pl.col("n"), summary.declared.has_outcome
    counts = summary.bins.group_by("day").agg(
        cells=pl.len(),
        rows=n.filter(ALL_ROWS).sum(),
        with_outcome=n.filter(ALL_ROWS & known).sum(),
        **{name: term.filter(ALL_ROWS & known).sum() for name, term in summary.declared.day_counts.items()},
    )
    added = (
        tally.lazy().group_by(pl.exclude("rows")).sum().filter(pl.col("rows") != 0).sort("dated", "reason")
    )
    listed = added.group_by("day").agg(
        arrivals=pl.struct("dated", "rows").filter(of="arrivals"),
        set_aside=pl.struct("reason", "rows").filter(of="set_aside"),
        **{name: pl.col("rows").filter(of=name).sum() for name in (*COUNTS, "shadow_rows")},
    )
    both = counts.join(listed, on="day", how="full", coalesce=True)
    return both.with_columns(
        pl.col("arrivals", "set_aside").fill_null([]), pl.selectors.numeric().fill_null(0)
    ).collect()


def tally_of(days: pl.DataFrame) -> pl.DataFrame:
    """The `TALLY` from which `day_counts` made these days."""
    lists = (
        days.select("day", name, of=pl.lit(name)).explode(name).drop_nulls(name).unnest(name)
        for name in ("arrivals", "set_aside")
    )
    counts = days.select("day", *COUNTS).unpivot(index="day", variable_name="of", value_name="rows")
    return pl.concat([TALLY.to_frame(), *lists, counts], how="diagonal")
