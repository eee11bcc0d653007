"""Propose how outcomes find their predictions, and how long they take."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from calibrant.monitor.errors import UsageError
from calibrant.monitor.onboarding import picks
from calibrant.monitor.onboarding.columns import Column, mostly
from calibrant.monitor.onboarding.draft import OPEN, Choices, Setting
from calibrant.monitor.onboarding.sample import Sample, matched

USUAL_HORIZONS = (7, 14, 30, 45, 60, 90, 120, 180, 270, 365)


@dataclass(frozen=True)
class Pick:
    """A role's `column`, if one was found, and the setting that says so."""

    column: Column | None
    setting: Setting


@dataclass(frozen=True)
class Join:
    """The outcomes' `columns`, row by row beside the sampled predictions. No `ids`: they are one table."""

    columns: list[Column]
    time: Pick
    ids: list[Column] = field(default_factory=list)
    is_matched: pl.Series | None = None
    settings: tuple[Setting, ...] = ()


def pick(key: str, sample: Sample, given: str | None, found: Sequence[Column], holds: str) -> Pick:
    if given:
        return Pick(sample[given], Setting(key, sample[given].name))
    if not found:
        return Pick(None, Setting(key, OPEN, f"name the column that holds {holds}."))
    others = "".join(f" It could also be {column.name!r}." for column in found[1:4])
    return Pick(found[0], Setting(key, found[0].name, f"it holds {holds}.{others}"))


def _outcome_time(sample: Sample, found: Sequence[Column], given: Choices) -> Pick:
    return pick("outcomes.time", sample, given.outcome_time, found, "when each outcome became known")


def in_one_table(scored: Sample, rest: list[Column], time: Pick, given: Choices) -> Join:
    later = _outcome_time(scored, picks.outcome_times(rest, time.column) if time.column else [], given)
    unique = [column.name for column in rest if column.says("id") and column.distinct == column.text.len()]
    ids = [scored[name].name for name in given.id] or unique[:1]
    why = "" if given.id else "it names each case, so a row that is exported twice counts once."
    return Join(rest, later, settings=(Setting("predictions.id", _one_or_all(ids), why),) if ids else ())


def joined(scored: Sample, known: Sample, time: Pick, score: Pick, given: Choices) -> Join:
    pairs = _keys(scored, known, time, score, given)
    ours, theirs = [a for a, _ in pairs], [b for _, b in pairs]
    free = [column for column in known.columns if column not in theirs]
    # A forecast's own day, where it is part of the id, is also the day on which its outcome is known.
    target = [b for a, b in pairs if a.date_formats and a is not time.column]
    later = _outcome_time(known, picks.outcome_times(free, None) or target, given)
    beside = matched(known, ours, theirs, later.column) if pairs else None
    if not (beside and beside[theirs[0].name].distinct):
        tried = f" {_one_or_all([c.name for c in ours])!r} matched nothing." if pairs else ""
        why = f"name the column, or the list of columns, by which outcomes find their predictions.{tried}"
        ids = [Setting(f"{side}.id", OPEN, why) for side in ("predictions", "outcomes")]
        blank = pl.repeat(None, scored.columns[0].text.len(), dtype=pl.String, eager=True)
        return Join(
            [Column(c.name, blank) for c in known.columns], later, [], blank.is_not_null(), tuple(ids)
        )
    is_matched = beside[theirs[0].name].text.is_not_null()
    why = (
        ""
        if given.id
        else f"it finds an outcome for {is_matched.sum() / is_matched.len():.1%} of the predictions."
    )
    settings = (
        Setting("predictions.id", _one_or_all([column.name for column in ours]), why),
        Setting("outcomes.id", _one_or_all([column.name for column in theirs])),
    )
    later = Pick(beside[later.column.name] if later.column else None, later.setting)
    later = Pick(None, later.setting) if _is_copy(later, time) else later
    return Join([beside[column.name] for column in free], later, ours, is_matched, settings)


def _keys(scored: Sample, known: Sample, time: Pick, score: Pick, given: Choices) -> list[picks.Pair]:
    if given.id or given.outcome_id:
        ours, theirs = given.id or given.outcome_id, given.outcome_id or given.id
        if len(ours) != len(theirs):
            raise UsageError("Give --id and --outcome-id the same number of times.")
        return [(scored[a], known[b]) for a, b in zip(ours, theirs, strict=True)]
    ours_free = [column for column in scored.columns if column is not score.column]
    pairs = picks.keys(ours_free, known.columns)
    dates = [[c for c in sample.columns if c.date_formats] for sample in (scored, known)]
    is_forecast = score.column is not None and not score.column.is_share
    is_short = not pairs or not (
        picks.is_unique([b for _, b in pairs]) or any(a.date_formats for a, _ in pairs)
    )
    if is_forecast and is_short and all(dates):  # the day that is forecast, under two names
        pairs.append((next((c for c in dates[0] if c is not time.column), dates[0][0]), dates[1][0]))
    return pairs


def _one_or_all(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names


def _is_copy(later: Pick, time: Pick) -> bool:
    """The outcomes repeat the prediction's own date, which says nothing of when they were known."""
    if not (later.column and later.setting.why and time.column):
        return False
    return picks.delays(time.column, later.column).unique().to_list() == [0]


def horizon(time: Column | None, join: Join, is_events_only: bool) -> Setting:
    key, later, ask = "horizon_days", join.time.column, "write the days that an outcome takes to be known."
    if not later:
        return Setting(key, 0, f"the outcomes have no dates, so 0 is only a guess. If they take time, {ask}")
    if join.is_matched is not None and not (join.ids and picks.is_unique(join.ids)):
        return Setting(key, OPEN, f"the ids do not pair each outcome with one prediction, so {ask}")
    if not (time and mostly((delays := picks.delays(time, later)) >= 0)):
        return Setting(key, OPEN, f"the dates do not show the delays, so {ask}")
    slowest = max(delays.filter(delays <= 1.25 * (delays.quantile(0.99, "higher") or 0)))  # stragglers aside
    span = (max(later.days.drop_nulls()) - min(time.days.drop_nulls())).days
    if slowest > 0.8 * span and delays.n_unique() > 3:
        return Setting(
            key, OPEN, f"the data covers {span} days, too few to show the longest delays, so {ask}"
        )
    why = f"nearly all outcomes so far came within {slowest} days."
    if is_events_only:
        why += (
            " An event that comes after the horizon does not count, so write the model's own if it differs."
        )
    return Setting(
        key, next((days for days in USUAL_HORIZONS if slowest <= days <= 1.2 * slowest), slowest), why
    )
