import io

import numpy as np
import polars as pl
import pytest
from output_rows import CLASS_COLUMNS, CLASSES, LEVELS, QUANTILE_COLUMNS, classified, forecast
from sklearn import metrics as sk
from sklearn.datasets import load_wine
from sklearn.naive_bayes import GaussianNB

from calibrant.monitor import DataError, UsageError, evaluate

EXACTLY = {"rel": 1e-11}
OF_CLASSES = {"data": classified(), "prediction": CLASS_COLUMNS, "outcome": "y", "kind": "multiclass"}
OF_QUANTILES = {"data": forecast(), "prediction": QUANTILE_COLUMNS, "outcome": "y", "kind": "numeric"}


def options(columns):
    return [word for name, column in columns.items() for word in ("--prediction", f"{name}={column}")]


@pytest.mark.parametrize("weight", [None, "w"])
def test_classes_agree_with_scikit_learn_in_every_slice(weight):
    rows, found = OF_CLASSES["data"], evaluate(**OF_CLASSES, segments="region", weight=weight)
    for value in None, "north", "south":
        own, is_slice = rows.filter(region=value) if value else rows, pl.col("value").eq_missing(value)
        y, p = own["y"].to_numpy(), own.select(*CLASS_COLUMNS.values()).to_numpy()
        top, weights = np.array(CLASSES)[p.argmax(1)], {"sample_weight": own[weight] if weight else None}
        whole, *each = found.metrics.filter(is_slice).to_dicts()
        assert [whole["output"], *(one["output"] for one in each)] == [None, *CLASSES]
        assert [whole[name] for name in ("log_loss", "brier", "accuracy", "auc")] == pytest.approx(
            [
                sk.log_loss(y, p, **weights),
                sk.brier_score_loss(y, p, **weights),
                sk.accuracy_score(y, top, **weights),
                sk.roc_auc_score(y, p, multi_class="ovr", **weights),
            ],
            **EXACTLY,
        )
        for one, chances in zip(each, p.T, strict=True):
            scores = sk.log_loss, sk.brier_score_loss, sk.roc_auc_score
            expected = [score(y == one["output"], chances, **weights) for score in scores]
            assert [one["log_loss"], one["brier"], one["auc"]] == pytest.approx(expected, **EXACTLY)
        matrix = found.confusion.filter(is_slice)["weight"].to_numpy().reshape(3, 3)
        assert matrix == pytest.approx(sk.confusion_matrix(y, top, **weights))


def test_the_classes_of_a_fitted_model_name_its_columns():
    inputs, y = load_wine(return_X_y=True)
    model = GaussianNB().fit(inputs[:, :2], y)
    p = model.predict_proba(inputs[:, :2])
    columns = {label: f"p{label}" for label in model.classes_}
    found = evaluate(
        {**dict(zip(columns.values(), p.T, strict=True)), "y": y}, columns, "y", kind="multiclass"
    )
    assert found.metrics["log_loss"][0] == pytest.approx(sk.log_loss(y, p), **EXACTLY)
    events = found.reliability.group_by("output").agg(pl.sum("events"))
    assert dict(events.rows()) == {None: (p.argmax(1) == y).sum(), "0": 59, "1": 71, "2": 48}
    assert found.backtests.filter(pl.col("band").is_null())["events"].to_list() == [59, 71, 48]


def test_a_class_that_a_slice_never_has_is_left_out_of_its_macro_auc():
    rows = classified().filter((pl.col("region") == "south") | (pl.col("y") != "bird"))
    found = evaluate(**OF_CLASSES | {"data": rows}, segments="region").metrics.filter(value="north")
    north = rows.filter(region="north")
    cat, dog = (sk.roc_auc_score(north["y"] == name, north[f"p_{name}"]) for name in ("cat", "dog"))
    assert found["auc"].to_list() == pytest.approx([(cat + dog) / 2, None, cat, dog])


