"""`init` on models of several classes or quantiles."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from output_rows import CLASS_COLUMNS, CLASSES, LEVELS, QUANTILE_COLUMNS, classified, forecast
from sklearn.metrics import log_loss, mean_pinball_loss

from calibrant.flows import run
from calibrant.monitor import read_store

P = list(CLASS_COLUMNS.values())
PETS = classified(days=8, rows_a_day=50).drop("w")
LIKELIEST = np.array(CLASSES)[PETS[P].to_numpy().argmax(1)]
DEMAND = forecast(days=8, rows_a_day=50).drop("w")


def recent(rows, newcomer):
    return rows.with_columns(pl.col("day") + (newcomer.yesterday - rows["day"].max()))


def stored(world):
    (night,) = run(world.config).models
    return read_store(night.record["model"], world.config).own_metrics().row(0, named=True)


def renamed(rows, old, new):
    return rows.rename(dict(zip(old, new, strict=True)))


def test_classes_are_joined_to_their_labels_and_run(newcomer, world):
    rows = recent(PETS, newcomer).with_columns(top=LIKELIEST, prob_max=pl.max_horizontal(P))
    newcomer.write("p.csv", rows.drop("y")).write("o.csv", rows.select("id", species="y"))
    model = newcomer.init("p.csv", "o.csv")
    assert (model["kind"], model["predictions"]["value"]) == ("multiclass", CLASS_COLUMNS)
    assert stored(world)["log_loss"] == pytest.approx(log_loss(rows["y"], rows[P]))


@pytest.mark.parametrize(
    ("columns", "labels"),
    [
        (["proba_0", "proba_1", "proba_2"], ["0", "1", "2"]),
        (["prob(bird)", "prob(cat)", "prob(cow)"], ["Bird", "Cat", "Cow"]),
        (["Bird", "Cat", "Dog"], CLASSES),
        ([".pred_Iris.a", ".pred_Iris.b", ".pred_Iris.c"], ["Iris-a", "Iris-b", "Iris-c"]),
        (["high_prob", "very_high_prob", "low_prob"], ["high", "very high", "low"]),
        (["P(A)", "P(A+)", "P(A-)"], ["A", "A+", "A-"]),
        (["p0", "p1", "p2"], CLASSES),
        (["proba_0", "proba_1", "proba_2"], ["1", "2", "3"]),
    ],
)
def test_each_class_column_finds_its_label(newcomer, columns, labels):
    spelt = dict(zip(CLASSES, labels, strict=True))
    rows = PETS.with_columns(pl.col(P).round(2), kind=pl.col("y"), top=LIKELIEST, children=pl.col("id") % 3)
    rows = rows.drop("y").with_columns(pl.col("kind", "top").replace(spelt))
    newcomer.write("p.csv", renamed(rows, P, columns))
    model = newcomer.init("p.csv")
    assert model["predictions"]["value"] == dict(zip(map(str.lower, labels), columns, strict=True))
    assert model["outcomes"]["value"] == "kind"
    assert not {*columns} & {*model.get("features", ())}


def test_a_class_that_never_came_true_keeps_its_column(newcomer):
    newcomer.write("p.csv", PETS.filter(pl.col("y") != "bird"))
    assert newcomer.init("p.csv")["predictions"]["value"] == CLASS_COLUMNS


def test_a_second_spelling_of_the_class_is_no_segment(newcomer):
    newcomer.write(
        "p.csv", PETS.with_columns(sound=pl.col("y").replace({"bird": "s", "cat": "m", "dog": "b"}))
    )
    assert newcomer.init("p.csv")["segments"] == ["region"]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (renamed(PETS, P, ["p2", "p0", "p1"]).select("day", "y", "p0", "p1", "p2"), "fit no labels"),
        (PETS.with_columns(pl.col(P).name.prefix("new_")), "'new_p_bird' to 'new_p_dog'"),
    ],
    ids=["out of order", "two models"],
)
def test_classes_in_doubt_are_left_to_settle(newcomer, rows, words):
    newcomer.write("p.csv", rows)
    assert newcomer.init("p.csv")["predictions"]["value"] == "?"
    assert words in newcomer.told.out


@pytest.mark.parametrize(
    ("rows", "given", "kind", "value"),
    [
        (PETS, ["Cat=p_cat", "bird=p_bird", "dog=p_dog"], "multiclass", CLASS_COLUMNS),
        (PETS, P, "multiclass", CLASS_COLUMNS),
        (DEMAND, ["0.2=q0.25", "0.8=q0.75"], "numeric", {"0.2": "q0.25", "0.8": "q0.75"}),
        (DEMAND, ["q0.9", "q0.1"], "numeric", {"0.1": "q0.1", "0.9": "q0.9"}),
        (DEMAND, ["q0.9"], "numeric", "q0.9"),
    ],
)
def test_the_outputs_may_be_given(newcomer, rows, given, kind, value):
    newcomer.write("p.csv", rows)
    model = newcomer.init("p.csv", *(word for each in given for word in ("--prediction", each)))
    assert (model["kind"], model["predictions"]["value"], model["outcomes"]["value"]) == (kind, value, "y")
    assert model.get("quantile") == (0.9 if value == "q0.9" else None)


def test_two_class_columns_are_a_probability_model(newcomer, loans):
    label = pl.col("bad").replace_strict({0: "good", 1: "bad"})
    newcomer.write("p.csv", loans.select("ApplicationDate", p_good=1 - pl.col("PD"), p_bad="PD", label=label))
    model = newcomer.init("p.csv")
    assert (model["kind"], model["predictions"]["value"]) == ("probability", "p_bad")
    assert model["outcomes"]["positive"] == ["bad"]


def test_inputs_that_look_like_outputs_stay_inputs(newcomer, loans):
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], len(loans)).T
    inputs = dict(zip(["share_car", "share_card", "share_home"], shares, strict=True))
    inputs |= {"spend_q10": pl.col("amount") / 2, "spend_q90": pl.col("amount") * 2}
    decile = (pl.col("PD").rank() / pl.len() * 10).ceil() / 10
    newcomer.write(
        "p.csv", loans.drop("default_date").with_columns(**inputs, percentile=decile, held="Product")
    )
    model = newcomer.init("p.csv")
    assert (model["kind"], model["predictions"]["value"]) == ("probability", "PD")
    assert {*inputs} <= {*model["features"]}


@pytest.mark.parametrize(
    ("columns", "levels"),
    [
        (["P10", "P25", "P50", "P75", "P90"], LEVELS),
        (LEVELS, LEVELS),
        (["Lo 80", "Lo 50", "p50", "Hi 50", "Hi 80"], LEVELS),
        ([f"yhat_{level}" for level in LEVELS], LEVELS),
        (["q025", "q05", "q50", "q95", "q975"], ["0.025", "0.05", "0.5", "0.95", "0.975"]),
        (["2.5%", "5%", "50%", "95%", "97.5%"], ["0.025", "0.05", "0.5", "0.95", "0.975"]),
    ],
)
def test_each_quantile_column_finds_its_level(newcomer, columns, levels):
    newcomer.write("f.csv", renamed(DEMAND, QUANTILE_COLUMNS.values(), columns))
    model = newcomer.init("f.csv")
    assert (model["kind"], model["outcomes"]["value"]) == ("numeric", "y")
    assert model["predictions"]["value"] == dict(zip(levels, columns, strict=True))
    assert (model.get("quantile"), model["features"]) == (None, ["region"])


def test_bounds_with_no_level_are_no_quantiles(newcomer):
    newcomer.write("f.csv", DEMAND.select("day", "y", yhat="q0.5", yhat_lower="q0.1", yhat_upper="q0.9"))
    assert newcomer.init("f.csv")["predictions"]["value"] == "yhat"


def test_a_point_forecast_is_known_by_its_intervals(newcomer, world):
    bounds = {"ETS-lo-80": "q0.1", "ETS-hi-80": "q0.9"}
    newcomer.write("f.csv", DEMAND.select("day", "y", ETS="q0.5", **bounds))
    model = newcomer.init("f.csv")
    assert (model["predictions"]["value"], model["outcomes"]["value"]) == ("ETS", "y")
    assert '{ "0.1" = "ETS-lo-80", "0.9" = "ETS-hi-80" }' in world.config.read_text().replace("\n# ", " ")


def mean_loss(rows):
    losses = (
        mean_pinball_loss(rows["y"], rows[name], alpha=float(q)) for q, name in QUANTILE_COLUMNS.items()
    )
    return np.mean(list(losses))


@pytest.mark.parametrize("is_long", [False, True], ids=["columns", "rows"])
def test_quantiles_beside_their_outcomes_run(newcomer, world, is_long):
    rows = recent(DEMAND, newcomer).with_columns(store=pl.col("id") % 50).drop("id")
    long = rows.unpivot([*QUANTILE_COLUMNS.values()], index=["day", "store", "y"], value_name="predicted")
    long = long.with_columns(quantile_level=pl.col("variable").str.slice(1)).drop("variable")
    newcomer.write("f.csv", long if is_long else rows)
    newcomer.init("f.csv")
    figures = stored(world)
    assert (figures["n"], figures["pinball"]) == (len(rows), pytest.approx(mean_loss(rows)))


def test_a_forecast_hubs_files_run(newcomer, world):
    truth = recent(DEMAND, newcomer).with_columns(
        location=(pl.col("id") % 50 * 2).cast(pl.String).str.zfill(2)
    )
    rows = truth.join(pl.DataFrame({"horizon": [1, 2]}), how="cross").with_columns(
        reference_date=pl.col("day") - pl.col("horizon") * timedelta(1), target_end_date="day"
    )
    naming = ["reference_date", "horizon", "target_end_date", "location"]
    long = rows.unpivot([*QUANTILE_COLUMNS.values()], index=naming, variable_name="output_type_id")
    long = long.with_columns(pl.col("output_type_id").str.slice(1), output_type=pl.lit("quantile"))
    chances = rows.select(*naming, output_type_id=pl.lit("increase"), value=0.5, output_type=pl.lit("pmf"))
    newcomer.write("f.csv", pl.concat([long, chances]).with_columns(target=pl.lit("inc hosp")))
    newcomer.write("t.csv", truth.select("location", date="day", value="y"))
    read = newcomer.init("f.csv", "t.csv")["predictions"]
    assert (read["value"], read["output"], read["outputs"]) == (
        "value",
        "output_type_id",
        [*map(float, LEVELS)],
    )
    figures = stored(world)
    assert (figures["n"], figures["pinball"]) == (len(rows), pytest.approx(mean_loss(rows)))
