"""Propose how outcomes find their predictions, and how long they take."""

from collections.abc import Sequence

import polars as pl

from calibrant.monitor.errors import UsageError
from calibrant.monitor.onboarding import picks
from calibrant.monitor.onboarding.columns import Column, mostly
from calibrant.monitor.onboarding.draft import Draft
from calibrant.monitor.onboarding.sample import Sample, matched

USUAL_HORIZONS = (7, 14, 30, 45, 60, 90, 120, 180, 270, 365)

Pair = tuple[Column, Column]


def alone(draft: Draft, scored: Sample) -> tuple[Sample, list[Pair]]:
    """The outcomes are beside the predictions already."""
    why = "it names each case, so a row that is exported twice counts once."
    for column in scored.columns:
        if column.says("id") and column.distinct == column.text.len() and not column.date_formats:
            draft.guess("predictions.id", column.name, why)
    return scored, []


def join(
    draft: Draft, scored: Sample, known: Sample, time: Column | None, score: Column | None
) -> tuple[Sample, list[Pair]]:
    """The outcomes row by row beside the sampled predictions, and the ids on either side, if any match."""
    if "outcomes.id" in draft:
        if len(draft["predictions.id"]) != len(draft["outcomes.id"]):
            raise UsageError("Give --id and --outcome-id the same number of times.")
        pairs = [
            (scored[a], known[b]) for a, b in zip(draft["predictions.id"], draft["outcomes.id"], strict=True)
        ]
    else:
        pairs = _keys([c for c in scored.columns if c is not score], known.columns)
        ours, theirs = ([c for c in sample.columns if c.date_formats] for sample in (scored, known))
        is_whole = pairs and (is_unique([b for _, b in pairs]) or any(a.date_formats for a, _ in pairs))
        if (
            score and not score.is_share and ours and theirs and not is_whole
        ):  # the day forecast, under two names
            pairs.append((next((c for c in ours if c is not time), ours[0]), theirs[0]))
    beside, found = matched(known, pairs, scored.columns[0].text.len())
    names = [[column.name for column in side] for side in zip(*pairs, strict=True)]
    if found:
        why = f"it finds an outcome for {found:.1%} of the predictions."
        draft.guess("predictions.id", names[0] if len(pairs) > 1 else names[0][0], why)
        draft.guess("outcomes.id", names[1] if len(pairs) > 1 else names[1][0], "")
    why = "name the columns by which outcomes find their predictions: best with --id, as other guesses rest on it."
    for key in ("predictions.id", "outcomes.id"):
        draft.ask(key, why + (f" {names[0]!r} matched nothing." if pairs else ""))
    return beside, [(a, beside[b.name]) for a, b in pairs if found]


def _keys(ours: Sequence[Column], theirs: Sequence[Column]) -> list[Pair]:
    """One id if it names a single row on either side, or else as many of the shared columns as it takes."""
    pairs = [(a, b) for a in ours for b in theirs if all(c.distinct and not c.is_fractional for c in (a, b))]
    shared = [
        (a, b) for a, b in pairs if "".join(a.words) == "".join(b.words) and not a.says("truth", "amount")
    ]
    shared.sort(key=lambda pair: (bool(pair[0].date_formats), -pair[0].distinct))
    named = [(a, b) for a, b in pairs if a.says("id") and b.says("id")]
    named.sort(key=lambda pair: -pair[0].filled.is_in(pair[1].filled.unique().implode()).sum())
    for a, b in [*shared, *named[:1]]:
        if not a.date_formats and (is_unique([a]) or (is_unique([b]) and a.distinct > 50)):
            return [(a, b)]
    candidates = shared or named[:1]
    told_apart = [_combinations([a for a, _ in candidates[: i + 1]]) for i in range(len(candidates))]
    return [pair for i, pair in enumerate(candidates) if i == 0 or told_apart[i] > told_apart[i - 1]]


def is_unique(columns: Sequence[Column]) -> bool:
    return _combinations(columns) >= 0.97 * columns[0].text.len()


def _combinations(columns: Sequence[Column]) -> int:
    return pl.DataFrame({str(i): column.text for i, column in enumerate(columns)}).n_unique()


def horizon(draft: Draft, time: Column | None, later: Column | None, ids: Sequence[Column]) -> None:
    key, ask = "horizon_days", "write the days that an outcome takes to be known."
    if not (time and later):
        return draft.guess(
            key, 0, f"the outcomes have no dates, so 0 is only a guess. If they take time, {ask}"
        )
    if ids and not is_unique(ids):
        return draft.ask(key, f"ids are scored again and again, so the delays cannot show it: {ask}")
    if not mostly((delays := picks.delays(time, later)) >= 0):
        return draft.ask(key, f"the dates do not show the delays, so {ask}")
    slowest = max(delays.filter(delays <= 1.25 * (delays.quantile(0.99, "higher") or 0)))  # stragglers aside
    span = (max(later.days.drop_nulls()) - min(time.days.drop_nulls())).days
    if slowest > 0.8 * span and delays.n_unique() > 3:
        return draft.ask(key, f"the data covers {span} days, too few to show the longest delays, so {ask}")
    why, most = f"nearly all outcomes so far came within {slowest} days.", 1.2 * slowest
    if draft.get("outcomes.missing") == "negative":
        why += " A later event does not count, so write the model's own horizon if it differs."
        most = 1.5 * slowest  # a sample holds few events, and so misses the slowest
    return draft.guess(key, next((days for days in USUAL_HORIZONS if slowest <= days <= most), slowest), why)
