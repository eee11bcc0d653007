"""Reduce rows to sums by day, input and bin. No id and no free text gets through."""

import zlib
from collections.abc import Iterator, Sequence
from enum import StrEnum, auto
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from calibrant.monitor.inputs.grid import FINEST_SHIFT, number_at, ordinal
from calibrant.monitor.sources.features import Values
from calibrant.monitor.summary.kernel import Arrays, Coded, Combinations

MOST_BINS = 64  # of one input on one day: so many ranges of numbers, and so many texts
LEAST_ROWS = 5  # must share a value on one day before the value itself is kept
COMMON_SHARE = 0.01  # and of a number, this share of the day's rows
LONGEST_LABEL = 80
DIGESTS = 4096  # too few to point to a person
BLOCK_VALUES = 65_536  # are sorted at a time, to stay in the processor's cache

_NO_NUMBER = int(ordinal(np.array([np.inf]))[0])


class Form(StrEnum):
    NUMBER = auto()
    DAYS = auto()  # a date, as the days before the prediction
    TEXT = auto()
    NULL = auto()
    ABSENT = auto()  # the source has no such column


KEYS = pl.Schema(
    {
        "day": pl.Date(),
        "feature": pl.String(),
        "form": pl.String(),
        "low": pl.Float32(),  # the numbers from `low` to `high`, both included
        "high": pl.Float32(),
        "label": pl.String(),  # null for text that is too rare to keep
        "digest": pl.Int16(),  # lets a rare text be counted under the label that another day has kept
    }
)
SCORE_SUMS = ("n", "weight", "predicted")
"""Over all usable rows: their count, Σ w and Σ w × prediction."""
OUTCOME_SUMS = ("known", "known_weight", "expected", "observed")
"""The same over the rows that have an outcome, and Σ w × outcome."""


def sum_inputs(rows: pl.DataFrame, features: Sequence[str]) -> pl.DataFrame:
    """`KEYS` and both sets of sums, for usable rows. A day's cells do not depend on the days read with it."""
    if not rows["day"].is_sorted():
        rows = rows[np.argsort(rows["day"].to_physical().to_numpy(), kind="stable")]
    terms, twins = _terms(rows)
    inputs = [Values.of_input(rows, place, name) for place, name in enumerate(features)]
    days = Coded.of(rows["day"])
    others = pl.concat(_other_cells(values, days, terms) for values in inputs)
    cells = pl.concat(
        [KEYS.to_frame(), _without_rare_texts(others), *_number_cells(inputs, days, terms)],
        how="diagonal_relaxed",
    )
    for name, twin in twins.items():
        cells = cells.with_columns(col(twin).alias(name))
    sums = dict.fromkeys((*SCORE_SUMS, *OUTCOME_SUMS), pl.Float64()) | {"n": pl.Int64(), "known": pl.Int64()}
    return cells.select(*KEYS, *sums).cast(pl.Schema({**KEYS, **sums}))


def _terms(rows: pl.DataFrame) -> tuple[Arrays, dict[str, str]]:
    """What each row adds; and the sums that equal others, and so need only be copied."""
    weight, known = col("weight") if "weight" in rows else pl.lit(1.0), col("outcome").is_not_null()
    terms = {"weight": weight, "predicted": weight * col("prediction"), "observed": weight * col("outcome")}
    terms |= {"known": known, "known_weight": weight * known, "expected": terms["predicted"] * known}
    twins = {} if "weight" in rows else {"weight": "n", "known_weight": "known"}
    if not rows["outcome"].has_nulls():
        twins = {"known": "n"} | twins | {"known_weight": "weight", "expected": "predicted"}
    needed = rows.select(
        term.cast(pl.Float64).fill_null(0).alias(name) for name, term in terms.items() if name not in twins
    )
    return {column.name: column.to_numpy() for column in needed}, twins


