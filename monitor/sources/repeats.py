"""Leave one row for each id, day and lead."""

from functools import reduce
from operator import xor

import numpy as np
import polars as pl
from numpy.typing import NDArray

from calibrant.monitor.errors import DataError
from calibrant.monitor.kinds.outputs import OUTPUTS
from calibrant.monitor.summary.shadows import SHADOWS

IDS = pl.selectors.starts_with("id_")
TARGET = pl.selectors.by_name("day", "target", require_all=False) | IDS
"""What an outcome belongs to. Forecasts of it at several leads are different cases."""
CASE = TARGET | pl.selectors.by_name("lead", require_all=False)
OUTCOME_COLUMNS = ("outcome", "outcome_day", "outcome_time")


def drop_repeats(rows: pl.DataFrame, events_only: bool) -> pl.DataFrame:
    """The latest prediction stands. Where time cannot tell which that is, the row is marked `ambiguous`."""
    rows = rows.with_columns(ambiguous=False)
    key = rows.select(CASE).columns
    if len(key) == 1:
        return rows
    key += ["version"] if "version" in rows else []
    # Repeats are rare, and sorting hashes finds the suspects far faster than grouping every row.
    hashes = hash_of(rows.select(key))
    ordered = np.sort(hashes)
    repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    if repeated.is_empty():
        return rows
    suspect = pl.lit(pl.Series(hashes)).is_in(repeated.implode()) & pl.all_horizontal(IDS.is_not_null())
    repeats = rows.filter(suspect)
    if "time" in rows:
        repeats = repeats.filter(pl.col("time") == pl.max("time").over(key))
    # In long form, the outputs of one prediction may lie in several files.
    repeats = repeats.with_columns(OUTPUTS.fill_null(OUTPUTS.max().over(key))).with_columns(
        pl.when(SHADOWS.n_unique().over(key) == 1).then(SHADOWS),  # a shadow's doubt is its own
        ambiguous=pl.struct(pl.selectors.exclude(*key, *OUTCOME_COLUMNS, "^input_.*$", SHADOWS))
        .n_unique()
        .over(key)
        > 1,
    )
    standing = _first_event(repeats) if events_only else _latest_outcome(repeats, key)
    return pl.concat([rows.filter(~suspect), standing.unique(key, keep="first")])


def hash_of(columns: pl.DataFrame) -> NDArray[np.uint64]:
    """Twice as fast as `hash_rows`, which first lays each row out as bytes."""
    return reduce(xor, (column.hash(seed).to_numpy() for seed, column in enumerate(columns)))


def _first_event(repeats: pl.DataFrame) -> pl.DataFrame:
    """An event comes first, then a label that may have been one, then any other."""
    outcome = pl.col("outcome").fill_null(0)
    dates = ["outcome_day"] if "outcome_day" in repeats else []
    return repeats.sort(outcome != 1, outcome == 0, pl.col("outcome").is_null(), *dates, nulls_last=True)


def _latest_outcome(repeats: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    known = pl.col("outcome").is_not_null()
    repeats = repeats.filter(known | ~known.any().over(key))
    if "outcome_time" in repeats:
        # An outcome that lost its date may be the latest, so it stands, and its row is then set aside.
        time = pl.col("outcome_time")
        is_latest = (time == time.max().over(key)) & ~time.has_nulls().over(key)
        repeats = repeats.filter(time.is_null() | is_latest)
    disagreeing = repeats.filter(pl.n_unique("outcome").over(key) > 1, ~pl.col("ambiguous"))
    if disagreeing.height:
        example = ", ".join(repr(str(part)) for part in disagreeing.select(IDS).sort(IDS).row(0))
        raise DataError(
            f"The id {example} has outcomes that disagree, and no date says which is the latest. If the id "
            'recurs, use a composite id, such as id = ["store", "date"], on both sides. If outcomes are '
            "revised, set `outcomes.time` to a column that orders them."
        )
    return repeats
