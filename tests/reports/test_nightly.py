import base64
import io
import re
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from histories import history_of
from sklearn.metrics import brier_score_loss, roc_auc_score

from calibrant.monitor import assessment as monitor
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.metrics import model_metrics
from calibrant.reports import write_report
from calibrant.reports.wording import with_incidents
from calibrant.reports.wording.verdict import answers


def assess(history):
    return with_incidents(monitor.assess(history))


def first_screen(page):
    return page.text.split("Did outcomes match")[0].split("What data is behind")[0]


def csv_of(page, name):
    (address,) = (link["href"] for tag, link in page.tags if link.get("download") == name)
    return pl.read_csv(io.BytesIO(base64.b64decode(address.split(",")[1])))


def test_every_page_stands_alone_and_holds_no_stray_values(any_report, read):
    page = read(any_report)
    addresses = [value for _, tag in page.tags for key, value in tag.items() if key in ("href", "src")]
    beside = [address for address in addresses if not address.startswith(("#", "data:"))]
    assert beside == [f"next/{any_report.name}", "../index.html"]
    assert not re.search(r"\b(None|nan|NaN|inf|null)\b|[−-]0(\.0+)?(?![.\d\w-])|`", page.text)
    assert any_report.stat().st_size < 1_000_000


def test_the_first_screen_says_what_changed_where_since_when_what_it_costs_and_what_to_do(report, read):
    words = first_screen(read(report("drifting")))
    assert "Simulated." in words
    # The drift was planted on 1 May.
    assert re.search(r"has drifted for channel = broker, since about (2\d Apr|30 Apr|[1-4] May) 2026", words)
    assert re.search(r"What it costs .*€[\d,]+ a day", words)
    assert "Lower the cutoff" in words
    assert "Outcomes Predictions are off for channel = broker. to 30 May 2026" in words


def test_headline_figures_agree_with_scikit_learn_on_the_days_they_name(report, read, simulate):
    rows, words = simulate(120, 500), first_screen(read(report("healthy")))
    reference, recent = rows.head(90 * 500), rows.tail(30 * 500)
    assert "All rows: 15,000 predictions with an outcome, made 1 Apr to 30 Apr 2026" in words
    for title, metric in (("Brier score", brier_score_loss), ("AUC", roc_auc_score)):
        shown = re.search(rf"\({title}\) ([\d.]+) .*? Reference period: ([\d.]+)", words).groups()
        for text, part in zip(shown, (recent, reference), strict=True):
            assert float(text) == pytest.approx(metric(part["outcome"], part["prediction"]), abs=0.001)


@pytest.mark.parametrize("name", ["one row", "one amount", "nothing mature", "few outcomes"])
def test_waiting_for_data_never_looks_healthy(name, report, read):
    page = read(report(name))
    assert "Not judged yet" in first_screen(page)
    assert not re.search("No alarm|no sign|Yes,", first_screen(page))
    tones = [tag["class"] for _, tag in page.tags if tag.get("class", "").startswith("status")]
    assert [tones[place] for place in (0, 3, 4)] == ["status wait"] * 3  # the verdict, outcomes and ranking


def test_cutoff_advice_on_three_days_still_says_that_drift_is_not_judged(report, read):
    assert "Outcomes Drift cannot be judged yet" in first_screen(read(report("three days")))


def test_a_healthy_model_says_so(report, read):
    assert "No alarm There is no sign that the model has drifted" in first_screen(read(report("healthy")))


def test_a_data_incident_leads_the_page_and_closed_ones_stay_in_the_history(assessed, tmp_path, read):
    found = {"model": "model", "kind": IncidentKind.DATA, "cause": "stopped", "opened": date(2026, 4, 3)}
    incidents = (
        Incident(**found, message="Rows stopped."),
        Incident(**found, closed=date(2026, 4, 9), message="Gone."),
    )
    page = read(write_report(replace(assessed("healthy"), incidents=incidents), tmp_path))
    assert "What to do Have the data problem mended" in first_screen(page)
    assert "Gone." not in first_screen(page)
    assert "The data had a fault across all rows: stopped. It was reported as: “Gone.”" in page.text


