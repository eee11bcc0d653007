from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from output_rows import CLASS_COLUMNS, CLASSES, classified, relabelled
from polars.testing import assert_frame_equal
from sklearn import metrics as sk
from worlds import day

from calibrant.monitor import read_store
from calibrant.monitor.assessment import assess
from calibrant.monitor.config_file import load_config
from calibrant.monitor.errors import UsageError
from calibrant.monitor.history import set_aside_by_reason
from calibrant.monitor.incidents import identify, read_incidents, record
from calibrant.monitor.joint import join_findings
from calibrant.reports.wording import incident_of, with_incidents


def configured(world, predictions=None, outcomes=None, **settings):
    predictions = {"value": CLASS_COLUMNS} | (predictions or {})
    return world.configure(predictions, outcomes, kind="multiclass", **settings)


def top_label_ece(chances, labels, weights):
    confidence, is_right = chances.max(axis=1), np.array(CLASSES)[chances.argmax(axis=1)] == labels
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), weights * (confidence - is_right))
    return np.abs(gaps).sum() / weights.sum()


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_whole_and_each_class_agree_with_scikit_learn(world, weight):
    rows = classified(rows_a_day=300)
    configured(world.write("p.parquet", rows), {"weight": weight}, segments=["region"]).fill()
    store = read_store("m", world.config)
    table, confusion = store.metrics(), store.confusion()
    for region, own in (None, rows), ("north", rows.filter(region="north")):
        chances, labels = own.select(CLASS_COLUMNS.values()).to_numpy(), own["y"].to_numpy()
        weights = own[weight].to_numpy() if weight else np.ones(len(own))
        given, predicted = {"sample_weight": weights}, np.array(CLASSES)[chances.argmax(axis=1)]
        whole, *classes = table.filter(pl.col("value").eq_missing(region)).to_dicts()
        assert [each["output"] for each in (whole, *classes)] == [None, *CLASSES]
        assert whole["log_loss"] == pytest.approx(sk.log_loss(labels, chances, **given))
        assert whole["brier"] == pytest.approx(sk.brier_score_loss(labels, chances, **given))
        assert whole["accuracy"] == pytest.approx(sk.accuracy_score(labels, predicted, **given))
        assert whole["ece"] == pytest.approx(top_label_ece(chances, labels, weights))
        macro = sk.roc_auc_score(labels, chances, multi_class="ovr", **given)
        assert whole["auc"] == pytest.approx(macro, abs=5e-4)
        for each, chance in zip(classes, chances.T, strict=True):
            is_event = labels == each["output"]
            assert each["events"] == is_event.sum()
            assert each["brier"] == pytest.approx(sk.brier_score_loss(is_event, chance, **given))
            assert each["auc"] == pytest.approx(sk.roc_auc_score(is_event, chance, **given), abs=5e-4)
        matrix = confusion.filter(pl.col("value").eq_missing(region))["weight"].to_numpy().reshape(3, 3)
        assert matrix == pytest.approx(sk.confusion_matrix(labels, predicted, **given))


def test_bad_sums_and_uncovered_labels_are_set_aside_and_rounding_is_not(world):
    rows, place = classified().with_columns(pl.col("^p_.*$").round(2)), pl.col("id")
    rows = rows.with_columns(
        p_cat=pl.when(place % 100 == 0).then(pl.col("p_cat") - 0.03).otherwise("p_cat").abs(),
        y=pl.when(place % 200 == 1).then(pl.lit("fish")).when(place == 2).then(None).otherwise("y"),
    )
    rows = rows.with_columns(
        pl.when(place % 2 == 1).then(" " + pl.col("y").str.to_uppercase()).otherwise("y")
    )
    off = rows.filter((pl.sum_horizontal("^p_.*$") - 1).abs() > 0.015).height
    days = configured(world.write("p.csv", rows), {"path": "p.csv"}).fill().days
    assert off >= 8
    assert set_aside_by_reason(days) == {
        "probabilities that do not add up to 1": off,
        "a label that no column covers": 5,
    }
    assert days["with_outcome"].sum() == 1000 - off - 5 - 1


