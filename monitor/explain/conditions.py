"""The conditions that a rule may put on a column."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from calibrant.monitor.arrays import Flags, Floats
from calibrant.monitor.sources.features import Values
from calibrant.monitor.text import significant

CUT_SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
FEW_NUMBERS = 12  # are also tried one by one
MOST_LABELS = 60
LEAST_ROWS = 20  # must share a text for a rule to name it
SAMPLE_ROWS = 20_000  # place the cuts

Operator = Literal["=", "!=", ">", "<=", "is null", "is not null"]


@dataclass(frozen=True)
class Condition:
    """A null meets only `is null`. With `is_days`, the value is of a date, in days before the prediction.

    `leaves_nulls` marks a `!=` on a column that has some, which a reader would take to be included.
    """

    column: str
    operator: Operator
    value: float | str | None = None
    is_days: bool = False
    leaves_nulls: bool = False


@dataclass(frozen=True)
class Column:
    """Each row has one of a few `codes`, and `meets` says, by condition and code, which rows a condition takes."""

    codes: NDArray[np.uint8]
    conditions: tuple[Condition, ...]
    meets: Floats

    def rows_of(self, condition: int) -> Flags:
        return np.asarray(self.meets[condition] > 0).take(self.codes)


def column_of(values: Values, rows: int) -> Column | None:
    """It looks at no outcome. Codes 0 and 1 are null and rare text; then come the labels, then the numbers."""
    codes, labels = _label_codes(values, rows)
    cuts, few = _cuts(values.numbers)
    first_number = 2 + len(labels)
    if values.numbers is not None:
        places = np.full(rows, first_number, np.uint8)
        for cut in cuts:
            places += values.numbers > np.float32(cut)
        codes = np.where(np.isnan(values.numbers), codes, places)
    code = np.arange(first_number + len(cuts) + 1)
    tried: list[tuple[Operator, float | str | None, Flags]] = [("is null", None, code == 0)]
    tried += [("=", label, code == at) for at, label in enumerate(labels, 2)]
    tried += [("=", number, code == at) for at, number in enumerate(few, first_number)]
    for at, cut in enumerate(cuts, first_number):
        tried += [(">", cut, code > at), ("<=", cut, (code <= at) & (code >= first_number))]
    tried += [("!=", label, (code != at) & (code > 0)) for at, label in enumerate(labels, 2)]
    tried += [("is not null", None, code > 0)]

    # Of conditions that take the same rows, the first is the plainest.
    is_used = np.bincount(codes, minlength=len(code)) > 0
    distinct: dict[bytes, tuple[Condition, Flags]] = {}
    for operator, value, meets in tried:
        if 0 < meets[is_used].sum() < is_used.sum():
            is_days = values.is_date and isinstance(value, float)
            leaves_nulls = operator == "!=" and is_used[0]
            condition = Condition(values.name, operator, value, is_days, bool(leaves_nulls))
            distinct.setdefault(meets[is_used].tobytes(), (condition, meets))
    if not distinct:
        return None
    conditions, masks = zip(*distinct.values(), strict=True)
    return Column(codes, conditions, np.array(masks, float))


def _label_codes(values: Values, rows: int) -> tuple[NDArray[np.uint8], list[str]]:
    if values.codes is None:
        return np.zeros(rows, np.uint8), []
    counts = np.bincount(values.codes, minlength=len(values.labels))
    counts[0] = 0  # the nulls
    commonest = np.argsort(-counts, kind="stable")[:MOST_LABELS]
    named = commonest[counts[commonest] >= LEAST_ROWS]
    codes = np.ones(len(counts), np.uint8)
    codes[0], codes[named] = 0, np.arange(len(named)) + 2
    return codes.take(values.codes), values.labels.gather(named).to_list()


def _cuts(numbers: NDArray[np.float32] | None) -> tuple[list[float], list[float]]:
    """Round numbers near the quantiles; and all the column's numbers, if it has few."""
    if numbers is None or not (known := numbers[~np.isnan(numbers)]).size:
        return [], []
    sample = np.sort(known[:: len(known) // SAMPLE_ROWS + 1])
    distinct = np.unique(sample)
    if len(distinct) <= FEW_NUMBERS and np.isin(known, distinct).all():
        few = [float(str(number)) for number in distinct]
        return few[:-1], few
    cuts = set()
    for share in CUT_SHARES:
        low, middle, high = sample[((share + np.array([-0.01, 0, 0.01])) * (len(sample) - 1)).astype(int)]
        rounded = (significant(middle, digits) for digits in range(1, 10))
        cuts.add(next(cut for cut in rounded if low <= np.float32(cut) <= high))
    return sorted(cuts), []
