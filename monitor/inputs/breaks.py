"""Which inputs broke, when, and with which others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from calibrant.monitor.arrays import Floats, Ints, exact_ratio, sum_by
from calibrant.monitor.findings import ACCEPTED
from calibrant.monitor.inputs import dates, diagnosis
from calibrant.monitor.inputs.calendar import is_turn_of_the_calendar
from calibrant.monitor.inputs.findings import Break, Change, Fault, InputsBroke, ScoreMove
from calibrant.monitor.inputs.histogram import OTHER, Cells, Histogram, weighted_quantiles
from calibrant.monitor.inputs.jumps import LEARNING_STEPS, USUAL_DAYS, Counts, jumps

FALSE_INCIDENTS_A_YEAR = 0.05  # for all of a model's inputs together
BANDS = 16
OWN_BAND_SHARE, OWN_BAND_ROWS = 0.05, 10  # a number that ever has so much of a day is watched on its own
MOST_COLUMNS = 200  # of such numbers, and of labels
BATCH_DAYS = 7  # apart, and the next is too long to wait for
ACCEPTED_AFTER = timedelta(90)
UNUSUAL_DEVIATIONS = 3  # of the mean score

EPOCH = date(1970, 1, 1)


def find_breaks(inputs: Sequence[Histogram], normal_from: date | None = None) -> tuple[InputsBroke, ...]:
    """`normal_from` is the start of a configured reference. Whatever holds by then is taken as meant."""
    chance = FALSE_INCIDENTS_A_YEAR / max(2 * len(inputs), 1)
    breaks = [
        _settled(each, histogram, normal_from) for histogram in inputs for each in _breaks(histogram, chance)
    ]
    by_feature = {histogram.feature: histogram.cells for histogram in inputs}
    return tuple(_finding(group, by_feature[group[0].feature]) for group in _together(breaks))


def _breaks(histogram: Histogram, chance: float) -> Iterator[Break]:
    cells = histogram.cells
    if cells.is_null.all():
        if cells.is_absent[cells.day.argmax()]:  # a slip in the config must not pass for a sound input
            first, change = _day(cells.day.min()), Change(fault=Fault.MISSING, observed=1, expected=1)
            yield Break(feature=histogram.feature, change=change, started=first, opened=first)
        return
    if (born := cells.day[~cells.is_null].min()) > cells.day.min():
        cells = cells[cells.day >= born]
    days, step = np.unique(cells.day, return_inverse=True)
    presence = sum_by(2 * step + ~cells.is_null, cells.n, len(days), 2)
    values = (dates.by_class if histogram.is_date else _by_value)(cells, step)
    for table in (
        Counts(days, presence, chance, is_presence=True),
        Counts(days, values, chance, has_values=not histogram.is_date),
    ):
        for jump in jumps(table):
            usual, now = (cells[np.isin(step, steps)] for steps in (jump.usual, jump.seen))
            if table.is_presence:
                change = diagnosis.nulls(usual, now)
            else:
                usual, now = usual[~usual.is_null], now[~now.is_null]
                before = cells[(step < jump.seen[0]) & ~cells.is_null]
                if not histogram.is_date and is_turn_of_the_calendar(before, usual, now, histogram.labels):
                    continue
                of_dates = dates.change_in_dates(usual, now) if histogram.is_date else None
                change = of_dates or diagnosis.change_in_values(usual, now, histogram.labels)
                if diagnosis.is_a_flag_again(change, before, histogram.labels):
                    continue
            opened = int(jump.seen[-1])
            if change.may_be_luck and days[opened] - days[opened - 1] < BATCH_DAYS:
                opened += 1  # one odd day is no break
                if opened in (len(days), jump.mended):
                    continue
            yield Break(
                feature=histogram.feature,
                change=change,
                is_date=histogram.is_date,
                started=_day(days[jump.seen[0]]),
                opened=_day(days[opened]),
                closed=None if jump.mended is None else _day(days[jump.mended]),
            )


def _by_value(cells: Cells, step: Ints) -> Floats:
    """The rows that are not null, by step and column: all other text, each label, and bands of numbers."""
    steps, n = int(step.max()) + 1, cells.n * ~cells.is_null
    share, is_text, is_number = exact_ratio(n, sum_by(step, n, steps)[step]), cells.is_text, cells.is_number
    label = cells.label[is_text]
    labels = _most_prominent(label[label != OTHER], share[is_text][label != OTHER])
    column = np.where(np.isin(label, labels), np.searchsorted(labels, label) + 1, 0)
    texts = sum_by(step[is_text] * (len(labels) + 1) + column, n[is_text], steps, len(labels) + 1)
    if not is_number.any():
        return texts
    is_common = ~np.isnan(cells.exact) & (share >= OWN_BAND_SHARE) & (n >= OWN_BAND_ROWS)
    common = _most_prominent(cells.first[is_common], share[is_common])
    first, end, n, step = cells.first[is_number], cells.end[is_number], n[is_number], step[is_number]
    cuts = weighted_quantiles(first, share[is_number], np.arange(1, BANDS) / BANDS)
    cuts = np.unique(np.concatenate([cuts, common, common + 1, [end.max()]]))

    def ramps(starts: Ints) -> Floats:
        """Σ density × (cut − start), over the cells that start under each cut."""
        place, density = step * (len(cuts) + 1) + np.searchsorted(cuts, starts), n / (end - first)
        slope, offset = (
            sum_by(place, term, steps, len(cuts) + 1).cumsum(axis=1)
            for term in (density, density * starts.astype(float))
        )
        return np.asarray(slope[:, :-1] * cuts - offset[:, :-1])

    # Days differ in how fine their bins are, so a cell that holds a cut is shared out evenly.
    return np.hstack([texts, np.diff(ramps(first) - ramps(end), prepend=0).round(2).clip(0)])


def _most_prominent(values: Ints, shares: Floats) -> Ints:
    """Those that reached the largest share of a day, sorted."""
    distinct, first_places = np.unique(values[np.argsort(-shares, kind="stable")], return_index=True)
    return np.sort(distinct[np.argsort(first_places)[:MOST_COLUMNS]])


def _settled(found: Break, histogram: Histogram, normal_from: date | None) -> Break:
    ends = [found.opened + ACCEPTED_AFTER] if found.change.fault.may_be_meant else []
    if normal_from and found.started <= normal_from and found.change.fault != Fault.MISSING:
        ends.append(max(normal_from, found.opened))
    end = min(ends, default=date.max)
    if end <= _day(histogram.cells.day.max()) and end < (found.closed or date.max):
        return replace(found, closed=end, is_accepted=True)
    return found


def _together(breaks: Sequence[Break]) -> list[list[Break]]:
    """A break joins those that had already been seen when it began, or were seen on the same day."""
    groups: list[list[Break]] = []
    for each in sorted(breaks, key=lambda each: each.opened):
        if groups and each.started <= groups[-1][0].opened:
            groups[-1].append(each)
        else:
            groups.append([each])
    return groups


def _finding(group: Sequence[Break], cells: Cells) -> InputsBroke:
    started, ends = min(each.started for each in group), [each.closed for each in group if each.closed]
    return InputsBroke(
        cause=group[0].feature,
        feature=group[0].feature,
        started=started,
        opened=group[0].opened,
        closed=max(ends) if len(ends) == len(group) else None,
        closed_because=ACCEPTED if any(each.is_accepted for each in group) else None,
        breaks=tuple(group),
        scores=_score_move(cells, started, group[0].opened),
    )


def _score_move(cells: Cells, first: date, last: date) -> ScoreMove | None:
    """Any input's cells hold all of a day's predictions."""
    days, step = np.unique(cells.day, return_inverse=True)
    predicted, weight = sum_by(step, cells.predicted, len(days)), sum_by(step, cells.weight, len(days))
    start, end = np.searchsorted(days, [(first - EPOCH).days, (last - EPOCH).days + 1])
    usual, now = slice(max(start - USUAL_DAYS, 0), start), slice(start, end)
    if start < LEARNING_STEPS or not (weight[usual].sum() and weight[now].sum()):
        return None
    before, after = (float(predicted[steps].sum() / weight[steps].sum()) for steps in (usual, now))
    variance = np.average((exact_ratio(predicted, weight)[usual] - before) ** 2, weights=weight[usual])
    return ScoreMove(
        before, after, bool(abs(after - before) > UNUSUAL_DEVIATIONS * variance**0.5 + 1e-6 * abs(before))
    )


def _day(number: int) -> date:
    return EPOCH + timedelta(int(number))