def _number_cells(inputs: Sequence[Values], days: Coded, terms: Arrays) -> Iterator[pl.DataFrame]:
    numeric = [values for values in inputs if values.numbers is not None]
    arrays = [values.numbers for values in numeric if values.numbers is not None]
    parts, ends = [], np.flatnonzero(np.diff(days.codes, prepend=-1, append=-1))
    for first, end in pairwise(ends.tolist()):
        of_day = {name: term[first:end] for name, term in terms.items()}
        at_a_time = max(BLOCK_VALUES // (end - first), 1)
        for start in range(0, len(arrays), at_a_time):
            cells = _binned(np.stack([each[first:end] for each in arrays[start : start + at_a_time]]), of_day)
            parts.append(
                cells | {"input": cells["input"] + start, "day": np.full(len(cells["n"]), days.codes[first])}
            )
    if parts:
        found = pl.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
        yield found.drop("input").with_columns(
            day=days.values["day"].gather(found["day"]),
            feature=pl.Series([each.name for each in numeric]).gather(found["input"]),
            form=pl.Series([(Form.DAYS if each.is_date else Form.NUMBER).value for each in numeric]).gather(
                found["input"]
            ),
        )


def _binned(numbers: NDArray[np.float32], terms: Arrays) -> dict[str, NDArray[Any]]:
    """The cells of one day, whose `numbers` are by input and row."""
    rows = numbers.shape[1]
    # Sorting each value with its row in the low half is several times as fast as an argsort.
    packed = ordinal(np.fmin(numbers, np.float32("inf"))).astype(np.int64) << 32 | np.arange(rows)
    packed.sort()
    ordered, order = (packed >> 32).astype(np.int32), packed.ravel() & 0xFFFFFFFF
    # Neighbours share a bin when they differ only in the bits that are dropped.
    differences = np.full(ordered.shape, 0xFFFFFFFF, np.uint32)
    differences[:, 1:] = ordered[:, 1:] ^ ordered[:, :-1]
    shifts = np.full(len(numbers), FINEST_SHIFT)
    if rows > MOST_BINS:
        too_many = np.partition(differences, -MOST_BINS - 1)[:, -MOST_BINS - 1]
        shifts = np.frexp(too_many)[1].clip(FINEST_SHIFT, 23)  # a bin never spans more than a doubling
    is_start = differences >= (1 << shifts).astype(np.uint32)[:, None]
    common = _common_runs(ordered, max(LEAST_ROWS, int(COMMON_SHARE * rows)))
    starts = np.union1d(np.flatnonzero(is_start), common[common < ordered.size])

    which, first = starts // rows, ordered.ravel()[starts].astype(np.int64)
    dropped = np.where(np.isin(starts, common[0]), 0, (1 << shifts[which]) - 1)
    cells = {"input": which, "low": number_at(first & ~dropped), "high": number_at(first | dropped)}
    cells |= {"n": np.diff(starts, append=ordered.size)}
    cells |= {name: np.add.reduceat(term.take(order), starts) for name, term in terms.items()}
    return {name: column[first < _NO_NUMBER] for name, column in cells.items()}


def _common_runs(ordered: NDArray[np.int32], least: int) -> NDArray[np.intp]:
    """The starts and the ends, in the flattened array, of the runs of `least` equal values or more."""
    begins_one = np.zeros(ordered.shape, bool)
    if ordered.shape[1] >= least:
        begins_one[:, : 1 - least] = ordered[:, least - 1 :] == ordered[:, : 1 - least]
    changes = np.flatnonzero(np.diff(begins_one.ravel(), prepend=False))
    return np.stack([changes[::2], changes[1::2] + least - 1])


def _other_cells(values: Values, days: Coded, terms: Arrays) -> pl.DataFrame:
    """A cell for each text, and one for the nulls."""
    rest = slice(None) if values.numbers is None else np.flatnonzero(np.isnan(values.numbers))
    day = days.codes[rest]
    label = np.zeros(len(day), np.uint8) if values.codes is None else values.codes[rest]
    cells = Combinations.by(Coded(days.values, day), Coded(values.labels.to_frame("label"), label))
    blank = Form.ABSENT if values.is_absent else Form.NULL
    sums = pl.DataFrame({"n": cells.sizes} | {name: cells.sum(term[rest]) for name, term in terms.items()})
    form = pl.when(col("label").is_null()).then(pl.lit(blank.value)).otherwise(pl.lit(Form.TEXT.value))
    return _commonest(cells.values.hstack(sums)).with_columns(feature=pl.lit(values.name), form=form)


def _commonest(cells: pl.DataFrame) -> pl.DataFrame:
    """On a day with very many texts, all but the commonest become one, which is empty."""
    if cells["label"].n_unique() <= MOST_BINS:
        return cells
    is_rare = col("n").rank("max", descending=True).over("day") > MOST_BINS
    is_pooled = is_rare & col("label").is_not_null() & (pl.count("label").over("day") > MOST_BINS)
    label = pl.when(is_pooled).then(pl.lit("")).otherwise("label")
    return cells.with_columns(label=label).group_by("day", "label").sum()


def _without_rare_texts(cells: pl.DataFrame) -> pl.DataFrame:
    digests = {text: zlib.crc32(text.encode()) % DIGESTS for text in cells["label"].unique() if text}
    is_kept = (col("n") >= LEAST_ROWS) & col("label").str.len_chars().is_between(1, LONGEST_LABEL)
    return cells.with_columns(
        digest=col("label").replace_strict(digests, default=None, return_dtype=pl.Int16),
        label=pl.when(is_kept).then("label"),
    )