def test_a_drift_across_all_rows_is_dated_by_its_own_start(assessed, tmp_path, read):
    found = {"model": "model", "kind": IncidentKind.DRIFT, "cause": "level", "message": "Up."}
    incidents = (
        Incident(**found, segment="channel", value="broker", opened=date(2026, 4, 3)),
        Incident(**found, opened=date(2026, 5, 20)),
    )
    page = read(write_report(replace(assessed("drifting"), incidents=incidents), tmp_path))
    assert "drifted across all rows, since about 20 May 2026" in page.text


def test_slices_come_worst_first_with_the_figures_of_their_rows(report, read, assessed, simulate):
    page = read(report("drifting"))
    worst = csv_of(page, "slices.csv").row(0, named=True)
    count = int(re.search(r"All rows: ([\d,]+) predictions", page.text)[1].replace(",", ""))
    rows = simulate(150, 400, drift_from=120, channel=["broker", "branch", "online", "phone"]).tail(count)
    broker = rows.filter(channel="broker")
    assert (worst["value"], worst["status"], worst["n"]) == ("broker", "drifting", len(broker))
    assert worst["observed_over_expected"] == pytest.approx(
        broker["outcome"].sum() / broker["prediction"].sum()
    )
    stored = model_metrics(assessed("drifting").history, first=rows["day"][0], only=["bias"]).filter(
        value="broker"
    )
    assert worst["bias_low"] == pytest.approx(stored["bias_low"].item(), rel=1e-5)


def test_a_slice_of_three_unlucky_rows_ranks_below_a_large_one_that_is_clearly_off(tmp_path, read):
    large = pl.DataFrame({"area": "large", "prediction": 0.3, "outcome": [1, 1, 0, 0, 0] * 400})
    tiny = pl.DataFrame({"area": "tiny", "prediction": 0.3, "outcome": [1, 1, 0]})
    history = history_of(pl.concat([tiny, large]).with_columns(day=date(2026, 1, 1)), segments=["area"])
    assert csv_of(read(write_report(assess(history), tmp_path)), "slices.csv")["value"].to_list() == [
        "large",
        "tiny",
    ]


def test_the_heat_map_marks_the_planted_drift_with_a_sign_as_well_as_a_colour(report):
    strip = re.search(r'<td class="heat">.*?</td>', report("drifting").read_text(encoding="utf-8"), re.S)[0]
    cells = re.findall(r'<rect class="([\w-]+)"', strip)
    assert cells[-4:] == ["up-2"] * 4
    assert cells[:-5].count("even") >= len(cells) - 6
    assert strip.count(">+</text>") == sum(cell.startswith("up") for cell in cells)


def test_a_slice_that_shares_rows_with_a_drifted_one_is_explained(simulate, tmp_path, read):
    rows = simulate(150, 400, drift_from=120, channel=["broker", "branch", "web"], area=["north", "south"])
    words = read(write_report(assess(history_of(rows, segments=["channel", "area"])), tmp_path)).text
    assert "Of 5 slices, 1 has drifted and 4 have no alarm. A slice that shares rows" in words


def test_a_slice_that_is_surely_off_though_its_interval_is_wide_is_explained(tmp_path, read):
    random, t = np.random.default_rng(0), np.repeat(np.arange(100), 1_000)
    term = random.choice(["36", "60"], len(t), p=[0.7, 0.3])
    chance = 0.2 * (1 + 0.5 * np.sin(t / 8)) * np.where(term == "60", 1.25, 0.9)
    rows = pl.DataFrame({"day": np.datetime64("2025-01-01") + t, "term": term, "prediction": 0.2})
    rows = rows.with_columns(outcome=(random.random(len(t)) < chance).astype(int))
    words = read(write_report(assess(history_of(rows, segments=["term"])), tmp_path)).text
    assert "so it can be sure where the interval is not" in words


def test_the_verdict_counts_every_slice_that_one_incident_stands_for(report, read, assessed):
    assert len(assessed("barometers").open_incidents) < 12
    words = first_screen(read(report("barometers")))
    assert "have been off in 12 slices, since 1 Jan 2026" in words
    assert "Outcomes Predictions are off in 12 slices." in words


