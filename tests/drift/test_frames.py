from math import log

import numpy as np
import polars as pl
import pytest
from histories import history_of

from calibrant.monitor.drift import check_drift, normal_range

t = pl.col("t")
WEEK = pl.col("day").dt.truncate("1w")


def test_the_daily_frame_holds_the_rows_and_the_frozen_expectation(loans):
    rows = loans(log(2) * (t >= 100))
    daily = check_drift(history_of(rows, segments=["region"])).daily.filter(pl.col("value") == "east")
    truth = (
        rows.filter(region="east").group_by("day").agg(pl.len(), pl.sum("outcome", "prediction")).sort("day")
    )
    assert daily.select("day", "n", "observed").rows() == truth.select("day", "len", "outcome").rows()
    assert daily["expected"].sum() == pytest.approx(truth["prediction"].sum(), rel=0.08)


@pytest.mark.parametrize("shock", [0, 0.3])
@pytest.mark.parametrize("period", [pl.col("day"), WEEK], ids=["days", "weeks"])
def test_an_unchanged_model_stays_in_its_normal_range_about_99_times_in_100(loans, shock, period):
    shocks = pl.lit(pl.Series(np.random.default_rng(2).normal(0, shock, 500))).gather(t)
    rows = loans(shocks, days=500, rows=300)
    pooled = normal_range(check_drift(history_of(rows, segments=["region", "channel"])).daily, period)
    is_inside = pooled["observed"].is_between(pooled["low"], pooled["high"])
    assert is_inside.mean() > 0.97
    assert 0.65 < pooled["z"].std() < 1.15
    assert (is_inside == (pooled["z"].abs() <= 2.576)).all()


def test_a_change_somewhat_over_the_detectable_one_is_found_and_half_of_it_is_not(loans):
    def west(shift):
        rows = loans(shift * (t >= 90) * (pl.col("region") == "west"), days=120)
        slices = check_drift(history_of(rows, segments=["region"])).slices
        return slices.filter(value="west").row(0, named=True)

    detectable = log(west(0)["detectable"])
    assert west(1.2 * detectable)["status"] == "drifting"
    assert west(0.4 * detectable)["status"] == "steady"


def test_the_only_value_of_a_column_is_watched_as_closely_as_all_rows(loans):
    slices = check_drift(history_of(loans(country=pl.lit("NL")), segments=["country"])).slices
    assert slices["status"].to_list() == ["steady", "steady"]
    assert slices["detectable"].n_unique() == 1