def test_unusable_rows_of_classes_are_counted_and_count_for_no_class():
    row = pl.col("id")
    label = pl.when(row < 3).then(pl.lit("fish")).when(row > 4).then(pl.col("y").str.to_uppercase())
    rows = classified().with_columns(y=label, p_cat=pl.col("p_cat") * pl.when(row != 9).then(1))
    rows = rows.with_columns(p_dog=pl.when(row.is_in([5, 6, 7, 8])).then(1).otherwise("p_dog"))
    found = evaluate(**OF_CLASSES | {"data": rows})
    assert dict(found.left_out) == {
        "a label that no column covers": 3,
        "no outcome": 2,
        "probabilities that do not add up to 1": 4,
        "prediction missing or not a number": 1,
    }
    assert found.metrics["n"].to_list() == [990] * 4


@pytest.mark.parametrize(("weight", "short"), [(None, 3), ("w", "margin")])
def test_quantiles_agree_with_scikit_learn_and_are_priced(weight, short):
    rows = forecast().with_columns(pl.col("q0.25") + 20 * (pl.col("id") < 7), margin=2.5 + pl.col("id") % 2)
    found = evaluate(**OF_QUANTILES | {"data": rows}, segments="region", weight=weight, short=short, long=1)
    for value in "north", None:
        own, is_slice = rows.filter(region=value) if value else rows, pl.col("value").eq_missing(value)
        y, weights = own["y"].to_numpy(), own[weight].to_numpy() if weight else np.ones(len(own))
        at = own.select(*QUANTILE_COLUMNS.values()).to_numpy().T
        losses = [
            sk.mean_pinball_loss(y, q, alpha=float(level), sample_weight=weights)
            for level, q in zip(LEVELS, at, strict=True)
        ]
        figures = found.metrics.filter(is_slice)
        assert figures["pinball"].to_list() == pytest.approx([np.mean(losses), *losses], **EXACTLY)
        assert figures["wis"][0] == pytest.approx(2 * np.mean(losses), **EXACTLY)
        inside = [*(y <= at), (at[1] <= y) & (y <= at[3]), (at[0] <= y) & (y <= at[4])]
        covered = found.coverage.filter(is_slice)
        assert covered["claimed"].to_list() == [0.1, 0.25, 0.5, 0.75, 0.9, 0.5, 0.8]
        assert covered["observed"].to_list() == pytest.approx(np.average(inside, 1, weights), **EXACTLY)
    each_unit = rows[short].to_numpy() if weight else short
    costs = (each_unit * (y - at).clip(0) + (at - y).clip(0)) @ weights
    assert found.plan["cost"].to_list() == pytest.approx(costs)
    assert (found.plan.filter("is_advised")["output"].item(), figures["crossed"][0]) == ("0.75", 7)


def test_a_forecast_that_runs_high_is_planned_on_a_lower_quantile():
    rows = forecast().with_columns(pl.col("y") - 7)  # the true 75% point is 6.7 above the true median
    plan = evaluate(**OF_QUANTILES | {"data": rows}, short=3, long=1).plan
    assert plan.filter("is_advised")["output"].item() == "0.5"


def test_forecasts_of_one_target_count_once_in_the_intervals():
    once = evaluate(**OF_QUANTILES).metrics
    thrice = evaluate(**OF_QUANTILES | {"data": pl.concat([forecast()] * 3)}, target="id").metrics
    for name in "bias", "coverage_80":
        widths = [[*(each[f"{name}_high"] - each[f"{name}_low"]).drop_nulls()] for each in (once, thrice)]
        assert widths[1] == pytest.approx(widths[0], rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (OF_CLASSES | {"kind": "probability"}, UsageError, '"multiclass" for classes'),
        (OF_CLASSES | {"kind": "numeric"}, UsageError, "'bird', which is no quantile"),
        (OF_CLASSES | {"prediction": "p_cat"}, UsageError, "each of 2 to 50 classes"),
        (OF_CLASSES | {"prediction": [CLASS_COLUMNS, CLASS_COLUMNS]}, UsageError, "not compared"),
        (OF_CLASSES | {"prediction": {"cat": "p_cat", "Cat": "p_dog"}}, UsageError, "twice"),
        (OF_CLASSES | {"prediction": {1: "p_cat", "1": "p_dog", 2: "p_bird"}}, UsageError, "twice"),
        (OF_CLASSES | {"prediction": {"cat": "p_cat", "dog": "p_dog"}}, DataError, "do not add up to 1"),
        (
            OF_CLASSES | {"prediction": list(CLASS_COLUMNS.values())},
            DataError,
            "no column covers.*The labels are 'dog'",
        ),
        (OF_CLASSES | {"positive": "cat"}, UsageError, "takes no `positive`"),
        (OF_CLASSES | {"short": 3, "long": 1}, UsageError, "choose among a forecast's quantiles"),
        (OF_QUANTILES | {"prediction": "q0.5", "short": 3, "long": 1}, UsageError, "set `quantile`"),
        (OF_QUANTILES | {"prediction": {0.9: "q0.9"}}, UsageError, "set `quantile`"),
        (OF_QUANTILES | {"quantile": 0.5}, UsageError, "takes no `quantile`"),
        (OF_QUANTILES | {"short": 3}, UsageError, "both `short` and `long`"),
        (OF_QUANTILES | {"short": -3, "long": 1}, UsageError, "over 0"),
    ],
)
def test_what_cannot_be_done_is_refused(arguments, error, words):
    with pytest.raises(error, match=words):
        evaluate(**arguments)


