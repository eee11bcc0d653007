from datetime import date, timedelta

import polars as pl
import pytest

from calibrant.reports import formats, scales
from calibrant.reports.charts import Mark, Region, chart
from calibrant.reports.periods import Periods


@pytest.mark.parametrize(
    ("unit", "value", "text"),
    [
        (formats.percent, 0.00312, "0.312%"),
        (formats.points, -0.015, "−1.50 pts"),
        (formats.signed, 1234.4, "+1,234"),
        (formats.ratio, -0.001, "0.00"),
        (formats.signed, -1e-17, "0"),
        (formats.amount, None, "–"),
    ],
)
def test_figures_have_sensible_digits_and_zero_has_no_sign(unit, value, text):
    assert unit(value) == text


@pytest.mark.parametrize(
    ("figures", "text", "interval"),
    [
        ((-0.7251, -1.4812, 0.4317), "−0.7", "−1.5 to 0.4"),
        ((1013.254, 1013.201, 1013.307), "1,013.25", "1,013.20 to 1,013.31"),
        ((-0.046, -0.089, -0.003), "−0.046", "−0.089 to −0.003"),
        ((0.123456, None, None), "0.123", ""),
    ],
)
def test_a_figure_gets_the_digits_that_its_interval_deserves(figures, text, interval):
    cell = formats.estimate(dict(zip(("x", "x_low", "x_high"), figures, strict=True)), "x")
    assert (cell.text, cell.detail) == (text, interval)


def test_dates_in_sentences_are_written_out_but_a_users_values_are_not():
    sentence = "For vintage = 2024-01-01 since 2026-08-05, label 2026-13-45. Set `costs.capacity`."
    written = "For vintage = 2024-01-01 since 5 Aug 2026, label 2026-13-45. Set “costs.capacity”."
    assert formats.prose(sentence).replace("\xa0", " ") == written


def days_from(first, count, step=1):
    return pl.Series("day", [first + timedelta(step * day) for day in range(count)])


def test_weeks_end_on_the_last_day_so_that_the_latest_point_is_a_whole_one():
    calendar = Periods.over(days_from(date(2026, 1, 1), 150)).calendar
    assert (calendar["end"] - calendar["start"]).to_list() == [10] + [7] * 20


def test_a_last_month_of_two_days_joins_the_month_before():
    days = pl.date_range(date(2020, 1, 1), date(2025, 6, 2), eager=True)
    assert Periods.over(days).calendar["period"][-1] == date(2025, 5, 1)


def test_monthly_batches_each_get_their_own_period():
    days = pl.date_range(date(2025, 1, 1), date(2025, 6, 1), "1mo", eager=True)
    assert Periods.over(days).calendar["period"].to_list() == days.to_list()


def test_a_line_breaks_where_there_is_no_data_and_each_tip_covers_its_nearest_stretch():
    ten = scales.linear([0, 10])
    mark = Mark("line", "observed", [0, 2, 4, 10], [0, 5, None, 10])
    drawn = chart("", [mark], ten, ten, tips=[(0, "a"), (2, "b"), (10, "c")])
    assert drawn.paths == (("line observed", "M0 1000 200 500h.1M1000 0h.1"),)
    assert [(tip.at, tip.width) for tip in drawn.tips] == [(0, 10), (10, 50), (60, 40)]


def test_the_legend_names_only_what_is_drawn():
    ten = scales.linear([0, 10])
    marks = [
        Mark("line", "past", [1], [None], label="Absent"),
        Mark("dots", "observed", [1], [1], label="Seen"),
    ]
    drawn = chart("", marks, ten, ten, regions=[Region("reference", "Beyond", 11, 12)])
    assert [label for _, label in drawn.legend] == ["Seen"]