def test_amounts_keep_the_digits_that_tell_prediction_from_outcome(report, read):
    words = read(report("barometers")).text
    shown = re.search(
        r"station = No\. 0 .*? 1,\d{3} (1,01[\d.]+) (1,01[\d.]+) ", words.split("Where is the")[1]
    )
    predicted, actual = (float(text.replace(",", "")) for text in shown.groups())
    assert actual - predicted == pytest.approx(4 / 20, abs=0.03)
    assert not re.search(r"predicted 1,013 ", words)


def test_a_drift_that_is_over_is_not_denied(report, read):
    words = first_screen(read(report("recovered")))
    assert "No alarm An earlier drift is over" in words
    assert "The figures below still include days from a drift that is over." in words


def test_a_model_out_of_season_is_not_said_to_lack_data(assessed, tmp_path, read):
    history = replace(assessed("seasonal").history, as_of=date(2030, 1, 15))
    assert "Not judged yet The model is out of season" in read(write_report(assess(history), tmp_path)).text


def test_a_slice_that_has_gone_is_not_called_too_early(report, read):
    assert csv_of(read(report("awkward")), "slices.csv").filter(value="gone")["status"].item() == "gone"


def test_the_baseline_names_its_guess_and_is_that_of_the_metrics_command(simulate, tmp_path, read):
    level = 50 * (pl.col("day") >= date(2026, 4, 1))
    rows = simulate(120, 100, kind="numeric").with_columns(pl.col("prediction", "outcome") + level)
    words = read(write_report(assess(history_of(rows, "numeric")), tmp_path)).text
    guess, score = map(float, re.search(r"Always predicting ([\d.]+) would score ([\d.]+)", words).groups())
    assert guess == pytest.approx(rows["outcome"].head(9000).mean(), abs=0.06)
    assert score == pytest.approx(((rows["outcome"].tail(3000) - guess) ** 2).mean() ** 0.5, abs=0.15)


def test_the_first_screen_says_that_figures_are_weighted(report, read):
    assert "weighted by exposure" in first_screen(read(report("weighted")))


def test_without_costs_no_cutoff_is_made_up(report, read):
    assert "One half" not in read(report("healthy")).text


def test_young_days_are_drawn_apart_for_the_slice_that_is_warned_of(report, read, young_rows):
    words = read(report("young")).text
    chart = words.split("so far for channel = broker, by week")[1].split("Bias, in percentage")[0]
    weeks = re.findall(r"(\d+) in ([\d,]+) rows Normal: \d+ to (\d+)", chart)
    seen, rows, highest = (
        np.array([int(text.replace(",", "")) for text in part]) for part in zip(*weeks, strict=True)
    )
    young = young_rows.tail(40 * 400).filter(channel="broker")
    assert (seen.sum(), rows.sum()) == (young["outcome"].sum(), len(young))
    assert (seen > highest).tolist()[:3] == [False, True, True]
    assert "point to a drift for channel = broker. to 10 May 2026" in words
    assert csv_of(read(report("young")), "slices.csv").row(0, named=True)["status"] == "early warning"


def test_a_run_shows_the_figures_that_the_commands_print(calibrant, simulate, tmp_path, read):
    """From a real store, with young days, weights and missing outcomes, and a reference that ends mid-week."""
    rows = simulate(160, 400, drift_from=120, channel=["broker", "branch", "web"])
    row = pl.int_range(pl.len())
    rows.with_columns(outcome=pl.when(row % 11 > 0).then("outcome"), size=1 + row % 3).write_parquet(
        tmp_path / "rows.parquet"
    )
    (config := tmp_path / "calibrant.toml").write_text(
        """[models.m]
        kind = "probability"
        horizon_days = 10
        segments = ["channel"]
        predictions = { path = "rows.parquet", time = "day", value = "prediction", weight = "size" }
        outcomes = { value = "outcome" }
        costs = { false_positive = 100, false_negative = 900, current_cutoff = 0.3 }"""
    )
    calibrant("run", "--config", config, "--as-of", "2026-06-09")
    page, asked = (
        read(tmp_path / "calibrant-output/reports/m/2026-06-09.html"),
        ("--config", config, "--format", "json"),
    )
    incidents = calibrant("incidents", *asked).json
    assert sorted(csv_of(page, "incidents-open-ones-first.csv")["id"]) == sorted(i["id"] for i in incidents)
    began = next(incident["started"] for incident in incidents if incident["kind"] == "drift")
    overall, *slices = calibrant("metrics", "--from", began, *asked).json
    shown = dict(csv_of(page, "every-metric.csv")[:, [0, 2]].rows())
    assert shown == pytest.approx({name: overall[name] for name in shown}, rel=1e-6)
    for printed in slices:
        shown = csv_of(page, "slices.csv").filter(value=printed["value"]).row(0, named=True)
        for name in ("n", "events", "mean_prediction", "mean_outcome", "observed_over_expected"):
            assert shown[name] == pytest.approx(printed[name], rel=1e-6)
    points = csv_of(page, "what-each-cutoff-would-have-done.csv").filter(label="recommended")
    printed = calibrant("cutoff", "--at", points["cutoff"].item(), *asked).json[0]
    assert (printed["recommended"], printed["at"][0]["cost"]) == pytest.approx(
        points["cutoff", "cost"].row(0), rel=1e-6
    )


