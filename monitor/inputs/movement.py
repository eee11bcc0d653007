"""How far each input has moved since the reference period, and how the model does along it. This pages no one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrant.monitor.arrays import Floats, Ints, exact_ratio, sum_by
from calibrant.monitor.inputs.grid import start_of, step_of
from calibrant.monitor.inputs.histogram import Cells, Histogram, pooled_numbers, quantiles
from calibrant.monitor.text import significant

DECILES = np.arange(1, 10) / 10
MOST_VALUES = 20  # that have a band each
LEAST_SHARE = 0.005  # of some period, for a band of its own


@dataclass(frozen=True)
class Band:
    """One `label` or `number`, a range from `lower` to under `upper`, the nulls, or else all other text."""

    label: str | None = None
    number: float | None = None
    lower: float | None = None
    upper: float | None = None
    is_null: bool = False


@dataclass(frozen=True)
class Bands:
    """In order: the numbers between the `cuts`, the `labels`, other text, and nulls."""

    cuts: Floats
    labels: Sequence[str]
    values: Sequence[float] = ()
    """Of an input with few numbers: the one in each band."""

    @classmethod
    def suiting(cls, histogram: Histogram, reference: Cells, other: Cells) -> "Bands":
        """The deciles of the reference, or a band for each value if the two periods have few."""
        counts = [
            np.bincount(each.label + 1, each.n, len(histogram.labels) + 1) for each in (reference, other)
        ]
        of_labels = np.max([each[1:] / max(each.sum(), 1) for each in counts], axis=0)
        commonest = np.argsort(-of_labels, kind="stable")[:MOST_VALUES]
        labels = [histogram.labels[place] for place in sorted(commonest) if of_labels[place] >= LEAST_SHARE]
        then, now = reference[reference.is_number], other[other.is_number]
        both = then.map(np.append, now)
        steps, first_cells = np.unique(both.first, return_index=True)
        if len(steps) <= MOST_VALUES and (both.end - both.first == 1).all():
            # The end of a bin that is nearer to zero is its round number.
            ends = np.where(steps < 0, np.nextafter(start_of(steps + 1), np.float32("-inf")), start_of(steps))
            values = np.where(np.isnan(both.exact[first_cells]), ends, both.exact[first_cells])
            return cls(start_of(steps[1:]).astype(float), labels, [significant(value, 7) for value in values])
        return cls(_round_cuts(then if len(then.n) else now), labels)

    @property
    def described(self) -> list[Band]:
        edges = [None, *self.cuts.tolist(), None]
        ranges = [Band(lower=edges[at], upper=edges[at + 1]) for at in range(len(edges) - 1)]
        numbers = [Band(number=value) for value in self.values] or ranges
        return [*numbers, *map(Band, self.labels), Band(), Band(is_null=True)]

    def sums(self, histogram: Histogram, cells: Cells, group: Ints | None = None, groups: int = 1) -> Floats:
        """Rows, weight, predicted and observed, by group and band. A range that holds a cut is shared out evenly."""
        group = np.zeros(len(cells.n), int) if group is None else group
        terms, is_number = (cells.n, cells.weight, cells.predicted, cells.observed), cells.is_number
        low, high, place = pooled_numbers(cells[is_number])
        # The finest bins are whole on the side of their round number, since most hold nothing else.
        is_finest = step_of(high) - step_of(low) == 1
        spread = ((self.cuts - low[:, None]) / (high - low)[:, None]).clip(0, 1)
        under = np.where(is_finest[:, None], step_of(low)[:, None] < step_of(self.cuts), spread)
        parts = np.diff(under, prepend=0, append=1)
        ranges = group[is_number] * len(low) + place
        numbers = [sum_by(ranges, term[is_number], groups, len(low)) @ parts for term in terms]

        other, own = len(self.labels), {label: band for band, label in enumerate(self.labels)}
        band_of_label = np.array([*(own.get(label, other) for label in histogram.labels), other])
        band = (group * (other + 2) + np.where(cells.is_null, other + 1, band_of_label[cells.label]))[
            ~is_number
        ]
        return np.dstack([numbers, [sum_by(band, term[~is_number], groups, other + 2) for term in terms]])


def _round_cuts(cells: Cells) -> Floats:
    """A common lowest value, such as zero, keeps a band to itself."""
    lowest, *deciles = quantiles(cells, [0, *DECILES])
    if deciles[0] == lowest and (rest := cells.first > step_of(np.array([lowest]))).any():
        deciles.append(start_of(cells.first[rest].min(keepdims=True))[0])
    cuts = np.unique([cut for cut in deciles if cut > lowest])
    for digits in range(2, 8):
        rounded = np.unique([significant(cut, digits) for cut in cuts])
        if len(rounded) == len(cuts) and (rounded > lowest).all():
            break
    return rounded


@dataclass(frozen=True)
class Shift:
    """By period. `score_move` is the change in the mean prediction that the input's new mix would bring alone."""

    psi: Floats
    psi_noise: Floats
    score_move: Floats


def shift(then: Floats, now: Floats) -> Shift:
    """From `Bands.sums` of the reference and of some periods.

    PSI = Σ (share now − share then) × log(share now ÷ share then), and a band that is empty on one side is given
    half a row. The score's move is Σ (share now − share then) × (the band's mean prediction − the overall mean),
    with the reference's means; a band that the reference lacks is given its mean of now.
    """
    (rows_then, share_then, mean_then), (rows, share, mean) = _profile(then), _profile(now)
    is_occupied = (share > 0) | (share_then > 0)
    ours = np.where(share > 0, share, 0.5 / rows)
    theirs = np.where(share_then > 0, share_then, 0.5 / rows_then)
    lift = np.where(share_then > 0, mean_then, mean) - (share_then * mean_then).sum()
    return Shift(
        psi=((ours - theirs) * np.log(ours / theirs) * is_occupied).sum(axis=1),
        psi_noise=(is_occupied.sum(axis=1) - 1) * (1 / rows + 1 / rows_then)[:, 0],
        score_move=((share - share_then) * lift).sum(axis=1),
    )


def _profile(sums: Floats) -> tuple[Floats, Floats, Floats]:
    n, weight, predicted, _ = sums
    total = np.broadcast_to(weight.sum(axis=1, keepdims=True), weight.shape)
    return n.sum(axis=1, keepdims=True).clip(1), exact_ratio(weight, total), exact_ratio(predicted, weight)
