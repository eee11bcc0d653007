"""Say what kind of break turned an input's usual cells into these."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from calibrant.monitor.inputs.findings import Change, Fault
from calibrant.monitor.inputs.histogram import OTHER, Cells, quantiles
from calibrant.monitor.inputs.jumps import UNSEEN_SHARE
from calibrant.monitor.text import significant

NEARLY_ALL = 0.95
LEAST_FACTOR = 1.5
FACTOR_SPREAD = 1.5  # between the factors by which its quantiles moved, if an input was only rescaled
FAR_OUT = 10  # times the largest usual value
DUE_ROWS = 10  # a value has vanished if it has none of so many
SENTINEL_SHARE = 0.03
LEAST_SHARE = 0.01  # for a value to be named

Shares = dict[float | str, float]


def nulls(usual: Cells, now: Cells) -> Change:
    before, after = (float(each.n[each.is_null].sum() / each.n.sum()) for each in (usual, now))
    is_missing = now.is_absent[now.day == now.day.max()].all()
    return Change(fault=Fault.MISSING if is_missing else Fault.NULL, observed=after, expected=before)


def change_in_values(usual: Cells, now: Cells, labels: Sequence[str]) -> Change:
    """For cells that are not null. The first description that fits is given."""
    before, after = _shares(usual, labels), _shares(now, labels)
    moves = {value: after.get(value, 0) - before.get(value, 0) for value in before | after}
    risen = max(moves, key=moves.__getitem__, default=None)

    def of_value(fault: Fault, value: float | str) -> Change:
        return Change(fault=fault, value=value, observed=after.get(value, 0), expected=before.get(value, 0))

    if risen is not None and after.get(risen, 0) >= NEARLY_ALL > max(before.values(), default=0):
        return of_value(Fault.STUCK, risen)
    are_numbers = all(each.n[each.is_number].sum() > NEARLY_ALL * each.n.sum() for each in (usual, now))
    if are_numbers and (rescaled := _rescaling(usual[usual.is_number], now[now.is_number])):
        return rescaled
    is_discrete = sum(before.values()) > NEARLY_ALL
    if isinstance(risen, float) and moves[risen] > max(2 * before.get(risen, 0), SENTINEL_SHARE):
        usual_values = [value for value in before if isinstance(value, float)]
        if not is_discrete or (usual_values and _is_far_out(risen, usual_values)):
            return of_value(Fault.SENTINEL if before.get(risen, 0) < SENTINEL_SHARE else Fault.SHARE, risen)
    if are_numbers and not is_discrete:
        return shifted(usual, now)
    new = [value for value in after if before.get(value, 0) < UNSEEN_SHARE]
    vanished = [value for value in before if value not in after and before[value] * now.n.sum() >= DUE_ROWS]
    share, lost = sum(after[value] for value in new), sum(before[value] for value in vanished)
    moved = max(moves, key=lambda value: abs(moves[value]), default=None)
    if moved is not None and max(2 * share, 2 * lost, LEAST_SHARE) < abs(moves[moved]):
        return of_value(Fault.SHARE, moved)
    return Change(
        fault=Fault.CATEGORIES, new=tuple(new), vanished=tuple(vanished), observed=share, expected=lost
    )


def is_a_flag_again(change: Change, earlier: Cells, labels: Sequence[str]) -> bool:
    """An input of two values, such as a promotion, has been switched on for some rows, as it was before."""
    if change.fault != Fault.CATEGORIES or not change.new or change.vanished:
        return False
    values = _shares(earlier, labels)
    return len(values) == 2 and set(change.new) <= values.keys()


def shifted(usual: Cells, now: Cells) -> Change:
    before, after = (float(quantiles(each[each.is_number], 0.5)) for each in (usual, now))
    return Change(fault=Fault.SHIFTED, observed=after, expected=before)


def _shares(cells: Cells, labels: Sequence[str]) -> Shares:
    """Of each value that is known as it is, the commonest first."""
    rows, numbers = Counter[float | str](), cells.value
    is_known = ~np.isnan(numbers) | (cells.label != OTHER)
    for exact, label, n in zip(numbers[is_known], cells.label[is_known], cells.n[is_known], strict=True):
        rows[significant(exact, 7) if label == OTHER else labels[label]] += int(n)
    return {value: n / float(cells.n.sum()) for value, n in rows.most_common()}


def _is_far_out(value: float, usual: Sequence[float]) -> bool:
    return value < 0 <= min(usual) or abs(value) > FAR_OUT * (max(map(abs, usual)) or 1)


def _rescaling(usual: Cells, now: Cells) -> Change | None:
    """Zeros stay zeros, and the sizes of the rest all move by one factor."""
    usual, now = (each[(each.first != 0)] for each in (usual, now))
    if not (len(usual.n) and len(now.n)):
        return None
    before, after = (quantiles(each, [0.15, 0.5, 0.85], of_size=True) for each in (usual, now))
    factors = after / before
    factor = float(np.exp(np.log(factors).mean()))
    size = max(factor, 1 / factor)
    # The further it moved, the less a difference in shape can explain it.
    if size < LEAST_FACTOR or factors.max() / factors.min() > max(FACTOR_SPREAD, size**0.5):
        return None
    return Change(fault=Fault.RESCALED, factor=factor, observed=float(after[1]), expected=float(before[1]))