def test_classes_on_the_command_line_may_hold_an_equals_sign(calibrant, tmp_path):
    names = {"bird": "<=50k", "cat": "<b>cat", "dog": "y=dog"}
    columns = {"<=50k": "p(<=50k)", "<b>cat": "p_cat", "y=dog": "y=dog"}
    rows = classified().rename(dict(zip(CLASS_COLUMNS.values(), columns.values(), strict=True)))
    rows.with_columns(pl.col("y").replace(names)).write_csv(file := tmp_path / "rows.csv")
    command = ("evaluate", file, "--kind", "multiclass", "--outcome", "y", *options(columns)[:-1], "y=dog")
    records = calibrant(*command, "--format", "json").json
    cases = {names[label]: count for label, count in rows["y"].value_counts().rows()}
    assert {record["output"]: record["events"] for record in records[1:]} == cases
    matrix = pl.read_csv(io.StringIO(calibrant(*command, "--show", "confusion", "--format", "csv").out))
    assert dict(matrix.group_by("label").agg(pl.sum("n")).rows()) == cases

    done = calibrant(*command, "--segment", "region", "--report", page := tmp_path / "page.html")
    assert max(map(len, done.out.splitlines())) <= 80
    assert "Confusion matrix" in done.out
    assert "Confusion matrix" in page.read_text()
    assert "<b>cat" not in page.read_text()
    assert "for several quantiles" in calibrant(*command, "--show", "coverage").err


def test_too_many_classes_for_a_matrix_get_their_commonest_confusions(calibrant, tmp_path):
    names = [f"a rather long name {i}" for i in range(4)]
    rows = pl.DataFrame(np.full((40, 4), [0.4, 0.2, 0.2, 0.2]), names).with_columns(y=pl.lit(names[2]))
    rows.write_csv(file := tmp_path / "rows.csv")
    columns = [word for name in names for word in ("--prediction", name)]
    lines = calibrant("evaluate", file, "--kind", "multiclass", "--outcome", "y", *columns).out.splitlines()
    assert f"{names[2]}  {names[0]}    40          100%" in lines


def test_quantiles_on_the_command_line(calibrant, tmp_path):
    rows = forecast().with_columns(pl.col("q0.5").alias("0.5=q0.9"))
    rows.write_csv(file := tmp_path / "rows.csv")
    command = ("evaluate", file, "--kind", "numeric", "--outcome", "y")
    (record,) = calibrant(*command, "--prediction", "0.5=q0.9", "--format", "json").json
    assert record["mae"] == pytest.approx(sk.mean_absolute_error(rows["y"], rows["q0.5"]))
    assert "no column '0.5=q.9'" in " ".join(calibrant(*command, "--prediction", "0.5=q.9").err.split())

    command += (*options({"0.90": "q0.9", ".1": "q0.1"}), "--short", "7", "--long", "1")
    done = calibrant(*command, "--segment", "region", "--report", page := tmp_path / "page.html")
    inside = rows["y"].is_between(rows["q0.1"], rows["q0.9"]).mean()
    assert "Plan on the 0.9 quantile." in done.out
    assert "Plan on the 0.9 quantile." in page.read_text()
    assert f"The 80% interval covers {inside:.1%} of the outcomes" in page.read_text()
    assert "twice" in calibrant(*command, "--prediction", "0.90=q0.75").err
