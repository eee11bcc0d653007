import polars as pl
import pytest
from output_rows import CLASS_COLUMNS, CLASSES, QUANTILE_COLUMNS, classified, forecast, relabelled
from worlds import World, day

ROWS = classified(days=20, rows_a_day=300).with_columns(fp=1.0, fn=4.0)


@pytest.fixture(scope="module")
def pets(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("pets")).write("p.parquet", ROWS)
    costs = {"false_positive": "fp", "false_negative": "fn", "current_cutoff": 0.5}
    predictions = {"value": CLASS_COLUMNS, "weight": "w"}
    world.configure(predictions, kind="multiclass", costs=costs, segments=["region"]).run(19)
    return world


def test_each_class_has_its_own_cutoff_and_the_advice_is_one_incident(pets, calibrant):
    records = calibrant("cutoff", "--config", pets.config, "--format", "json").json
    overall = [each for each in records if each["segment"] is None]
    assert [each["output"] for each in overall] == CLASSES
    for each in overall:
        is_event, is_flagged = pl.col("y") == each["output"], pl.col(f"p_{each['output']}") >= 0.5
        cost = pl.col("w") * (4 * (is_event & ~is_flagged) + (is_flagged & ~is_event))
        assert each["at_current"]["cost"] == pytest.approx(ROWS.select(cost.sum()).item())
    (incident,) = calibrant("incidents", "--config", pets.config, "--format", "json").json
    assert (incident["kind"], sorted(incident["outputs"])) == ("cutoff", CLASSES)


def test_one_class_is_corrected_on_its_own_column(pets, calibrant):
    asked = "recalibrate", "--config", pets.config, "--export", "sql", "--method", "platt"
    assert "--output" in calibrant(*asked).err
    assert "Choose from: bird, cat, dog" in calibrant(*asked, "--output", "fish").err
    assert '"p_cat"' in calibrant(*asked, "--output", "Cat").out


def test_the_pack_has_the_whole_and_then_each_class(pets, calibrant):
    asked = "--from", day(0), "--to", day(19), "--format", "json"
    whole, *classes = calibrant("pack", "--config", pets.config, *asked).json
    assert sum(cell["n"] for cell in whole["confusion"]) == len(ROWS)
    for each, name in zip(classes, CLASSES, strict=True):
        (total,) = (row for row in each["backtests"] if row["segment"] is None and row["band"] is None)
        assert (each["output"], total["events"]) == (name, (ROWS["y"] == name).sum())
        assert each["ranking"]["n"] == len(ROWS)


def test_the_pages_of_a_class_do_not_deny_the_model_s_log(pets, calibrant):
    calibrant("pack", "--config", pets.config, "--from", day(0), "--to", day(19))
    document = (pets.folder / f"calibrant-output/packs/{day(0)}_{day(19)}.html").read_text()
    assert ("Kept since" in document, "None yet" in document) == (True, False)


def test_the_daily_export_has_every_class(pets):
    daily = pl.read_parquet(pets.folder / "calibrant-output/exports/daily/m.parquet")
    cats = daily.filter(pl.col("segment").is_null(), output="cat")
    assert cats["events"].sum() == (ROWS["y"] == "cat").sum()


def test_the_pack_of_quantiles_has_their_coverage(world, calibrant):
    rows = forecast()
    world.write("p.parquet", rows).configure({"value": QUANTILE_COLUMNS}, kind="numeric").fill(9)
    asked = "--from", day(0), "--to", day(9), "--format", "json"
    (pack,) = calibrant("pack", "--config", world.config, *asked).json
    widest = pack["coverage"][-1]
    inside = rows["y"].is_between(rows["q0.1"], rows["q0.9"]).mean()
    assert (widest["claimed"], widest["observed"]) == (0.8, pytest.approx(inside))


def test_metrics_gives_the_whole_and_each_class_with_only_their_own_metrics(pets, calibrant):
    asked = "metrics", "--config", pets.config
    whole, *classes = (each for each in calibrant(*asked, "--format", "json").json if not each["segment"])
    assert [each["output"] for each in (whole, *classes)] == [None, *CLASSES]
    assert ("accuracy" in whole, "gini" in whole, "accuracy" in classes[0]) == (True, False, False)
    cats = f"{(ROWS['y'] == 'cat').sum():,}"
    assert cats in calibrant(*asked).out
    assert cats in calibrant(*asked, "--output", "cat").out
    assert "m: dog" in calibrant(*asked, "--show", "backtests").out
    assert calibrant(*asked, "--show", "confusion").out.count("Came true") == 3


def test_explain_searches_the_class_that_is_asked_for(world, calibrant):
    rows = relabelled(ROWS, "cat", "bird", 0.5, pl.col("region") == "north")
    world.write("p.parquet", rows).configure(
        {"value": CLASS_COLUMNS}, kind="multiclass", segments=["region"]
    ).fill(19)
    (rule,) = calibrant("explain", "--config", world.config, "--output", "Bird", "--format", "json").json
    north = rows.filter(region="north")
    assert (rule["rule"], rule["observed"]) == ("region = north", (north["y"] == "bird").sum())
    assert rule["expected"] == pytest.approx(north["p_bird"].sum())


def test_a_class_with_no_chance_and_no_case_fails_no_backtest(world, calibrant):
    world.write("p.parquet", ROWS.with_columns(p_fox=0.0))
    world.configure({"value": CLASS_COLUMNS | {"fox": "p_fox"}}, kind="multiclass").fill(19)
    asked = "--output", "fox", "--show", "backtests", "--format", "json"
    overall = calibrant("metrics", "--config", world.config, *asked).json[-1]
    assert (overall["events"], overall["jeffreys"], overall["binomial"]) == (0, None, 1)


def test_an_accurate_model_waits_for_wrong_predictions(world):
    world.write("p.parquet", classified(days=100, lean=(0, 0, 12)))
    verdict = world.configure({"value": CLASS_COLUMNS}, kind="multiclass").night(99).record
    assert verdict["status"] == "waiting"
    assert "20 wrong predictions" in verdict["headline"]
