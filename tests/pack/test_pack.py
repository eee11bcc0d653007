"""`calibrant pack`, against figures worked out from the rows."""

import math
import re
from datetime import date, timedelta
from statistics import NormalDist

import numpy as np
import openpyxl
import polars as pl
import pytest
from polars import col
from scipy import stats
from sklearn.metrics import roc_auc_score
from worlds import START, day, scored

from calibrant.monitor.metrics.vintages import pooled_vintages
from calibrant.monitor.stats.ordinal import weighted_bandwidths

MONTHS = [date(2025, month, 1) for month in range(1, 9)]
AS_OF = (date(2025, 9, 15) - START).days
BANDS, GRADES = [0.1, 0.3], ["A", "=B1", "00007"]
BAND = (col("p") >= 0.1).cast(int) + (col("p") >= 0.3).cast(int)
CODES = ["00007", "=1+1", "{=1+1}", "<b>x</b>", "http://localhost/"]


def pack_of(world, calibrant, first, last):
    (record,) = calibrant(
        "pack", "--config", world.config, "--from", first, "--to", last, "--format", "json"
    ).json
    return record


def written(world, suffix):
    (file,) = (world.folder / "calibrant-output" / "packs").glob(f"*{suffix}")
    return file


class Book:
    """Accounts scored monthly for 120 days ahead, until they default or close. Some score on after a default."""

    def __init__(self, world, **settings):
        random, size = np.random.default_rng(0), 900
        risk = random.normal(-1.6, 0.9, size)
        dated = [
            MONTHS[0] + timedelta(int(days)) for days in random.exponential(100 / np.exp(risk)).clip(1, 999)
        ]
        accounts = pl.DataFrame(
            {"id": range(size), "risk": risk, "seen": dated, "code": random.choice(CODES, size)}
        ).with_columns(
            months=random.integers(1, 30, size), exposure=random.uniform(1, 9, size) * np.exp(-risk)
        )
        rows = accounts.join(pl.DataFrame({"day": MONTHS}), how="cross").filter(
            col("day").dt.month() <= col("months"), (col("day") < col("seen")) | (col("id") % 9 == 0)
        )
        self.rows = rows.with_columns(
            p=(1 / (1 + (-col("risk") - random.normal(0, 0.5, len(rows))).exp())).round(2),
            y=(col("seen") - col("day")).dt.total_days().is_between(0, 120),
        ).with_columns(band=BAND)
        self.events = accounts.select("id", "seen")
        world.write("p.parquet", self.rows.drop("seen", "y"))
        world.write("o.parquet", self.events)
        settings = {"bands": BANDS, "grades": GRADES, "protected": "code"} | settings
        settings |= {"drift": {"reference": ["2025-01-01", "2025-01-31"]}}
        world.join({"weight": "exposure"}, 120, settings=settings, time="seen", missing="negative")
        world.run(AS_OF)

    def between(self, first, last):
        return self.rows.filter(col("day").is_between(first, last))


def test_back_tests_and_ranking_count_the_mature_rows(world, calibrant):
    book = Book(world)
    pack, rows = pack_of(world, calibrant, MONTHS[1], MONTHS[-1]), book.between(MONTHS[1], MONTHS[4])
    tests = {(each["value"], each["grade"]): each for each in pack["backtests"]}
    for key, own in {
        (None, None): rows,
        (None, "A"): rows.filter(band=0),
        ("=1+1", "00007"): rows.filter(band=2, code="=1+1"),
    }.items():
        n, events, p = len(own), own["y"].sum(), own["p"].mean()
        found = [tests[key][name] for name in ("n", "events", "mean_prediction", "jeffreys_plain")]
        assert found == pytest.approx([n, events, p, stats.beta.cdf(p, events + 0.5, n - events + 0.5)])
    january = book.between(MONTHS[0], MONTHS[0])
    assert pack["ranking"]["auc"] == pytest.approx(roc_auc_score(rows["y"], rows["p"]))
    assert pack["ranking"]["initial"] == pytest.approx(roc_auc_score(january["y"], january["p"]))


def test_auc_is_tested_against_a_stated_value_with_delongs_error(world, calibrant):
    rows = scored(1, 1500).with_columns(col("p").round(2))
    world.write("p.parquet", rows)
    world.configure(initial_auc=0.77)
    world.run(1)
    bad, good = (rows.filter(y=y)["p"].to_numpy() for y in (1, 0))
    wins = (np.sign(bad[:, None] - good) + 1) / 2
    error = math.sqrt(wins.mean(1).var(ddof=1) / len(bad) + wins.mean(0).var(ddof=1) / len(good))
    found = pack_of(world, calibrant, day(0), day(0))["ranking"]
    assert (found["standard_error"], found["gini"]) == pytest.approx((error, 2 * wins.mean() - 1), rel=2e-3)
    assert found["p_value"] == pytest.approx(1 - NormalDist().cdf((0.77 - wins.mean()) / error), rel=2e-2)


