"""From files to figures with no edit, or else to a refusal: never to a wrong figure."""

import tomllib
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

SCORED = pl.exclude("bad", "default_date")
LABELLED = pl.exclude("default_date")


def mature(loans, newcomer, horizon=60):
    return loans.filter(pl.col("ApplicationDate") <= newcomer.yesterday - timedelta(horizon))


def defaults(loans, newcomer):
    return loans.filter(pl.col("default_date") <= newcomer.yesterday)


def assert_reads(newcomer, rows):
    expected = f"{rows['bad'].sum():,} events, where {rows['PD'].sum():,.0f} were predicted"
    assert f"{rows.height:,} are mature and have an outcome: {expected}" in newcomer.checked()


@pytest.mark.parametrize("file", ["loans.csv", "loans.parquet", "loans.duckdb"])
def test_an_ordinary_file_needs_no_edit(newcomer, loans, file):
    newcomer.write(file, loans.select(LABELLED))
    assert newcomer.init(file) == {
        "features": ["bureau_score", "amount", "Product"],
        "kind": "probability",
        "horizon_days": 0,
        "segments": ["Product"],
        "predictions": {"path": file, "time": "ApplicationDate", "value": "PD", "id": "ApplicationRef"}
        | ({"table": "rows"} if file.endswith("duckdb") else {}),
        "outcomes": {"value": "bad"},
    }
    assert all("0 is only a guess" in text for text in (newcomer.text, newcomer.told.out))
    assert newcomer.figures()["brier"] == pytest.approx(((loans["PD"] - loans["bad"]) ** 2).mean())


def test_a_feed_of_events_gives_the_horizon_and_is_said_to_be_one(newcomer, loans):
    feed = defaults(loans, newcomer).select(
        "default_date", loan_id="ApplicationRef", loss_amount="amount", recovered=pl.col("bureau_score") > 500
    )
    newcomer.write("scores/a.parquet", loans.select(SCORED)[:2_000]).write("defaults.csv", feed)
    newcomer.write("scores/b.parquet", loans.select(SCORED)[2_000:])
    model = newcomer.init("scores/*.parquet", "defaults.csv")
    assert (model["horizon_days"], model["outcomes"]["missing"]) == (60, "negative")
    assert "every other prediction as a non-event" in newcomer.told.out
    assert_reads(newcomer, mature(loans, newcomer))


@pytest.mark.parametrize("columns", [["default_date"], ["default_date", "bad"]])
def test_an_events_date_beside_the_predictions_gives_the_horizon(newcomer, loans, columns):
    is_known = pl.col("default_date") <= newcomer.yesterday
    seen = loans.with_columns(
        default_date=pl.when(is_known).then("default_date"), bad=is_known.fill_null(False)
    )
    newcomer.write("book.csv", seen.select(SCORED, *columns))
    assert newcomer.init("book.csv")["horizon_days"] == 60
    assert_reads(newcomer, mature(loans, newcomer))


def test_declined_loans_are_not_read_as_good_ones(newcomer, loans):
    loans = loans.with_columns(
        verdict=pl.when(pl.col("PD") < 0.2).then(pl.lit("Approved")).otherwise(pl.lit("Declined"))
    )
    approved = loans.filter(verdict="Approved")
    newcomer.write("wh.duckdb", loans.select(SCORED), "scores")
    newcomer.write(
        "wh.duckdb", defaults(approved, newcomer).select("ApplicationRef", "default_date"), "defaults"
    )
    assert newcomer.init("wh.duckdb", "--table", "scores", "--outcome-table", "defaults")["segments"] == [
        "Product"
    ]
    assert_reads(newcomer, mature(approved, newcomer))


@pytest.mark.parametrize(("event", "other"), [("Bad", "Good"), ("N", "Y"), ("2", "1")])
def test_the_event_is_the_label_that_the_scores_predict(newcomer, loans, event, other):
    label = pl.col("bad").replace_strict({1: event, 0: other})
    newcomer.write("p.csv", loans.select(SCORED, outcome=label))
    assert newcomer.init("p.csv")["outcomes"]["positive"] == [event.lower()]
    assert "so it is the event" in newcomer.told.out
    assert "Confirm" not in newcomer.checked()
    assert_reads(newcomer, loans)


