"""Choose the column for each role: by its name, and then by how its values go with the scores."""

import math
from collections.abc import Callable, Iterable, Sequence

import polars as pl

from calibrant.monitor.onboarding.columns import Column, has_word, mostly

Test = Callable[[Column], bool]
Pair = tuple[Column, Column]

CLEAR = 4  # standard errors


def best(columns: Iterable[Column], *tests: Test) -> list[Column]:
    """Those that pass the first test that any of them passes."""
    columns = list(columns)
    return next((passed for test in tests if (passed := [column for column in columns if test(column)])), [])


def is_outcome_named(column: Column) -> bool:
    return column.says("truth", "event", "later")


def times(columns: Sequence[Column]) -> list[Column]:
    dates = (c for c in columns if c.date_formats and c.filled.len() > c.text.len() / 2)
    return best(
        dates,
        lambda c: c.says("scoring") and not is_outcome_named(c),
        lambda c: c.says("time") and not is_outcome_named(c),
        lambda c: True,
    )


def scores(columns: Sequence[Column]) -> list[Column]:
    numbers = [
        c
        for c in columns
        if c.is_number and not c.says("id", "earlier") and not c.numbers.is_in([0.0, 1.0]).all()
    ]
    found = best(
        numbers,
        lambda c: c.says("prediction") and c.is_share,
        lambda c: c.says("prediction"),
        lambda c: c.says("chance", "score") and c.is_share,
        lambda c: c.says("chance"),
        lambda c: c.is_share and sum(other.is_fractional and not other.is_share for other in numbers) < 3,
        lambda c: c.says("score"),
        lambda c: len(numbers) == 1,
    )
    return sorted(found, key=lambda c: c.name.endswith("0"))  # of a classifier's p_0 and p_1


def keys(ours: Sequence[Column], theirs: Sequence[Column]) -> list[Pair]:
    """One id if it names a single row on either side, or else as many of the shared columns as it takes."""
    ours, theirs = ([c for c in side if c.distinct and not c.is_fractional] for side in (ours, theirs))
    shared = [
        (a, b) for a in ours for b in theirs if _plain(a) == _plain(b) and not a.says("truth", "amount")
    ]
    named = [(a, b) for a in ours for b in theirs if a.says("id") and b.says("id")]
    shared.sort(key=lambda pair: (bool(pair[0].date_formats), -pair[0].distinct))
    named.sort(key=lambda pair: -pair[0].filled.is_in(pair[1].filled.unique().implode()).sum())
    for a, b in [*shared, *named[:1]]:
        if not a.date_formats and (is_unique([a]) or (is_unique([b]) and a.distinct > 50)):
            return [(a, b)]
    chosen: list[Pair] = []
    for pair in shared or named[:1]:
        if not chosen or _combinations([a for a, _ in (*chosen, pair)]) > _combinations(
            [a for a, _ in chosen]
        ):
            chosen.append(pair)
    return chosen


def is_unique(columns: Sequence[Column]) -> bool:
    return _combinations(columns) >= 0.97 * columns[0].text.len()


def _combinations(columns: Sequence[Column]) -> int:
    return pl.DataFrame({str(i): column.text for i, column in enumerate(columns)}).n_unique()


def _plain(column: Column) -> str:
    return "".join(filter(str.isalnum, column.name)).casefold()


def is_decision(column: Column) -> bool:
    """It records what was done with the score, which is no outcome."""
    values = column.labels.drop_nulls().unique() if column.is_label else ()
    return column.says("decision", "prediction") or any(has_word(value, "decision") for value in values)


def higher_label(column: Column, score: Column) -> tuple[str, float, float]:
    """The label whose rows score highest, by how many standard errors, and its share of the rows."""
    rows = pl.DataFrame({"label": column.labels, "score": score.numbers}).drop_nulls()
    rank, share = pl.col("score").rank() / pl.len(), pl.len() / rows.height
    z = (pl.col("rank").mean() - 0.5 - 0.5 / max(rows.height, 1)) * (12 * pl.len() / (1 - share)).sqrt()
    by_label = rows.with_columns(rank=rank).group_by("label").agg(z=z.fill_nan(0), share=share)
    found: tuple[str, float, float] = by_label.sort("z", "label").row(-1) if rows.height else ("", 0, 0)
    return found


def labels(columns: Sequence[Column], score: Column) -> list[Column]:
    """The columns that may be a probability's outcome. The one whose rate is nearest to the scores' is first."""
    candidates = [
        c for c in columns if c.is_label and not is_decision(c) and not c.says("earlier", "group", "id")
    ]
    found = {column: higher_label(column, score) for column in candidates}
    mean = max(score.numbers.to_frame().mean().item() or 0, 1e-9)
    gap = {column: abs(math.log(max(share, 1e-9) / mean)) for column, (_, _, share) in found.items()}
    likely = best(
        candidates,
        lambda c: c.says("truth", "event", "state") and found[c][1] > CLEAR,
        lambda c: c.says("truth", "event") and not c.says("later"),
        lambda c: (
            c.distinct == 2 and found[c][1] > CLEAR and gap[c] < math.log(1.5) and not _is_flag(c, score)
        ),
    )
    return sorted(likely, key=gap.__getitem__)


def _is_flag(column: Column, score: Column) -> bool:
    """A cutoff on the score splits it exactly."""
    rows = pl.DataFrame({"label": column.labels, "score": score.numbers}).drop_nulls().sort("score")
    return rows["label"].rle().len() <= 2


def amounts(columns: Sequence[Column], score: Column, is_own_table: bool) -> list[Column]:
    """The columns that may be a forecast's outcome. Another forecast looks like one, so a name is needed."""

    def is_alike(column: Column) -> bool:
        both = pl.DataFrame({"a": column.numbers, "b": score.numbers}).drop_nulls()
        r, ratio = both.select(
            r=pl.corr("a", "b"), ratio=pl.col("a").abs().sum() / pl.col("b").abs().sum()
        ).row(0)
        return bool((r or 0) > 0.1 and 0.33 < ratio < 3)

    numbers = [
        c for c in columns if c.is_number and not c.is_label and not c.says("earlier", "prediction", "id")
    ]
    return best(
        numbers,
        lambda c: c.says("truth") and (not score.is_share or is_alike(c)),
        lambda c: c.says("amount") and is_alike(c),
        lambda c: is_own_table and is_alike(c),
    )


def delays(time: Column, later: Column) -> pl.Series:
    if len(time.date_formats) != 1 or len(later.date_formats) != 1:
        return pl.Series(dtype=pl.Int64)
    return (later.days - time.days).dt.total_days().drop_nulls()


def outcome_times(columns: Sequence[Column], time: Column | None) -> list[Column]:
    """Beside the predictions, which `time` dates, only a name and the order of events tell which it is."""
    dates = [
        c for c in columns if c.date_formats and c.days.drop_nulls().n_unique() > 1
    ]  # not an export's stamp
    if time:
        return [
            c for c in dates if is_outcome_named(c) and not c.says("earlier") and mostly(delays(time, c) >= 0)
        ]
    return best(dates, is_outcome_named, lambda c: not c.says("scoring"))