def test_concentration_is_by_count_and_by_exposure(world, calibrant):
    bands = (
        Book(world, bands=[*BANDS, 0.999], grades=[*GRADES, "empty"])
        .between(MONTHS[1], MONTHS[-1])
        .group_by("band")
    )
    sums = bands.agg(count=pl.len(), exposure=pl.sum("exposure"))
    found = pack_of(world, calibrant, MONTHS[1], MONTHS[-1])["concentration"]
    expected = {by: 1 + math.log(((sums[by] / sums[by].sum()) ** 2).sum(), 4) for by in ("count", "exposure")}
    assert {each["by"]: each["herfindahl"] for each in found} == pytest.approx(expected)


def test_each_input_has_its_psi(world, calibrant):
    book = Book(world, features=["code"])
    now, then = (
        book.between(*days).group_by("code").agg(pl.sum("exposure")).sort("code")["exposure"].to_numpy()
        for days in ((MONTHS[5], MONTHS[7]), (MONTHS[0], MONTHS[0]))
    )
    (found,) = pack_of(world, calibrant, MONTHS[5], MONTHS[7])["inputs"]
    assert found["psi"] == pytest.approx(stats.entropy(now, then) + stats.entropy(then, now))
    assert "PSI of the inputs" in written(world, ".html").read_text("utf-8")


@pytest.mark.parametrize("last", [MONTHS[2], MONTHS[-1]], ids=["within the horizon", "past it"])
def test_migration_follows_each_id_to_a_band_a_default_or_an_exit(world, calibrant, last):
    book = Book(world)
    ends, expected = dict(book.between(last, last)["id", "band"].rows()), np.zeros((3, 5), int)
    for account, band, seen in book.between(MONTHS[0], MONTHS[0])["id", "band", "seen"].rows():
        expected[band, 3 if seen <= last else ends.get(account, 4)] += 1
    found = pack_of(world, calibrant, date(2024, 12, 15), last + timedelta(9))["migration"]
    assert (
        np.column_stack([found[key] for key in ("counts", "defaults", "exits")]).tolist() == expected.tolist()
    )
    assert (found["mwb_lower"], found["mwb_upper"]) == weighted_bandwidths(expected[:, :3])
    assert found["bands"] == GRADES


def test_vintages_reach_as_far_as_each_cohort_is_known(world, calibrant):
    book, expected = Book(world), []
    for place, cohort in enumerate(MONTHS):
        rows = book.between(cohort, cohort)
        ends = [date(2025, place + 1 + month, 1) for month in (1, 2, 3)] + [cohort + timedelta(120)]
        for month, end in enumerate(ends, 1):
            if end <= day(AS_OF):
                expected.append((str(cohort), month, len(rows), rows["seen"].is_between(cohort, end).sum()))
    found = pack_of(world, calibrant, MONTHS[0], MONTHS[-1])["vintages"]
    assert [(each["cohort"], each["month"], each["n"], each["events"]) for each in found] == expected
    assert found[-1]["predicted"] == pytest.approx(rows["p"].mean())


def test_the_nightly_report_of_a_long_horizon_has_vintages_before_any_day_is_mature(world):
    Book(world)
    assert "by months on book" not in world.night(AS_OF).report.read_text("utf-8")
    world.join(horizon_days=365, time="seen", missing="negative")
    assert "by months on book" in world.night(AS_OF).report.read_text("utf-8")


def test_a_pooled_cohort_goes_on_with_the_cases_that_are_old_enough():
    rows = [(MONTHS[0], 1, 100, 4, 0.1), (MONTHS[0], 2, 100, 10, 0.1), (MONTHS[1], 1, 300, 4, 0.2)]
    monthly = pl.DataFrame(rows, ["cohort", "month", "n", "events", "predicted"], orient="row")
    by, pooled = pooled_vintages(monthly, most=1)
    assert by == "quarter"
    assert pooled["event_rate"].to_list() == pytest.approx([8 / 400, 8 / 400 + 6 / 100])
    assert pooled["predicted"].to_list() == pytest.approx([0.175, 0.175])