def test_ids_and_columns_that_follow_from_the_outcome_are_no_segments(newcomer, loans):
    row, is_bad = pl.int_range(pl.len()), pl.col("bad") == 1
    extras = {
        "customer": "c" + (row % 3_000).cast(pl.String),
        "agency": pl.when(is_bad, row % 5 == 0).then(pl.lit("external")).otherwise(pl.lit("none")),
        "predicted_label": pl.col("PD") > 0.25,
        "month": pl.col("ApplicationDate").dt.strftime("%b"),
        "branch_id": row % 7,
    }
    newcomer.write("p.parquet", loans.select(LABELLED, **extras))
    model = newcomer.init("p.parquet")
    assert (model["segments"], model["outcomes"]["value"]) == (["Product", "branch_id"], "bad")
    assert "'agency'" in newcomer.told.out


@pytest.mark.parametrize(
    "written", ["%d/%m/%Y", "%m/%d/%Y %H:%M", "%Y%m%d", "%d.%m.%Y", "%d %B %Y", "%d %b %Y", "%d%b%Y", "%s"]
)
def test_a_date_format_is_proposed_where_only_one_fits(newcomer, loans, written):
    dates = pl.col("ApplicationDate").cast(pl.Datetime).dt.strftime(written)
    newcomer.write("p.csv", loans.select(LABELLED).with_columns(dates))
    model = newcomer.init("p.csv", "--horizon-days", 60)
    assert model["predictions"]["date_format"] == written.replace("%s", "epoch_seconds")
    assert_reads(newcomer, mature(loans, newcomer))


def test_a_european_spreadsheet_is_read(newcomer, loans, world):
    rows = loans.select(LABELLED).write_csv(separator=";", decimal_comma=True)
    (world.folder / "p.csv").write_text(f"Prêts;;;;;;\n;;;;;;\n{rows}", encoding="latin-1")
    assert newcomer.init("p.csv", "--encoding", "latin-1")["predictions"]["decimal_separator"] == ","
    assert_reads(newcomer, loans)


UNSETTLED = {
    "ambiguous dates": (
        {"ApplicationDate": pl.col("ApplicationDate").dt.strftime("01/%m/%Y")},
        "date_format",
    ),
    "the chance of the other label": ({"PD": 1 - pl.col("PD")}, "positive"),
    "three labels": (
        {
            "bad": pl.when(pl.col("amount") < 2_000)
            .then(pl.lit("late"))
            .otherwise(pl.col("bad").replace_strict({1: "lost", 0: "paid"}))
        },
        "positive",
    ),
    "labels that the scores do not tell apart": (
        {"bad": pl.col("amount").gt(9_000).replace_strict({True: "a", False: "b"})},
        "positive",
    ),
    "labels only for suspects": (
        {"bad": pl.when((pl.col("bad") == 1) | (pl.col("amount") < 2_500)).then("bad")},
        "missing",
    ),
}


@pytest.mark.parametrize("case", UNSETTLED)
def test_what_could_flip_or_bias_the_figures_is_refused_until_settled(newcomer, loans, case):
    changes, cause = UNSETTLED[case]
    newcomer.write("p.csv", loans.select(LABELLED).with_columns(**changes))
    newcomer.init("p.csv")
    assert cause in newcomer.refusal()


@pytest.mark.parametrize("factor", [100, 2.5], ids=["common", "so rare that most are under 1"])
def test_scores_in_percent_are_said_to_be_and_refused(newcomer, loans, factor):
    newcomer.write("p.csv", loans.select(LABELLED).with_columns(pl.col("PD") * factor))
    assert newcomer.init("p.csv")["predictions"]["value"] == "?"
    assert "'PD' looks like percent" in newcomer.text
    newcomer.refusal()


def test_a_decision_or_a_feature_is_not_taken_for_a_missing_outcome(newcomer, loans):
    cut = pl.col("PD") > pl.col("PD").quantile(0.88)
    newcomer.write("p.csv", loans.select(SCORED, high=cut, approved=~cut, is_new=pl.col("amount") < 6_000))
    assert newcomer.init("p.csv")["outcomes"] == {"value": "?"}
    assert "?" in newcomer.refusal()


def test_approved_loans_with_a_label_of_no_known_name_are_no_feed_of_events(newcomer, loans):
    booked = loans.filter(pl.col("PD") < 0.05).select("ApplicationRef", gb="bad")
    newcomer.write("p.csv", loans.select(SCORED)).write("o.csv", booked)
    assert "missing" not in newcomer.init("p.csv", "o.csv")["outcomes"]


def test_a_history_shorter_than_the_delays_gives_no_horizon(newcomer, loans):
    newcomer.write("p.csv", loans.tail(45 * 25).select(SCORED))
    newcomer.write("o.csv", defaults(loans, newcomer).select("ApplicationRef", "default_date"))
    assert newcomer.init("p.csv", "o.csv")["horizon_days"] == "?"


