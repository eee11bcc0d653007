"""Sudden breaks are named, and slow or rhythmic movement is not."""

import re
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars import col
from worlds import day

from calibrant.monitor.inputs.breaks import find_breaks
from calibrant.monitor.inputs.histogram import histograms
from calibrant.monitor.inputs.sums import sum_inputs
from calibrant.reports.wording.inputs import what_happened

FEATURES = ["income", "ratio", "purpose"]
FIFTH = col("id") % 5 == 1


def found_in(rows, normal_from=None):
    rows = rows.select(
        "day",
        prediction="p",
        outcome="y",
        input_0_number=col("income").cast(pl.Float32),
        input_1_number=col("ratio").cast(pl.Float32),
        input_2_text="purpose",
    )
    return find_breaks(list(histograms(sum_inputs(rows, FEATURES), FEATURES)), normal_from)


def broken(rows, first, last=9999, **changes):
    is_broken = col("day").is_between(day(first), day(last))
    return rows.with_columns(
        pl.when(is_broken).then(new).otherwise(name).alias(name) for name, new in changes.items()
    )


@pytest.mark.parametrize(
    ("feature", "change", "words"),
    [
        ("income", pl.lit(None), "is null in 100% of rows, where 4% is usual"),
        ("income", pl.when(~FIFTH).then("income"), "is null in 24% of rows, where 4% is usual"),
        ("income", col("income") * 100, "multiplied by about 100"),
        ("ratio", col("ratio") / 12, "divided by about 12"),
        ("ratio", pl.when(FIFTH).then(-999).otherwise("ratio"), "sentinel, −999, in 20% of its values"),
        ("ratio", pl.lit(0.1), "is stuck at 0.1, in 100%"),
        (
            "purpose",
            col("purpose").replace("home", "HOME"),
            "(“HOME”) and has lost values that 29% of rows had (“home”)",
        ),
        ("purpose", pl.lit("car"), "is stuck at “car”"),
    ],
)
def test_a_break_is_named_on_its_first_day_and_closes_when_mended(lending, feature, change, words):
    (finding,) = found_in(broken(lending(rows_a_day=1000), 30, 34, **{feature: change}))
    assert (finding.feature, finding.started, finding.opened, finding.closed) == (
        feature,
        day(30),
        day(30),
        day(35),
    )
    (only,) = finding.breaks
    assert words in what_happened(only)


def test_a_change_of_shape_must_last_a_second_day(lending):
    assert found_in(broken(lending(), 30, 30, ratio=-col("ratio"))) == ()
    (finding,) = found_in(broken(lending(), 30, ratio=-col("ratio")))
    assert (finding.started, finding.opened) == (day(30), day(31))
    assert "changed shape, with a median of −0.3" in what_happened(finding.breaks[0])


def test_inputs_that_break_together_are_one_finding_until_the_last_is_mended(lending):
    rows = broken(broken(lending(), 25, 27, income=pl.lit(None)), 25, 30, ratio=col("ratio") * 100)
    first, second = found_in(broken(rows, 36, purpose=pl.lit(None)))
    assert ([each.feature for each in first.breaks], first.closed) == (["income", "ratio"], day(31))
    assert (second.feature, second.closed) == ("purpose", None)


def test_it_says_whether_the_scores_moved(lending):
    rows = broken(lending(), 30, income=pl.lit(None))
    assert not found_in(rows)[0].scores.is_unusual
    scores = found_in(broken(rows, 30, p=col("p") / 2))[0].scores
    assert scores.is_unusual
    assert scores.after == pytest.approx(rows.filter(day=day(30))["p"].mean() / 2)


def test_a_fault_stays_open_for_good_and_a_new_category_becomes_normal(lending):
    rows = broken(lending(150, 200), 20, income=pl.lit(None))
    fault, product = found_in(
        broken(rows, 40, purpose=pl.when(FIFTH).then(pl.lit("boat")).otherwise("purpose"))
    )
    assert fault.closed is None
    assert (product.closed, product.closed_because) == (day(130), "accepted")
    assert found_in(rows, normal_from=day(50))[0].closed == day(50)