def test_two_thousand_slices_are_cut_short_on_the_page_and_whole_in_the_csv(report, read):
    page = read(report("many slices"))
    assert "Of 2,000, 200 are shown" in page.text
    assert len(csv_of(page, "slices.csv")) == 2000


def test_a_formula_stays_text_in_the_csv(report, read):
    assert "'=1+1" in csv_of(read(report("hostile")), "slices.csv")["value"]


def test_every_row_and_day_that_was_left_out_is_accounted_for(simulate, tmp_path, read):
    history = history_of(simulate(10, 100), horizon_days=3, as_of=date(2026, 1, 10))
    day = pl.col("day").dt.day()
    days = history.days.with_columns(
        status=pl.when(day == 2).then(pl.lit("withheld")).otherwise("status"),
        frozen=day == 1,
        set_aside=pl.Series(
            [[{"reason": "unknown label", "rows": 4}]] * 10, dtype=history.days["set_aside"].dtype
        ),
    )
    found = assess(replace(history, days=days, undated=(("no date", 7),)))
    checked = replace(found.data, incomplete_days=frozenset([date(2026, 1, 3), date(2026, 1, 5)]))
    words = read(write_report(replace(found, data=checked), tmp_path)).text
    for line in (
        "Used: mature, with an outcome 600",
        "Waiting for their outcome to fall due 300",
        "On withheld or outdated days 100",
        "Set aside: unknown label 40",
        "Set aside: no date 7",
        "All that were read 1,047",
        "Figures are withheld on 2 Jan 2026",
        "The source has been purged of rows on 1 Jan 2026",
        "The drift alarm leaves out 2 days (3 Jan to 5 Jan 2026)",
    ):
        assert line in words


def test_numeric_models_get_their_own_views(report, read):
    words = read(report("numeric")).text
    assert all(
        view in words for view in ("Actual against predicted", "How the errors are spread", "Service level")
    )
    assert "Brier" not in words


@pytest.mark.parametrize("name", ["drifting", "numeric"])
def test_the_same_data_gives_the_same_bytes_in_whatever_order_it_is_added_up(
    name, assessed, report, tmp_path
):
    history = assessed(name).history
    shuffled = history.summary.map(
        lambda table: table.collect().sample(fraction=1, shuffle=True, seed=1).lazy()
    )
    again = write_report(assess(replace(history, summary=shuffled)), tmp_path)
    assert again.read_bytes() == report(name).read_bytes()


def test_published_forecasts_get_their_reports_and_no_channel_address(shared_data, calibrant, read):
    config = shared_data / "calibrant.toml"
    # The secret is in a variable that is not set, so nothing is sent anywhere.
    config.write_text(
        config.read_text() + '\n[notify]\nurls = ["json://${CALIBRANT_UNSET_HOST}/hush-hush"]\n'
    )
    calibrant("run", "--config", config, "--model", "us_sports", "--as-of", "2022-06-01")
    folder = shared_data / "calibrant-output" / "reports"
    words = read(folder / "us_sports" / "2022-06-01.html").text
    assert re.search(r"too high for sport = NBA.*Set aside: unknown label 8", words)
    assert not any(b"hush-hush" in path.read_bytes() for path in folder.rglob("*.*"))