def test_a_copy_of_the_predictions_date_does_not_date_the_outcomes(newcomer, loans):
    newcomer.write("p.csv", loans.select(SCORED))
    newcomer.write("o.csv", loans.select("ApplicationRef", "bad", opened="ApplicationDate"))
    assert "time" not in newcomer.init("p.csv", "o.csv")["outcomes"]
    assert "0 is only a guess" in newcomer.text


def test_of_the_outcomes_dates_the_later_one_is_when_they_were_known(newcomer, loans):
    feed = defaults(loans, newcomer).select(
        "ApplicationRef",
        born=pl.col("ApplicationDate") - timedelta(9_000),
        local_date=pl.col("ApplicationDate") + pl.duration(days=pl.int_range(pl.len()) % 3 // 2),
        received_on="default_date",
    )
    newcomer.write("p.csv", loans.select(SCORED)).write("o.csv", feed)
    model = newcomer.init("p.csv", "o.csv")
    assert (model["outcomes"]["time"], model["horizon_days"]) == ("received_on", 60)


def test_small_counts_are_not_taken_for_labels(newcomer, loans):
    newcomer.write("p.csv", loans.select(SCORED, actual=np.random.default_rng(4).poisson(loans["PD"])))
    assert newcomer.init("p.csv")["kind"] == "?"
    assert "kind" in newcomer.refusal()


def test_a_weighted_sample_is_weighted(newcomer, loans):
    kept = loans.filter((pl.col("bad") == 1) | (pl.int_range(pl.len()) % 4 == 0))
    newcomer.write("p.csv", kept.select(LABELLED, sample_weight=4 - 3 * pl.col("bad")))
    assert newcomer.init("p.csv")["predictions"]["weight"] == "sample_weight"
    newcomer.checked()


def test_ids_that_match_nothing_are_left_open(newcomer, loans):
    newcomer.write("p.csv", loans.select(SCORED)).write(
        "o.csv", loans.select("bad", id=pl.int_range(pl.len()))
    )
    assert newcomer.init("p.csv", "o.csv")["predictions"]["id"] == "?"
    newcomer.refusal()


def test_with_monthly_rescoring_the_delays_say_nothing_of_the_horizon(newcomer, loans):
    again = loans.with_columns(pl.col("ApplicationDate") - timedelta(30))
    newcomer.write("p.csv", pl.concat([again, loans]).select(SCORED))
    newcomer.write("o.csv", defaults(loans, newcomer).select("ApplicationRef", "default_date"))
    model = newcomer.init("p.csv", "o.csv")
    assert (model["horizon_days"], model["predictions"]["id"]) == ("?", "ApplicationRef")
    assert "horizon_days" in newcomer.refusal()


def test_rare_fraud_with_zoned_times_and_late_labels(newcomer):
    random, rows = np.random.default_rng(3), 50_000
    risk = 1 / (1 + np.exp(-random.normal(-6, 1.3, rows)))
    start = pl.lit(newcomer.yesterday - timedelta(49)).cast(pl.Datetime("us", "UTC"))
    payments = pl.select(
        txn_id=pl.int_range(rows),
        card_id=random.integers(0, 9_000, rows),
        ts=start + pl.duration(seconds=np.arange(rows) * (50 * 86_400 / rows)),
        proba_0=1 - risk,
        proba_1=risk,
        is_fraud=random.random(rows) < risk,
    ).with_columns(labelled_at=pl.col("ts") + pl.duration(days=random.integers(0, 14, rows)))
    newcomer.write("p.parquet", payments.drop("is_fraud", "labelled_at"))
    newcomer.write("o.csv", payments.select("card_id", "txn_id", "is_fraud", "labelled_at"))
    model = newcomer.init("p.parquet", "o.csv")
    assert (model["horizon_days"], model["predictions"]["id"]) == (14, "txn_id")
    old, figures = payments.head(36 * 1_000), newcomer.figures()
    assert (figures["n"], figures["events"]) == (old.height, old["is_fraud"].sum())
    assert figures["mean_prediction"] == pytest.approx(old["proba_1"].mean())


@pytest.mark.parametrize("layout", ["one file", "shared names", "made ahead"])
def test_demand_is_numeric_and_joins_on_a_composite_id(newcomer, sales, layout):
    past = sales.filter(pl.col("day") <= newcomer.yesterday)
    files = ["f.csv"] if layout == "one file" else ["f.csv", "a.parquet"]
    forecasts = {
        "one file": sales.drop("made_on").with_columns(sales_last_year=pl.col("units") + 1),
        "shared names": sales.drop("made_on", "units"),
        "made ahead": sales.drop("units").rename({"day": "target_date"}),
    }
    newcomer.write("f.csv", forecasts[layout]).write("a.parquet", past.drop("made_on", "yhat"))
    model = newcomer.init(*files)
    assert (model["kind"], model["segments"]) == ("numeric", ["store_id", "item"])
    assert model["horizon_days"] == (2 if layout == "made ahead" else 0)
    figures = newcomer.figures()
    assert (figures["n"], figures["mae"]) == (
        2_880,
        pytest.approx((past["yhat"] - past["units"]).abs().mean()),
    )


def test_a_forecast_named_as_a_percentile_is_said_to_be_one(newcomer, sales):
    newcomer.write("f.csv", sales.select("day", "units", p90=pl.col("yhat") * 1.4))
    model = newcomer.init("f.csv")
    assert (model["predictions"]["value"], model["quantile"]) == ("p90", 0.9)


def test_of_several_unnamed_fractions_none_is_taken_for_the_score(newcomer, loans):
    rows = loans.select("ApplicationDate", "bad", interest=pl.col("amount") / 2e5, v3="PD")
    newcomer.write("p.csv", rows)
    assert newcomer.init("p.csv")["predictions"]["value"] == "?"


def test_options_replace_guesses_and_names_stay_text(newcomer, loans):
    names = {
        "ApplicationDate": 'a"\n[notify]',
        "PD": "b\\ # '; DROP",
        "bad": "ç\x7f😀",
        "Product": "[red]\x1b",
    }
    newcomer.write(
        "p 'x'.parquet",
        loans.select(LABELLED).rename(names).with_columns(pl.col(names["PD"]).alias("pd\nx = 1")),
    )
    options = ("--time", names["ApplicationDate"], "--prediction", names["PD"], "--outcome", names["bad"])
    model = newcomer.init("p 'x'.parquet", *options, "--name", "prêts 1", "--horizon-days", 60)
    assert model["segments"] == [names["Product"]]
    assert set(tomllib.loads(newcomer.text)) == {"timezone", "models"}
    assert "\x1b" not in newcomer.told.out
    assert_reads(newcomer, mature(loans, newcomer))


def test_a_name_that_is_quoted_in_a_comment_stays_in_it(newcomer, loans):
    newcomer.write("p.parquet", loans.select(LABELLED, pl.col("PD").alias("pd\nweight = 'x'")))
    assert "weight" not in newcomer.init("p.parquet")["predictions"]
    assert "It could also be" in newcomer.text


def test_paths_are_relative_to_the_config_which_is_never_overwritten(newcomer, loans, calibrant, world):
    newcomer.write("data/p.csv", loans.select(LABELLED))
    assert calibrant("init", world.folder / "data/p.csv", "--config", "etc/risk.toml").status == 0
    written = (world.folder / "etc/risk.toml").read_text()
    assert 'path = "../data/p.csv"' in written
    assert calibrant("check", "--config", "etc/risk.toml").status == 0
    again = calibrant("init", "data/p.csv", "--config", "etc/risk.toml", "--horizon-days", 5)
    assert (again.status, (world.folder / "etc/risk.toml").read_text()) == (2, written)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.csv"], "No data file"),
        (["p.csv", "--prediction", "PDD"], "Did you mean 'PD'?"),
        (["p.csv", "--segment", "Produce"], "Did you mean 'Product'?"),
        (["p.csv", "q.csv"], "a glob in quotes"),
        (["empty.csv"], "no rows"),
        (["one.csv"], "one column"),
        (["two.duckdb"], "--table"),
    ],
)
def test_bad_input_is_explained_and_leaves_no_config(newcomer, loans, calibrant, world, arguments, cause):
    rows = loans.head(50)
    newcomer.write("p.csv", rows).write("q.csv", rows).write("empty.csv", rows.clear())
    newcomer.write("one.csv", rows.select("PD")).write("two.duckdb", rows, "a").write("two.duckdb", rows, "b")
    refused = calibrant("init", *arguments)
    assert (refused.status != 0, cause in refused.err, world.config.exists()) == (True, True, False), (
        refused.err
    )