def test_a_forgotten_class_is_refused_with_the_remedy(world):
    value = {"cat": "p_cat", "dog": "p_dog"}
    failure = configured(world.write("p.parquet", classified()), {"value": value}).failure()
    assert "do not add up to 1" in failure
    assert "every class has its column" in failure


def test_numbered_classes_match_labels_of_any_type(world):
    rows = classified().with_columns(pl.col("y").replace_strict(CLASSES, [2.0, 10.0, 1.0]))
    value = {"10": "p_cat", "2": "p_bird", "1.0": "p_dog"}
    configured(world.write("p.parquet", rows), {"value": value}).fill()
    found = read_store("m", world.config).metrics(only="events").drop_nulls("output")
    assert found.select("output", "events").rows() == [(f"{n}", (rows["y"] == n).sum()) for n in (1, 2, 10)]


@pytest.mark.parametrize(
    ("kind", "predictions", "said"),
    [
        ("multiclass", {"value": "p"}, "a column for each of 2 to 50 classes"),
        ("multiclass", {"value": {str(n): f"p{n}" for n in range(51)}}, "2 to 50 classes"),
        ("multiclass", {"value": {"cat": "a", "Cat": "b"}}, "a class or a column twice"),
        ("multiclass", {"value": {"cat": "a", "dog": "a"}}, "a class or a column twice"),
        ("multiclass", {"value": CLASS_COLUMNS, "challengers": ["b"]}, "takes no `predictions.challengers`"),
        ("probability", {"value": CLASS_COLUMNS}, 'set kind = "multiclass"'),
        ("numeric", {"value": CLASS_COLUMNS}, "'bird', which is no quantile"),
        ("numeric", {"value": {"10": "a", "90": "b"}}, "between 0 and 1"),
        ("numeric", {"value": {"0.1": "a", "0.10": "b"}}, "a quantile or a column twice"),
    ],
)
def test_a_wrong_table_of_outputs_names_its_remedy(world, kind, predictions, said):
    with pytest.raises(UsageError, match=said):
        load_config(world.configure(predictions, kind=kind).config)


def test_late_outcomes_added_night_by_night_equal_a_run_from_scratch(world):
    rows = classified(days=6)
    outcomes = rows.select("id", "y", seen=pl.col("day") + pl.duration(days=pl.col("id") % 4))
    world.write("p.parquet", rows.drop("y")).write("o.parquet", outcomes)
    joined = {"path": "o.parquet", "id": "id", "value": "y", "time": "seen"}
    configured(world, {"id": "id"}, joined, horizon_days=4, segments=["region"])
    for night in range(4, 8):
        nightly = world.fill(night)
    assert world.days_amended
    tables = {name: cells.collect() for name, cells in nightly.summary.tables.items()}
    for name, cells in world.run(7, rebuild=True).summary.tables.items():
        keys = (
            tables[name]
            .select(~pl.selectors.float() | pl.selectors.by_name("bin", require_all=False))
            .columns
        )
        assert_frame_equal(tables[name].sort(keys), cells.collect().sort(keys), abs_tol=1e-9)


def test_a_move_between_classes_is_one_incident_that_names_both(world):
    rows = classified(days=170, rows_a_day=200, lean=(-2.5, 0, 1))
    # Dogs are so common that they lose less than their tolerance.
    world.write("p.parquet", relabelled(rows, "dog", "bird", 0.05, pl.col("day") >= day(130)))
    configured(world, segments=["region"])
    assert world.night(129).verdict.status == "healthy"
    ids = set()
    for night in 150, 169:
        run = world.night(night)
        (incident,) = read_incidents(world.store)
        assert (incident.kind, incident.outputs) == ("drift", ("bird", "dog"))
        assert incident.message.startswith("A move from dog to bird: ")
        assert abs(incident.started - day(130)).days <= 5
        ids.add(incident.id)
    assert len(ids) == 1
    page = run.report.read_text()
    assert "Confusion matrix" in page
    for place, status in enumerate(["Needs attention", "No alarm", "Needs attention"], 1):
        assert f'href="outputs/{day(169)}-{place}.html"' in page
        assert f">{status}</span></p>" in (run.report.parent / f"outputs/{day(169)}-{place}.html").read_text()