@pytest.mark.parametrize("loss", ["old rows", "old rows, and a night", "old events", "the file"])
def test_what_the_sources_have_lost_is_said_and_the_rest_stands(world, calibrant, loss):
    book = Book(world)
    before = pack_of(world, calibrant, MONTHS[0], MONTHS[4])
    if loss == "the file":
        (world.folder / "p.parquet").unlink()
    elif loss == "old events":
        world.write("o.parquet", book.events.filter(col("seen") >= MONTHS[1]))
    else:
        world.write("p.parquet", book.between(MONTHS[1], MONTHS[-1]).drop("seen", "y"))
    if "night" in loss:
        world.run(AS_OF)
    after = pack_of(world, calibrant, MONTHS[0], MONTHS[4])
    assert after["migration"] is None
    assert "the sources no longer" in after["migration_reason"]
    assert "Not given: the sources no longer" in written(world, ".html").read_text("utf-8")
    assert [after[key] == before[key] for key in ("backtests", "ranking", "vintages")] == [True] * 3


def test_approval_is_set_against_the_most_approved_group(world, calibrant):
    book = Book(world, costs={"false_positive": 1, "false_negative": 9, "current_cutoff": 0.6})
    pack = pack_of(world, calibrant, MONTHS[0], MONTHS[-1])
    assert {each["label"] for each in pack["approval"]} == {"current", "advised"}
    for each in pack["approval"]:
        rates = dict(book.rows.group_by("code").agg((col("p") < each["cutoff"]).mean()).rows())
        assert each["ratio"] == pytest.approx(rates[each["value"]] / max(rates.values()))
        assert each["ratio"] == 1 or each["ratio_low"] < each["ratio"] < each["ratio_high"]


def test_the_workbook_holds_numbers_and_text_and_the_same_inputs_give_the_same_files(world, calibrant):
    Book(world)
    files = []
    for _ in range(2):
        pack = pack_of(world, calibrant, MONTHS[0], MONTHS[-1])
        files.append([pack, *(written(world, suffix).read_bytes() for suffix in (".html", ".xlsx"))])
    assert files[0] == files[1]
    assert b"<b>x" not in files[0][1]
    book = openpyxl.load_workbook(written(world, ".xlsx"))
    assert book.sheetnames[0] == "Summary"
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert not [cell for cell in cells if cell.data_type in "fe" or cell.hyperlink]
    columns = {heading.value: rest for _, _, heading, *rest in book["Back-tests"].columns}
    assert {cell.value for cell in columns["Value"]} == {None, *CODES}
    assert {cell.value for cell in columns["Grade"]} == {"All bands", *GRADES}
    assert [cell.value for cell in columns["Predicted"]] == [
        each["mean_prediction"] for each in pack["backtests"]
    ]
    assert {cell.number_format for cell in columns["Predicted"]} == {"0.00%"}


@pytest.mark.parametrize("weight", [None, "exposure"])
def test_amounts_get_the_paired_t_test_and_the_generalised_auc(world, calibrant, weight):
    random = np.random.default_rng(3)
    rows = scored(20, 30).with_columns(col("p").round(2), exposure=random.uniform(1, 99, 600))
    rows = rows.with_columns(y=(col("p") + random.normal(0.01, 0.3, 600)).clip(0, 1).round(2))
    world.write("p.parquet", rows)
    world.configure({"weight": weight}, kind="numeric", segments=["region"])
    world.run(20)
    pack = pack_of(world, calibrant, day(0), day(19))
    assert len(pack["backtests"]) > 9
    for each in pack["backtests"]:
        own = rows.filter(col("p") >= (each["lower"] or 0), col("p") < (each["upper"] or 2))
        own = own.filter(region=each["value"]) if each["value"] else own
        test = stats.ttest_rel(own["y"], own["p"], alternative="greater")
        assert (each["n"], each["mean_outcome"], each["p_value"]) == pytest.approx(
            (len(own), own["y"].mean(), test.pvalue)
        )
    segments = (np.digitize(rows[name], [0.05, *(tenth / 10 for tenth in range(1, 11))]) for name in "py")
    assert pack["ranking"]["auc"] == pytest.approx((1 + stats.somersd(rows["p"], rows["y"]).statistic) / 2)
    assert pack["ranking_in_segments"]["auc"] == pytest.approx((1 + stats.somersd(*segments).statistic) / 2)
    assert (pack["migration"], pack["migration_reason"]) == (None, "a numeric model has none")


def test_a_young_period_says_why_it_has_no_tests_and_an_empty_one_is_refused(world, calibrant):
    Book(world)
    pack = pack_of(world, calibrant, MONTHS[-1], MONTHS[-1])
    assert "no day of this period has mature outcomes" in pack["backtests_reason"]
    assert pack["vintages"]
    refused = calibrant("pack", "--config", world.config, "--from", "2020-01-01", "--to", "2020-12-31")
    assert refused.status == 1
    assert "Choose days from 2025-01-01 to 2025-08-01" in refused.err