def test_a_slice_name_cannot_pass_for_the_cost(simulate):
    rows = simulate(30, 2000, drift_from=0, plan=["costs about $5", *"abcdefghi"])
    costs = {"false_positive": 1, "false_negative": 4, "current_cutoff": 0.2}
    said = dict(answers(assess(history_of(rows, segments=["plan"], costs=costs))))
    assert "plan = costs about $5" in said["What to do"][0]
    (price,) = said["What it costs"]
    assert price.startswith("Keeping the cutoff")
    assert "Lower" not in price


def test_young_days_with_no_early_warning_do_not_pass_for_judged(report, read):
    unjudged = "Later predictions have not been judged"
    assert unjudged in first_screen(read(report("awkward")))
    assert unjudged not in first_screen(read(report("young"))) + first_screen(read(report("healthy")))


def test_a_report_reads_nothing_of_the_store_beyond_the_figures_of_its_assessment(assessed, report, tmp_path):
    assessment = assess(assessed("drifting").history)
    assert assessment.figures.slices.ranked["value"][0] == "broker"
    vars(assessment)["history"] = replace(assessment.history, summary=None)
    assert write_report(assessment, tmp_path).read_bytes() == report("drifting").read_bytes()


@pytest.mark.parametrize("spread", [2, 12])
def test_the_errors_of_whole_unit_forecasts_are_charted_as_the_rows_give_them(spread, tmp_path, read):
    random = np.random.default_rng(3)
    forecast = random.integers(50, 60, 20_000)
    errors = random.normal(0, spread, len(forecast)).round()
    rows = pl.DataFrame({"day": date(2026, 1, 1), "prediction": forecast * 1.0, "outcome": forecast - errors})
    words = read(write_report(assess(history_of(rows, "numeric")), tmp_path)).text.replace("−", "-")
    bands = re.findall(r"(-?[\d.]+) to (-?[\d.]+) Recent days: ([\d.]+)%", words)
    assert len(bands) > 8
    for low, high, share in (map(float, band) for band in bands):
        # Past 12, the store keeps errors to the nearest 2 or more.
        slack = 0.06 if max(-low, high) <= 12 else 1.5
        assert share == pytest.approx(100 * np.mean((errors >= low) & (errors < high)), abs=slack)


def test_of_500_dealers_the_furthest_off_lead_and_each_columns_ends_are_on_the_page(tmp_path, read):
    random = np.random.default_rng(11)
    dealer = np.repeat(np.arange(500), [400, 400, 20_000, *random.integers(20, 300, 497)])
    score = random.uniform(0.05, 0.15, len(dealer))
    # The third is the surest to be off, and the least so.
    truth = score * np.select([dealer == 0, dealer == 1, dealer == 2], [4, 3, 1.25], 1)
    rows = pl.DataFrame(
        {"dealer": dealer.astype(str), "prediction": score, "outcome": random.binomial(1, truth)}
    )
    history = history_of(rows.with_columns(day=date(2026, 1, 1)), segments=["dealer"])
    path = write_report(assess(history), tmp_path)
    assert csv_of(read(path), "slices.csv")["value"][:3].to_list() == [0, 1, 2]
    html = path.read_text(encoding="utf-8")
    listed, drawn = (
        re.findall(rf"{tag}dealer = (\d+)<", html) for tag in ('(?:"text">|<summary>)', "<summary>")
    )
    assert (len(listed), len(drawn), drawn[:3]) == (200, 50, ["0", "1", "2"])
    columns = rows.group_by("dealer").agg(pl.len(), pl.mean("prediction", "outcome"))
    columns = columns.with_columns(ratio=pl.col("outcome") / pl.col("prediction"))
    on_page = columns.filter(pl.col("dealer").is_in(listed))
    for name in ("len", "prediction", "outcome", "ratio"):
        every, shown = (table[name].sort().to_list() for table in (columns, on_page))
        assert shown[:3] + shown[-3:] == pytest.approx(every[:3] + every[-3:])


