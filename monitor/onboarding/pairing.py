"""Propose the columns by which outcomes find their predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

from calibrant.monitor.errors import UsageError
from calibrant.monitor.onboarding import picks
from calibrant.monitor.onboarding.columns import SampledColumn, combinations, is_unique, mostly
from calibrant.monitor.onboarding.draft import Draft
from calibrant.monitor.onboarding.sample import Sample, matched

MIN_IDS = 50  # a column with fewer values is a category, even if it names one row of the outcomes


@dataclass(frozen=True)
class Pair:
    """A column of the predictions, and one of the outcomes that may hold the same thing."""

    ours: SampledColumn
    theirs: SampledColumn

    @property
    def is_same_name(self) -> bool:
        return "".join(self.ours.words) == "".join(self.theirs.words)

    @property
    def is_id_named(self) -> bool:
        return all(c.is_named("id") and not c.is_named("position") for c in (self.ours, self.theirs))

    @property
    def is_row_number(self) -> bool:
        """Cases that were numbered in order have real ids, which show as such where the outcomes quote them."""
        return self.theirs.counts_rows or (self.ours.counts_rows and not self.is_id_named)

    @property
    def overlap(self) -> int:
        return int(self.ours.filled.unique().is_in(self.theirs.filled.unique().implode()).sum())

    def agrees(self, beside: Sample) -> bool:
        """Its two columns say the same of the rows that a join has put side by side."""
        return mostly((self.ours.ids == beside[self.theirs.name].ids).drop_nulls())


Key = list[Pair]


def name_cases(draft: Draft, scored: Sample, version: SampledColumn | None) -> None:
    """Where the outcomes are beside the predictions already, an id only serves to find repeats."""
    why = "it names each case, so a row that is exported twice counts once."
    for column in scored.columns:
        is_id = column.is_named("id") and not (column.date_formats or column.is_named("position"))
        cases = combinations([column, version]) if version else column.distinct
        if is_id and cases == column.text.len():
            draft.guess("predictions.id", column.name, why)


def join(draft: Draft, scored: Sample, known: Sample, score: SampledColumn | None) -> tuple[Sample, Key]:
    """The outcomes row by row beside the sampled predictions, and the key, if any rows match."""
    if "outcomes.id" in draft:
        if len(draft["predictions.id"]) != len(draft["outcomes.id"]):
            raise UsageError("Give --id and --outcome-id the same number of times.")
        names = zip(draft["predictions.id"], draft["outcomes.id"], strict=True)
        key = [Pair(scored[ours], known[theirs]) for ours, theirs in names]
        beside, share = _beside(scored, known, key)
        return beside, _as_joined(key, beside) if share else []

    pairs = _possible_pairs([c for c in scored.columns if c is not score], known.columns)
    # The day forecast often goes under two names. An event's date, though, is no part of its id.
    is_forecast = (
        not (score and score.is_share) or "predictions.issued" in draft or "predictions.lead" in draft
    )
    keys = _keys(pairs, scored, known, is_forecast)
    key, *others = keys or [[]]
    beside, share = _beside(scored, known, key)
    rivals = [other for other in others if not all(pair.agrees(beside) for pair in other)]
    if not key:
        doubt = "no column of the predictions seems to be in the outcomes."
    elif rivals:
        doubt = f"rows can be joined by {', or by '.join(map(_in_words, [key, *rivals[:3]]))}, with different results."
    elif not share:
        doubt = f"joining by {_in_words(key)} matches nothing."
    elif key[0].is_row_number and not _is_borne_out(key[0], pairs, beside, score):
        doubt = f"{key[0].theirs.name!r} only numbers the rows, so it would pair them by their place in each file."
        beside, share = _beside(scored, known, [])
    else:
        why = f"it finds an outcome for {share:.1%} of the predictions."
        draft.guess("predictions.id", _setting([pair.ours for pair in key]), why)
        draft.guess("outcomes.id", _setting([pair.theirs for pair in key]), "")
        return beside, _as_joined(key, beside)
    remedy = "Name the columns that identify a case: best with --id and --outcome-id, as other guesses rest on them."
    draft.ask("predictions.id", f"{doubt} {remedy}")
    draft.ask("outcomes.id", "name the outcomes' columns that match `predictions.id`.")
    return beside, _as_joined(key, beside) if share else []


def _beside(scored: Sample, known: Sample, key: Key) -> tuple[Sample, float]:
    return matched(known, [(pair.ours, pair.theirs) for pair in key], scored.columns[0].text.len())


def _as_joined(key: Key, beside: Sample) -> Key:
    return [Pair(pair.ours, beside[pair.theirs.name]) for pair in key]


def _setting(columns: Sequence[SampledColumn]) -> str | list[str]:
    return [column.name for column in columns] if len(columns) > 1 else columns[0].name


def _in_words(key: Key) -> str:
    return " and ".join(f"{pair.ours.name!r} = {pair.theirs.name!r}" for pair in key)


def _possible_pairs(ours: Sequence[SampledColumn], theirs: Sequence[SampledColumn]) -> list[Pair]:
    """Those of one name, and those both named as ids. The likeliest comes first."""
    ours, theirs = ([c for c in side if c.distinct and not c.is_fractional] for side in (ours, theirs))
    pairs = [Pair(a, b) for a in ours for b in theirs]
    pairs = [p for p in pairs if p.is_id_named or (p.is_same_name and not p.ours.is_named("truth", "amount"))]
    # A column with a namesake is matched to another only if that one names a single outcome, as `id` to `loan_id`.
    with_namesake = {p.ours for p in pairs if p.is_same_name}
    pairs = [p for p in pairs if p.is_same_name or p.ours not in with_namesake or is_unique([p.theirs])]
    return sorted(pairs, key=lambda p: (not p.is_id_named, not p.is_same_name, -p.overlap))


def _keys(pairs: Sequence[Pair], scored: Sample, known: Sample, is_forecast: bool) -> list[Key]:
    """Every plausible key, the likeliest first. A row number is the last resort, to be borne out or asked about."""
    real = [p for p in pairs if not p.is_row_number]
    if ids := _whole_ids(real):
        return [[pair] for pair in ids]
    composites = _composites(real, scored, known, is_forecast)
    row_numbers = [[pair] for pair in pairs if pair.is_row_number][:1]
    is_whole = composites and is_unique([pair.theirs for pair in composites[0]])
    return composites if is_whole else row_numbers or composites


def _whole_ids(pairs: Sequence[Pair]) -> list[Pair]:
    """Columns that name a single row on one side or the other."""
    undated = [p for p in pairs if not p.ours.date_formats]
    ids = picks.first_passing(
        [p for p in undated if p.overlap] or [p for p in undated if p.is_same_name],
        lambda p: is_unique([p.ours]) and p.is_id_named,
        lambda p: is_unique([p.theirs]) and p.is_id_named and p.ours.distinct > MIN_IDS,
        lambda p: is_unique([p.ours]),
        lambda p: is_unique([p.theirs]) and p.ours.distinct > MIN_IDS,
    )
    ids = picks.first_passing(ids, lambda p: p.is_same_name, lambda p: True)
    return [pair for pair in ids if 2 * pair.overlap >= max(other.overlap for other in ids)]


def _composites(pairs: Sequence[Pair], scored: Sample, known: Sample, is_forecast: bool) -> list[Key]:
    """As many of the shared columns as it takes to tell rows apart, with each plausible pair of dates."""
    shared = [p for p in pairs if p.is_same_name] or [p for p in pairs if p.overlap][:1]
    undated = sorted((p for p in shared if not p.ours.date_formats), key=lambda p: -p.ours.distinct)
    key: Key = []
    for pair in undated:
        if not key or combinations([p.ours for p in (*key, pair)]) > combinations([p.ours for p in key]):
            key.append(pair)
    needs_date = len(undated) < len(shared) or (
        is_forecast and not (key and is_unique([p.theirs for p in key]))
    )
    dates = [Pair(a, b) for a in picks.days_forecast(scored.columns) for b in known.columns if b.date_formats]
    dates = picks.first_passing(dates, lambda p: not p.theirs.is_named("later"), lambda p: True)
    dates = [
        p for p in dates if p.is_same_name or not any(o.is_same_name and o.ours is p.ours for o in dates)
    ]
    if needs_date and dates:
        return [[*key, pair] for pair in dates]
    return [key] if key else []


def _is_borne_out(
    numbering: Pair, pairs: Sequence[Pair], beside: Sample, score: SampledColumn | None
) -> bool:
    """An id that counts the rows is a real one if the other shared columns, or else the outcomes, fit under it."""
    if not numbering.is_id_named:
        return False
    if witnesses := [p for p in pairs if p.is_same_name and p is not numbering and not p.ours.date_formats]:
        return all(pair.agrees(beside) for pair in witnesses)
    if not score:
        return False
    others = [c for c in beside.columns if c.name != numbering.theirs.name and not c.date_formats]
    return any(picks.goes_with(column, score) for column in others)
