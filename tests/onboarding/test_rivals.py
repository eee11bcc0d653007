"""A guess that would change the figures, and has a plausible rival, is left open. A plain one is not."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

ROW = pl.int_range(pl.len())
SCORED = pl.exclude("bad", "default_date")
LABELLED = pl.exclude("default_date")


def shuffled(rows):
    return rows.sample(fraction=1, shuffle=True, seed=3)


def open_settings(model):
    tables = {"": model, "predictions.": model["predictions"], "outcomes.": model["outcomes"]}
    return {f"{name}{key}" for name, table in tables.items() for key, value in table.items() if value == "?"}


@pytest.mark.parametrize(
    ("rival", "setting", "option"),
    [
        ({"pd_v2": pl.col("PD") * 0.8}, "predictions.value", ["--prediction", "PD"]),
        ({"risk_score": pl.col("PD").sqrt()}, "predictions.value", ["--prediction", "PD"]),
        ({"is_fraud": (pl.col("bad") == 1) & (ROW % 2 == 0)}, "outcomes.value", ["--outcome", "bad"]),
        (
            {"scored_on": pl.col("ApplicationDate") - timedelta(9)},
            "predictions.time",
            ["--time", "scored_on"],
        ),
    ],
)
def test_a_rival_column_is_asked_about_and_the_option_settles_it(
    newcomer, world, loans, rival, setting, option
):
    newcomer.write("p.csv", loans.select(LABELLED, **rival))
    assert open_settings(newcomer.init("p.csv")) == {setting}
    assert all(word in newcomer.told.out for word in (repr(*rival), option[0]))
    assert setting in newcomer.refusal()
    world.config.unlink()
    assert open_settings(newcomer.init("p.csv", *option)) == set()


def test_a_copy_or_a_grade_of_the_score_is_no_rival(newcomer, loans):
    extras = {"pd_band": (pl.col("PD") * 10).cast(int), "pd_upper": pl.col("PD").sqrt(), "prob": "PD"}
    newcomer.write("p.csv", loans.select(LABELLED, **extras))
    assert newcomer.init("p.csv")["predictions"]["value"] == "PD"


def test_a_share_that_could_estimate_a_label_or_an_amount_leaves_the_kind_open(newcomer, loans):
    noise = np.random.default_rng(1).uniform(0.8, 1.2, loans.height)
    newcomer.write("p.csv", loans.select(LABELLED, realised=pl.col("PD") * noise))
    assert newcomer.init("p.csv")["kind"] == "?"


@pytest.mark.parametrize(
    ("name", "first"), [("", 0), ("Unnamed: 0", 0), ("X", 1), ("id", 1), ("record_no", 0)]
)
def test_a_saved_row_number_loses_to_the_real_id(newcomer, loans, name, first):
    number = (ROW + first).alias(name)
    newcomer.write("p.csv", loans.select(number, SCORED))
    newcomer.write("o.csv", shuffled(loans).select(number, "ApplicationRef", "bad"))
    model = newcomer.init("p.csv", "o.csv")
    assert (model["predictions"]["id"], open_settings(model)) == ("ApplicationRef", set())


@pytest.mark.parametrize("name", ["index", "id"])
def test_a_row_number_alone_is_no_key(newcomer, loans, name):
    newcomer.write("p.csv", loans.select(ROW.alias(name), "ApplicationDate", "PD"))
    newcomer.write("o.csv", shuffled(loans).select(ROW.alias(name), "bad"))
    assert newcomer.init("p.csv", "o.csv")["predictions"]["id"] == "?"
    assert "only numbers the rows" in newcomer.told.out


@pytest.mark.parametrize("order", [shuffled, pl.DataFrame.clone], ids=["shuffled", "in order"])
def test_cases_that_were_numbered_in_order_have_real_ids(newcomer, loans, order):
    loans = loans.drop("ApplicationRef").with_columns(loan_id=ROW + 1)
    newcomer.write("p.csv", loans.select(SCORED)).write("o.csv", order(loans).select("loan_id", "bad"))
    assert newcomer.init("p.csv", "o.csv")["predictions"]["id"] == "loan_id"


def test_the_outcomes_own_serial_number_loses_to_the_id_that_they_quote(newcomer, loans):
    loans = loans.drop("ApplicationRef").with_columns(id=ROW + 1)
    newcomer.write("p.csv", loans.select(SCORED))
    newcomer.write("o.csv", shuffled(loans).select("bad", loan_id="id", id=ROW + 1))
    assert newcomer.init("p.csv", "o.csv")["outcomes"]["id"] == "loan_id"


@pytest.mark.parametrize("agree", [True, False])
def test_two_ids_are_rivals_only_if_they_pair_the_rows_differently(newcomer, loans, agree):
    loans = loans.with_columns(case_id=ROW + 5_000)
    outcomes = loans if agree else loans.with_columns(pl.col("case_id").reverse())
    newcomer.write("p.csv", loans.select(SCORED))
    newcomer.write("o.csv", outcomes.select("case_id", "ApplicationRef", "bad"))
    assert (newcomer.init("p.csv", "o.csv")["predictions"]["id"] != "?") == agree


def test_a_forecast_is_joined_on_the_day_that_it_is_for(newcomer, sales):
    newcomer.write("f.csv", sales.select("store_id", "item", "yhat", date="made_on", target_date="day"))
    past = sales.filter(pl.col("day") <= newcomer.yesterday)
    newcomer.write("a.csv", past.select("store_id", "item", date="day", actual="units"))
    assert "target_date" in newcomer.init("f.csv", "a.csv")["predictions"]["id"]
    assert newcomer.figures()["mae"] == pytest.approx((past["yhat"] - past["units"]).abs().mean())


@pytest.mark.parametrize("name", ["delivery", "forecast_date"])
def test_of_two_dates_that_a_forecast_may_be_for_neither_is_guessed(newcomer, sales, name):
    newcomer.write("f.csv", sales.select("store_id", "item", "yhat", date="made_on", **{name: "day"}))
    newcomer.write("a.csv", sales.select("store_id", "item", date="day", actual="units"))
    assert newcomer.init("f.csv", "a.csv")["predictions"]["id"] == "?"
    assert f"{name!r} = 'date'" in newcomer.told.out


def test_a_quantiles_level_is_no_prediction_and_one_level_is_kept_where_rows_share_no_id(
    newcomer, world, sales
):
    levels = sales.join(pl.DataFrame({"quantile": [0.1, 0.5, 0.9]}), how="cross")
    value = pl.col("yhat") * (0.5 + pl.col("quantile"))
    newcomer.write(
        "f.csv",
        levels.select(
            "store_id", "item", "quantile", value=value, target_day="day", issued="made_on"
        ).with_columns(uuid="r" + pl.int_range(pl.len()).cast(pl.String)),
    )
    past = sales.filter(pl.col("day") <= newcomer.yesterday)
    newcomer.write("a.csv", past.select("store_id", "item", "day", value="units"))
    model = newcomer.init("f.csv", "a.csv")
    assert (model["predictions"]["value"], open_settings(model)) == (
        "value",
        {"predictions.where", "quantile"},
    )
    advised = newcomer.told.out.split("as with ")[1].split(".\n")[0]
    settled = newcomer.text.replace('where = "?"', f"where = {advised}")
    world.config.write_text(settled.replace('quantile = "?"', "quantile = 0.5"))
    assert newcomer.figures()["mae"] == pytest.approx((past["yhat"] - past["units"]).abs().mean())


@pytest.mark.parametrize("with_label", [True, False])
def test_the_score_of_the_predicted_label_is_not_the_chance_of_the_event(newcomer, world, loans, with_label):
    random = np.random.default_rng(5)
    chance = random.random(loans.height)
    rows = loans.select(
        "ApplicationDate",
        target=random.random(loans.height) < chance,
        prediction_score=np.maximum(chance, 1 - chance),
        **({"prediction_label": (chance > 0.5).astype(int)} if with_label else {}),
    )
    newcomer.write("p.csv", rows)
    assert open_settings(newcomer.init("p.csv")) == {"predictions.value"}
    assert "never under 0.5" in newcomer.told.out
    world.config.unlink()
    assert open_settings(newcomer.init("p.csv", "--prediction", "prediction_score")) == set()


def test_a_likely_events_chance_may_be_never_under_a_half(newcomer, loans):
    likely = loans.filter(pl.col("PD") < 0.5)
    newcomer.write("p.csv", likely.select("ApplicationDate", prob=1 - pl.col("PD"), y=1 - pl.col("bad")))
    assert open_settings(newcomer.init("p.csv")) == set()


def test_a_rare_label_beside_0_is_not_passed_over_as_a_stray(newcomer, loans):
    newcomer.write("p.csv", loans.select("ApplicationDate", "PD", label=-pl.col("bad") * (ROW % 2)))
    assert newcomer.init("p.csv")["outcomes"]["positive"] == ["-1"]


def test_a_share_that_is_poorly_predicted_is_still_an_amount(newcomer, loans):
    random = np.random.default_rng(6)
    shares = {name: random.beta(9, 1, loans.height) for name in ("predicted_lgd", "realised_lgd")}
    newcomer.write("p.csv", loans.select("ApplicationDate", **shares))
    model = newcomer.init("p.csv")
    assert (model["kind"], model["outcomes"]["value"]) == ("numeric", "realised_lgd")


def test_dated_outcomes_that_cannot_be_joined_leave_the_horizon_open(newcomer, loans):
    newcomer.write("p.csv", loans.select(SCORED)).write("o.csv", loans.select("default_date", case=ROW * 7))
    assert {"predictions.id", "horizon_days"} <= open_settings(newcomer.init("p.csv", "o.csv"))


@pytest.mark.parametrize("until_known", [0, None])
def test_outcomes_that_fall_away_in_the_newest_days_leave_the_horizon_open(newcomer, loans, until_known):
    is_due = pl.col("ApplicationDate") > newcomer.yesterday - timedelta(40)
    newcomer.write("p.csv", loans.select(SCORED, bad=pl.when(is_due).then(until_known).otherwise("bad")))
    assert open_settings(newcomer.init("p.csv")) == {"horizon_days"}
    assert "newest days" in newcomer.told.out


@pytest.mark.parametrize(
    ("score", "horizon"),
    [({"pd_30d": "PD"}, "?"), ({"pd": pl.col("PD") / 2}, "?"), ({"pd_2m": "PD"}, 60)],
    ids=["by name", "by the events predicted", "in agreement"],
)
def test_a_feed_of_events_may_outlast_the_models_horizon(newcomer, loans, score, horizon):
    newcomer.write("p.csv", loans.select("ApplicationRef", "ApplicationDate", **score))
    feed = loans.filter(pl.col("default_date") <= newcomer.yesterday).select("ApplicationRef", "default_date")
    newcomer.write("o.csv", feed)
    assert newcomer.init("p.csv", "o.csv")["horizon_days"] == horizon
    assert 'missing = "negative"\n' in newcomer.text