def test_published_forecasts_need_no_edit(newcomer, shared_data, calibrant):
    model = newcomer.init(shared_data / "nfl_games.csv")
    assert (model["predictions"]["value"], model["outcomes"]["value"]) == ("elo_prob1", "result1")
    assert calibrant("run").status == 0
    (figures, *_) = calibrant("metrics", "--format", "json").json
    assert (figures["n"], round(figures["brier"], 4)) == (16_494, 0.2117)


def test_columns_with_no_telling_names_are_left_open(newcomer, shared_data):
    model = newcomer.init(shared_data / "Bias_correction_ucl.csv")
    assert (model["predictions"]["value"], model["outcomes"]["value"]) == ("?", "?")
    newcomer.refusal()


@pytest.mark.parametrize(
    ("above", "below"),
    [("sep=,\n", ""), ("# Exported: 2024-08-08\n# Loans\n", ""), ("", "inf"), ("", "8450.5")],
    ids=["separator line", "comments", "infinite score", "total"],
)
def test_a_title_or_a_stray_last_row_changes_no_guess(newcomer, world, loans, above, below):
    rows = loans.select(LABELLED)
    newcomer.write("loans.csv", rows)
    clean = newcomer.init("loans.csv")
    world.config.unlink()
    stray = (
        ",".join({"PD": below, "ApplicationRef": "Total"}.get(name, "") for name in rows.columns)
        if below
        else ""
    )
    (world.folder / "loans.csv").write_text(above + rows.write_csv() + stray, encoding="utf-8")
    assert newcomer.init("loans.csv") == clean