def test_an_open_break_hides_neither_another_nor_its_own_return(lending):
    rows = broken(broken(lending(70), 20, 22, ratio=col("ratio") * 100), 25, ratio=col("ratio") * 100)
    found = found_in(broken(rows, 60, ratio=pl.lit(0)))
    assert [(each.opened, each.breaks[0].change.fault) for each in found] == [
        (day(20), "rescaled"),
        (day(25), "rescaled"),
        (day(60), "stuck"),
    ]


def test_a_break_within_a_break_is_over_when_both_are_mended(lending):
    rows = broken(broken(lending(70), 20, 50, ratio=col("ratio") * 100), 45, 50, ratio=pl.lit(0))
    assert [(each.opened, each.closed) for each in found_in(rows)] == [(day(20), day(51)), (day(45), day(51))]


def test_days_too_small_to_keep_a_number_still_name_it(lending):
    rows = lending(150, 8).with_columns(ratio=(col("ratio") * 8).floor() * (col("id") % 4 == 0))
    (finding,) = found_in(broken(rows, 100, ratio=1 + col("id") % 3))
    assert re.fullmatch(r"has lost values that 7\d% of rows had \(0\)", what_happened(finding.breaks[0]))


def test_the_month_of_something_a_little_earlier_raises_nothing(lending):
    rows = lending(300, 15).with_columns(purpose=HAPPENED.dt.strftime("%b"), ratio=HAPPENED.dt.month())
    assert found_in(rows) == ()


HAPPENED = col("day") - pl.duration(days=(col("id") % 5) ** 2)


@pytest.mark.parametrize(("days", "rows_a_day"), [(75, 15), (75, 300), (400, 40)])
def test_the_turn_of_a_month_quarter_or_year_is_no_break(lending, days, rows_a_day):
    rows = lending(days, rows_a_day).with_columns(col("day") + (date(2025, 11, 5) - day(0)))
    periods = {
        "purpose": HAPPENED.dt.strftime("%B"),
        "ratio": HAPPENED.dt.quarter(),
        "income": HAPPENED.dt.year(),
    }
    assert found_in(rows.with_columns(**periods)) == ()
    assert (
        found_in(rows.with_columns(ratio=HAPPENED.dt.month(), income=HAPPENED.dt.year() - col("id") % 6))
        == ()
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (HAPPENED.dt.year() - col("id") % 9, col("day").dt.year()),
        (HAPPENED.dt.year(), pl.when(col("id") % 2 == 0).then(1900).otherwise(HAPPENED.dt.year())),
        (col("id") % 5 + 1, pl.when(col("id") % 5 < 3).then(4).otherwise(col("id") % 5 + 1)),
    ],
    ids=["years stuck at this one", "a sentinel among years", "a grade that only looks like April"],
)
def test_a_break_in_what_looks_like_the_calendar_is_still_found(lending, before, after):
    rows = lending(110, 200).with_columns(col("day") + (date(2025, 1, 1) - day(0)))
    rows = rows.with_columns(ratio=pl.when(col("day") >= date(2025, 4, 5)).then(after).otherwise(before))
    assert [each.started for each in found_in(rows)] == [date(2025, 4, 5)]


def test_an_input_that_is_stuck_for_most_of_its_history_stays_broken(lending):
    (finding,) = found_in(broken(lending(300, 15), 60, ratio=pl.lit(0.1)))
    assert (finding.started, finding.closed) == (day(60), None)


def breaks_in_dates(rows):
    age = (col("day") - col("joined")).dt.total_days().cast(pl.Float32)
    cells = sum_inputs(rows.select("day", prediction="p", outcome="y", input_0_days=age), ["joined"])
    return find_breaks(list(histograms(cells, ["joined"])))