def test_a_move_that_later_bends_the_likeliest_class_is_still_one_incident(world):
    rows = classified(days=140, rows_a_day=300, lean=(0, 0, 1))
    configured(world.write("p.parquet", relabelled(rows, "dog", "bird", 0.08, pl.col("day") >= day(120))))
    (move,) = assess(world.fill(139)).findings
    assert {(part.output, part.cause) for part in move.parts} == {
        ("bird", "level"),
        ("dog", "level"),
        (None, "slope"),
    }


def test_a_move_that_first_shows_in_the_ranking_becomes_a_drift_and_keeps_its_id(world):
    rows = classified(days=140, rows_a_day=300, lean=(-1, 0, 1))
    configured(world.write("p.parquet", relabelled(rows, "dog", "bird", 0.12, pl.col("day") >= day(120))))
    history = world.fill(139)
    (move,) = assess(history).findings
    (fall,) = (replace(part, opened=day(120)) for part in move.parts if part.kind == "ranking")
    drifts = [part for part in move.parts if part.kind == "drift"]
    nights = [
        [incident_of(each, history) for each in join_findings(parts, history)]
        for parts in ([fall], [fall, *drifts])
    ]
    (first,), (later,) = (record(world.store, found, day(139)) for found in nights)
    assert (first.kind, later.kind) == ("ranking", "drift")
    assert (later.id, later.opened, later.closed) == (first.id, day(120), None)
    assert (
        later.observed == history.outputs["bird"].days.filter(pl.col("day") >= later.started)["events"].sum()
    )
    assert read_incidents(world.store) == identify(nights[1]) == (later,)


# Shares at which the dogs' first loss is past their tolerance, or not.
@pytest.mark.parametrize("share", [0.1, 0.04])
def test_a_later_move_to_another_class_stays_an_incident_of_its_own(world, share):
    rows = relabelled(classified(days=161, rows_a_day=300), "dog", "bird", share, pl.col("day") >= day(105))
    configured(world.write("p.parquet", relabelled(rows, "dog", "cat", 0.4, pl.col("day") >= day(135))))
    for night in 140, 160:
        incidents = with_incidents(assess(world.fill(night))).incidents
        assert [set(each.outputs) for each in incidents if each.kind == "drift"] == [
            {"bird", "dog"},
            {"cat", "dog"},
        ]


def test_labels_match_in_any_alphabet(world):
    names = ["İzmir", "ΒΟΛΟΣ", "^Köln.*$"]
    rows = classified().with_columns(pl.col("y").replace_strict(CLASSES, names))
    value = dict(zip(names, CLASS_COLUMNS.values(), strict=True))
    history = configured(world.write("p.parquet", rows), {"value": value}).fill()
    for name in names:
        assert history.output_named(name).days["events"].sum() == (rows["y"] == name).sum()
    binary = world.configure({"value": "p_bird"}, {"value": "y", "positive": names[0], "negative": names[1:]})
    assert binary.fill().days["events"].sum() == (rows["y"] == names[0]).sum()


def test_labels_that_look_alike_are_one_class(world):
    spelt = {"bird": "cafe\u0301", "cat": "big\xa0cat", "dog": "d\u200bog"}
    rows = classified()
    mixed = pl.when(pl.col("id") % 2 == 0).then(pl.col("y").replace(spelt))
    plain = {"bird": "café", "cat": "big cat"}
    world.write("p.parquet", rows.with_columns(y=mixed.otherwise(pl.col("y").replace(plain))))
    history = configured(world, {"value": {"café": "p_bird", "big\xa0cat": "p_cat", "dog": "p_dog"}}).fill()
    for label, name in (plain | {"dog": "dog"}).items():
        assert history.outputs[name].days["events"].sum() == (rows["y"] == label).sum()