DAY = pl.col("ApplicationDate")
LAST_HOUR = pl.format(
    "{} 23:00 - {} 00:00", DAY.dt.strftime("%d.%m.%Y"), (DAY + timedelta(1)).dt.strftime("%d.%m.%Y")
)


@pytest.mark.parametrize(
    ("dates", "date_format"),
    [
        ((DAY - pl.date(1899, 12, 30)).dt.total_days(), "excel_serial"),
        (DAY.dt.strftime("%d%b%Y").str.to_uppercase(), "%d%b%Y"),
        (LAST_HOUR, "%d.%m.%Y %H:%M"),
    ],
    ids=["a spreadsheet's serials", "SAS", "intervals"],
)
def test_dates_as_other_programs_write_them(newcomer, loans, dates, date_format):
    newcomer.write("p.csv", loans.select(LABELLED).with_columns(ApplicationDate=dates))
    assert newcomer.init("p.csv")["predictions"]["date_format"] == date_format
    assert f"from {loans['ApplicationDate'].min()} to {newcomer.yesterday}" in newcomer.checked()


def test_any_codec_can_be_named(newcomer, loans, world):
    rows = loans.select(LABELLED).rename({"Product": "Product €"})
    (world.folder / "p.csv").write_text(rows.write_csv(), encoding="cp1252")
    assert newcomer.init("p.csv", "--encoding", "cp1252")["segments"] == ["Product €"]
    assert_reads(newcomer, loans)


@pytest.mark.parametrize("is_given", [False, True])
def test_a_scorecard_is_asked_for_its_scaling_and_its_low_scores_are_the_events(newcomer, loans, is_given):
    points = (500 + 40 * ((1 - pl.col("PD")) / pl.col("PD") / 10).log(2)).round().cast(int)
    status = pl.when(bad=1).then(pl.lit("charged off")).otherwise(pl.lit("paid"))
    newcomer.write("p.csv", loans.select("ApplicationDate", points=points, outcome=status))
    model = newcomer.init("p.csv", *["--points", 500, 10, 40] * is_given)
    assert (model["predictions"]["value"], model["outcomes"]["positive"]) == ("points", ["charged off"])
    if is_given:
        assert newcomer.figures()["mean_prediction"] == pytest.approx(loans["PD"].mean(), rel=1e-3)
    else:
        assert "predictions.points" in newcomer.refusal()


def test_a_label_may_end_in_p(newcomer, loans):
    newcomer.write("claims.csv", loans.select(LABELLED).rename({"bad": "FraudFound_P"}))
    assert newcomer.init("claims.csv")["outcomes"] == {"value": "FraudFound_P"}


def test_what_a_charge_off_fills_in_and_the_year_are_no_inputs(newcomer, loans):
    rows = loans.select(
        LABELLED,
        chg_off_date="default_date",
        chg_off_principal=pl.col("bad") * pl.col("amount"),
        Year=pl.col("ApplicationDate").dt.year() - (pl.int_range(pl.len()) % 9 == 0),
        savings=(pl.int_range(pl.len()) % 3 == 0) * pl.col("amount"),
    )
    newcomer.write("loans.csv", rows)
    found = newcomer.init("loans.csv", "--time", "ApplicationDate")["features"]
    assert found == ["bureau_score", "amount", "Product", "savings"]