def test_the_first_page_has_limits_acknowledgements_and_changes_of_settings(world, calibrant):
    rows = scored(40, 100).with_columns(pl.when(col("day") >= day(10)).then(0.3).otherwise("p").alias("p"))
    world.write("p.parquet", rows)
    for night, red in (39, 0.55), (40, 0.6):
        world.configure(limits={"auc": {"amber": 0.65, "red": red}, "psi": {"amber": 0.1}})
        world.run(night)
    (breach,) = (
        each["id"]
        for each in pack_of(world, calibrant, day(0), day(9))["incidents"]
        if each["kind"] == "limit" and not each["closed"]
    )
    assert (
        calibrant("ack", breach, "--config", world.config, "--note", "=Refit <soon>", "--by", "Risk").status
        == 0
    )
    pack, early = pack_of(world, calibrant, day(0), day(9)), rows.head(1000)
    auc = next(each for each in pack["limits"] if each["metric"] == "auc")
    assert (auc["state"], auc["latest_state"], auc["latest_value"]) == ("Green", "Red", 0.5)
    assert auc["value"] == pytest.approx(roc_auc_score(early["y"], early["p"]), abs=1e-3)
    assert [(each["id"], each["by"]) for each in pack["acknowledgements"]] == [(breach, "Risk")]
    assert pack["changes"] == [
        {"night": str(day(40)), "setting": "limits.auc.red", "old": "0.55", "new": "0.6"}
    ]
    assert "=Refit &lt;soon&gt;" in written(world, ".html").read_text("utf-8")
    assert (
        openpyxl.load_workbook(written(world, ".xlsx"))["Changes of settings"]["C4"].value == "limits.auc.red"
    )


def test_the_workbook_writes_crossed_values_as_it_writes_their_columns(world, calibrant):
    rows = scored(3, 50).with_columns(
        region=pl.lit("north"), channel=pl.when(col("id") % 2 == 0).then(pl.lit("web"))
    )
    world.write("p.parquet", rows).configure(segments=[["region", "channel"]]).run(2)
    pack_of(world, calibrant, day(0), day(2))
    book = openpyxl.load_workbook(written(world, ".xlsx"))
    named = {row[2] for sheet in book for row in sheet.values if row[1:2] == ("region × channel",)}
    assert named == {"north × web", "north × (missing)"}


def test_migration_follows_an_account_whose_id_includes_the_day(world, calibrant):
    rows = scored(days=2, rows_a_day=4).with_columns(id=col("id") % 4, y=0)
    rows = rows.with_columns(p=pl.Series([0.1, 0.1, 0.1, 0.7, 0.1, 0.1, 0.7, 0.7]))
    world.write("p.parquet", rows).configure({"id": ["id", "day"]}, bands=[0.5]).run(2)
    assert pack_of(world, calibrant, day(0), day(1))["migration"]["counts"] == [[2, 1], [0, 1]]


def test_a_sample_drawn_by_outcome_is_reported_as_its_population(world, calibrant):
    rows = scored(days=100, rows_a_day=1500, rate=-4)
    weight = pl.when((col("y") == 1) | (col("p") >= 0.05)).then(1).otherwise(10)
    kept = rows.with_columns(w=weight).filter(col("id") % col("w") == 0)
    world.write("p.parquet", kept.drop("y"))
    world.write("o.parquet", kept.filter(y=1).select("id", seen="day"))
    world.join({"weight": "w"}, 90, time="seen", missing="negative").run(189)
    found = pack_of(world, calibrant, day(0), day(99))
    whole = next(row for row in found["backtests"] if row["segment"] is None and row["band"] is None)
    assert min(whole["jeffreys_plain"], whole["hosmer_lemeshow"]) > 0.01
    assert whole["event_rate"] == pytest.approx(rows["y"].mean(), rel=0.02)
    assert found["ranking"]["auc"] == pytest.approx(roc_auc_score(rows["y"], rows["p"]), abs=0.005)
    assert sum(band["n"] for band in found["distribution"]) == pytest.approx(len(rows), rel=0.02)
    january, vintage = rows.filter(col("day").dt.month() == 1), found["vintages"][0]
    assert [vintage["event_rate"], vintage["predicted"]] == pytest.approx(
        january["y", "p"].mean().row(0), rel=0.04
    )
    checked = calibrant("check", "--config", world.config, "--as-of", day(99))
    assert checked.status == 0, checked.err
    predicted = re.search(r"where\s+([\d,]+)\s+were", checked.out)[1]
    assert int(predicted) == pytest.approx(rows.filter(col("day") <= day(9))["p"].sum(), rel=0.05)