def test_predictions_that_stopped_lead_the_advice_and_show_in_the_volume(assessed, tmp_path, read):
    found = assess(replace(assessed("drifting").history, as_of=date(2026, 7, 9)))  # 40 days on
    words = read(write_report(found, tmp_path)).text
    assert "Needs attention Predictions stopped" in words
    assert "What to do Have the data problem mended" in words
    chart = words.split("Predictions a day")[1].split("Share of rows")[0]
    assert "No predictions" in chart
    assert "Jul 2026" in chart


def test_an_incidents_nights_and_prediction_days_have_their_own_columns(assessed, tmp_path, read):
    found = {"model": "model", "kind": IncidentKind.DRIFT, "cause": "level", "message": "Events have risen."}
    found |= {"started": date(2026, 4, 1), "opened": date(2026, 4, 3), "raised": date(2026, 4, 20)}
    over = {"closed": date(2026, 4, 9), "cleared": date(2026, 4, 26), "closed_because": "recovered"}
    incidents = Incident(**found), Incident(**found, **over)
    words = read(write_report(replace(assessed("healthy"), incidents=incidents), tmp_path)).text
    assert "Open raised 20 Apr 2026 from 1 Apr 2026 Events have risen." in words
    assert (
        "Recovered raised 20 Apr 2026 cleared 26 Apr 2026 from 1 Apr 2026 until 9 Apr 2026 "
        "The model drifted across all rows."
    ) in words


def test_the_pages_intervals_allow_for_the_luck_that_a_days_rows_share(simulate, tmp_path, read):
    rows = simulate(150, 200, kind="numeric")
    weather = np.random.default_rng(2).normal(0, 4, 150).repeat(200)
    rows = rows.with_columns(outcome=pl.col("outcome") + weather)
    table = csv_of(read(write_report(assess(history_of(rows, "numeric")), tmp_path)), "every-metric.csv")
    low, high = table.filter(metric="bias").row(0)[3:5]
    # 60 recent days, each with a shock of 4. Independent rows would give a sixth of this.
    assert (high - low) / 2 == pytest.approx(2 * 4 / 60**0.5, rel=0.3)


@pytest.mark.parametrize(
    ("kind", "status"), [("data", "data fault"), ("scores", "suspect scores"), ("ranking", "ranks poorly")]
)
def test_a_slice_with_any_fault_does_not_read_as_no_alarm(kind, status, assessed, tmp_path, read):
    named = {"model": "model", "cause": "any", "segment": "channel", "value": "phone", "message": "Wrong."}
    incidents = (Incident(kind=IncidentKind(kind), opened=date(2026, 5, 3), **named),)
    page = read(write_report(replace(assessed("drifting"), incidents=incidents), tmp_path))
    assert csv_of(page, "slices.csv")["value", "status"].rows()[:2] == [
        ("broker", "drifting"),
        ("phone", status),
    ]


def test_spaces_in_a_name_stay_spaces(simulate, tmp_path, read):
    rows = simulate(1, 200, town=["Saint\xa0Denis", "東京\u3000本店"])
    words = read(write_report(assess(history_of(rows, segments=["town"])), tmp_path)).text
    assert all(name in words for name in ("town = Saint Denis", "town = 東京 本店"))
    assert "\\" not in words


def test_the_back_tests_give_rates_as_well_as_counts(report, read, simulate):
    recent = simulate(120, 500).tail(30 * 500)
    words = read(report("healthy")).text
    assert "Band Rows Predicted Observed Events expected Events seen Jeffreys" in words
    shown = re.search(r"All bands 15,000 ([\d.]+)% ([\d.]+)%", words).groups()
    means = [100 * recent[name].mean() for name in ("prediction", "outcome")]
    assert [*map(float, shown)] == pytest.approx(means, abs=0.05)


def test_over_time_has_a_table_whose_periods_are_those_of_the_rows(report, read, simulate):
    rows, table = simulate(120, 500), csv_of(read(report("healthy")), "over-time.csv")
    assert table["n"].sum() == len(rows)
    for first, last, rate in table["first", "last", "mean_outcome"].rows():
        period = rows.filter(pl.col("day").is_between(*map(date.fromisoformat, (first, last))))
        assert rate == pytest.approx(period["outcome"].mean())


def test_large_and_extreme_errors_are_defined(report, read):
    assert re.search(
        "Glossary.* Large errors Errors among .* Extreme errors are", read(report("numeric")).text
    )