def test_swapped_columns_are_caught_before_any_outcome(world):
    rows, is_late = classified(days=60), pl.col("day") >= day(57)
    rows = rows.with_columns(
        p_bird=pl.when(is_late).then("p_dog").otherwise("p_bird"),
        p_dog=pl.when(is_late).then("p_bird").otherwise("p_dog"),
    )
    (incident,) = configured(world.write("p.parquet", rows), horizon_days=10).night(59).incidents
    assert (incident.kind, incident.outputs) == ("scores", ("bird", "dog"))
    assert f"suddenly on {day(57)}" in incident.message


def test_a_class_that_gains_from_all_the_others_is_one_incident_that_it_leads(world):
    random, days, names = np.random.default_rng(0), np.arange(150 * 300) // 300, list("abcde")
    odds = np.exp(random.normal(0, 1.2, (len(days), 5)))
    rows = pl.DataFrame(odds / odds.sum(axis=1, keepdims=True), names)
    odds[days >= 110, 2] *= 2
    drawn = (random.random((len(days), 1)) * odds.sum(axis=1, keepdims=True) > odds.cumsum(axis=1)).sum(
        axis=1
    )
    rows = rows.with_columns(day=pl.Series(map(day, days.tolist())), y=np.array(names)[drawn])
    configured(world.write("p.parquet", rows), {"value": {name: name for name in names}})
    (incident,) = with_incidents(assess(world.fill(149))).incidents
    assert incident.message.startswith("Class c: cases of c have risen")
    assert incident.observed == rows.filter(pl.col("day") >= incident.started, y="c").height
    assert {"c", "d", "e"} <= set(incident.outputs)


def test_a_second_move_names_its_own_classes_and_not_those_of_the_first(world):
    rows = classified(days=150, rows_a_day=300, lean=(0, 0, 0))
    rows = rows.with_columns(p_cat=pl.col("p_cat") / 2, p_fox=pl.col("p_cat") / 2)
    rows = rows.with_columns(y=pl.when(pl.col("id") % 2 == 0, y="cat").then(pl.lit("fox")).otherwise("y"))
    rows = relabelled(rows, "dog", "bird", 0.5, pl.col("day") >= day(105))
    rows = relabelled(rows, "fox", "cat", 0.4, pl.col("day") >= day(130))
    configured(world.write("p.parquet", rows), {"value": CLASS_COLUMNS | {"fox": "p_fox"}})
    drifts = [each for each in with_incidents(assess(world.fill(149))).incidents if each.kind == "drift"]
    assert [set(each.outputs) for each in drifts] == [{"bird", "dog"}, {"cat", "fox"}]
    assert drifts[1].message.startswith("A move from fox to cat: ")


def test_a_sample_drawn_by_class_raises_nothing_even_while_its_common_class_is_awaited(world):
    rows, is_dog = classified(days=130, rows_a_day=300, lean=(-1.5, 0, 2)), pl.col("y") == "dog"
    delay = pl.when(is_dog).then(10).otherwise(pl.col("id") % 7)
    rows = rows.with_columns(w=1 + 4 * is_dog, seen=pl.col("day") + pl.duration(days=delay))
    world.write("p.parquet", rows.filter(pl.col("id") % pl.col("w") == 0))
    configured(world, {"weight": "w"}, {"value": "y", "time": "seen"}, horizon_days=10)
    found = assess(world.fill(129))
    assert found.findings == ()
    birds = found.drift.outputs["bird"].provisional
    assert (
        birds.observed
        == rows.filter(pl.col("day") >= birds.first, pl.col("seen") <= day(129), y="bird").height
    )
    assert birds.expected == pytest.approx(birds.observed, rel=0.3)