SOON = col("day") + pl.duration(days=col("id") * 7 % 60)


@pytest.mark.parametrize("rows_a_day", [6, 100])
@pytest.mark.parametrize(
    "joined",
    [
        SOON.dt.month_end(),
        col("day").dt.month_start(),
        col("joined").dt.truncate("1y"),
        pl.when(col("id") % 3 == 0).then(day(-200)).otherwise("joined"),
        pl.when(col("id") % 3 == 0).then(col("day").dt.offset_by("30y")).otherwise(SOON),
    ],
)
def test_dates_that_bunch_on_the_calendar_or_at_a_term_raise_nothing(lending, joined, rows_a_day):
    assert breaks_in_dates(lending(400, rows_a_day).with_columns(joined=joined)) == ()


@pytest.mark.parametrize("rows_a_day", [10, 200])
@pytest.mark.parametrize(
    ("joined", "words"),
    [
        (pl.when(FIFTH).then(date(1970, 1, 1)).otherwise("joined"), "a sentinel, 1970-01-01, in"),
        (pl.when(FIFTH).then(date(1900, 1, 1)).otherwise("joined"), "a sentinel, 1900-01-01, in"),
        (col("day"), "is stuck at the prediction’s day, in 100%"),
        (col("joined").dt.offset_by("100y"), "days after the prediction where"),
    ],
)
def test_a_broken_date_is_one_finding_that_stays_open(lending, joined, words, rows_a_day):
    rows = lending(140, rows_a_day).with_columns(col("joined").dt.month_start())
    (finding,) = breaks_in_dates(broken(rows, 60, joined=joined))
    assert day(60) <= finding.opened < day(70)
    assert finding.closed is None
    assert words in what_happened(finding.breaks[0])


def test_small_days_are_pooled(lending):
    (finding,) = found_in(broken(lending(80, 20), 60, income=pl.when(col("id") % 3 > 0).then("income")))
    assert day(60) < finding.opened < day(76)


def test_a_monthly_batch_is_judged_at_once(lending):
    rows = broken(lending(6, 3000), 5, ratio=col("ratio") * 100)
    (finding,) = found_in(rows.with_columns(day=day(0) + (col("day") - day(0)) * 30))
    assert finding.opened == day(150)


def test_trends_rhythms_the_calendar_and_a_late_column_raise_nothing(lending):
    age, is_weekend = (col("day") - day(0)).dt.total_days(), col("day").dt.weekday() > 5
    rows = lending(200).with_columns(
        income=pl.when(age >= 50).then(col("income") * np.e ** (age / 100)),
        ratio=col("day").dt.quarter(),
        purpose=pl.when(is_weekend).then(pl.lit("car")).otherwise("purpose"),
    )
    assert found_in(rows) == ()


def with_weather(lending):
    random, rows = np.random.default_rng(2), lending(days=300)
    t = np.arange(300).repeat(400)
    degrees = (
        15 + 10 * np.sin(2 * np.pi * t / 365) + random.normal(0, 3, 300)[t] + random.normal(0, 1, len(t))
    )
    return rows.with_columns(ratio=degrees)


def test_the_weather_is_no_break(lending):
    assert found_in(with_weather(lending)) == ()


@pytest.mark.parametrize("change", [pl.lit(-99.0), pl.lit(None)])
def test_but_a_thermometer_can_break(lending, change):
    (finding,) = found_in(broken(with_weather(lending), 100, 110, ratio=change))
    assert (finding.feature, finding.started) == ("ratio", day(100))


def test_a_promotion_is_news_once_and_a_sentinel_every_time(lending):
    rows, is_on = lending(days=150), col("day").is_in([day(40), day(80), day(120)]) & FIFTH
    (first,) = found_in(rows.with_columns(ratio=is_on.cast(pl.Float64)))
    assert (first.started, first.breaks[0].change.fault) == (day(40), "categories")
    assert len(found_in(rows.with_columns(ratio=is_on * -999.0))) == 3
