import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graded import BAD, GOOD, WORSE, auc, graded
from histories import history_of
from worlds import day, scored

from calibrant.flows import incidents, run
from calibrant.monitor.config_file import load_config
from calibrant.monitor.errors import UsageError
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.incidents import acknowledge, record
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.incidents.log import log_settings, read_log
from calibrant.monitor.limits import check_limits
from calibrant.reports.wording.limits import sentence

AUC = {"auc": {"amber": 0.7, "red": 0.69, "days": 1, "rows": 60}}


def read(rows, name, limit, skip=(), is_open=False, **settings):
    history = history_of(rows.rename({"p": "prediction", "y": "outcome"}), limits={name: limit}, **settings)
    breach = Incident(model="model", kind=IncidentKind.LIMIT, cause=name, opened=day(0), message="")
    (reading,) = check_limits(history, skip, [breach] * is_open)
    return reading, sentence(reading, history.model)


@pytest.mark.parametrize(
    ("name", "limit", "light", "value"),
    [
        ("auc", {"amber": 0.7, "red": 0.65}, "green", auc(GOOD)),
        ("auc", {"amber": 0.71, "red": 0.65}, "amber", auc(GOOD)),
        ("auc", {"red": 0.71}, "red", auc(GOOD)),
        ("brier", {"amber": 0.19, "red": 0.25}, "amber", (0.2 * 0.8 + 0.6 * 0.4) / 2),
        ("brier", {"red": 0.2}, "green", 0.2),
        ("observed_over_expected", {"amber": [0.9, 1.1], "red": [0.8, 1.25]}, "green", 1),
        ("observed_over_expected", {"red": [1.01, 2]}, "red", 1),
        ("observed_over_expected", {"red": [0.5, 0.99]}, "red", 1),
    ],
)
def test_the_bad_side_is_known_from_the_metric_and_older_days_do_not_count(name, limit, light, value):
    reading, _ = read(graded([BAD] * 5 + [GOOD] * 30), name, limit)
    assert (reading.light, reading.value, reading.figure.rows) == (light, pytest.approx(value), 1800)


def test_a_limit_waits_for_enough_rows_and_looks_further_back_for_them():
    waiting, said = read(graded([BAD] * 8), "auc", {"red": 0.69})
    assert (waiting.light, said) == ("unjudged", "AUC cannot be judged: there are too few outcomes.")
    reading, said = read(graded([GOOD] * 19 + [BAD]), "auc", {"red": 0.69, "days": 1})
    assert reading.value == pytest.approx(auc(*[GOOD] * 8, BAD))
    assert (
        said
        == f"AUC is 0.685 on the 540 predictions made {day(11)} to {day(19)}, below its red limit of 0.69."
    )


def test_a_figure_just_past_its_limit_is_not_rounded_onto_it():
    assert "AUC is 0.7083 " in read(graded([GOOD] * 9), "auc", {"red": [0.5, 0.708]})[1]


def test_days_that_are_left_out_do_not_count():
    reading, _ = read(graded([GOOD] * 20 + [BAD] * 3), "auc", {"red": 0.69}, [day(20), day(21), day(22)])
    assert reading.value == pytest.approx(auc(GOOD))


def test_a_figure_that_hovers_at_the_edge_is_one_breach():
    days, limit = [WORSE, WORSE, GOOD] * 4 + [GOOD] * 2, {"red": 0.686, "days": 4, "rows": 60}
    plain, held = "", ""
    for last in range(4, len(days) + 1):
        plain += read(graded(days[:last]), "auc", limit)[0].light[0]
        held += read(graded(days[:last]), "auc", limit, is_open=held.endswith("r"))[0].light[0]
    assert (plain, held) == ("rrgrrgrrggg", "rrrrrrrrrgg")


def test_a_breach_that_can_no_longer_be_judged_has_not_recovered():
    assert read(graded([GOOD] * 3), "auc", {"red": 0.69}, is_open=True)[0].light == "red"


def test_psi_is_judged_on_young_days_too_and_never_on_the_reference():
    rows = graded([GOOD] * 40).filter((pl.col("day") < day(20)) | (pl.col("id") % 60 >= 20))
    settings = {"drift": {"reference": [day(0), day(19)]}, "horizon_days": 20, "as_of": day(39)}
    reading, _ = read(rows, "psi", {"amber": 0.1, "red": 0.25}, **settings)
    assert reading.value == pytest.approx(-0.25 * np.log(0.25 / 0.5) + 0.25 * np.log(0.75 / 0.5))
    assert (reading.light, reading.figure.first) == ("red", day(20))


def test_amounts_have_limits_too():
    rows = scored(20).with_columns(y=pl.col("p") + 2)
    reading, _ = read(rows, "mae", {"red": 1.5}, kind="numeric")
    assert (reading.light, reading.value) == ("red", pytest.approx(2))


@pytest.mark.parametrize(
    ("settings", "top", "said"),
    [
        ({"limits": {"acu": {"red": 0.6}}}, "", "limit on `acu`, which is not one of its metrics. Try: auc"),
        ({"limits": {"bias": {"red": 0.1}}}, "", "Give a pair"),
        ({"limits": {"auc": {"amber": 0.6, "red": 0.7}}}, "", "red before it is amber"),
        ({"limits": {"auc": {}}}, "", "models.m.limits.auc needs `amber`, `red` or both"),
        ({"limits": {"auc": {"red": "0.6"}}}, "", "models.m.limits.auc.red is '0.6'"),
        ({"limits": {"bias": {"red": [1, -1]}}}, "", "does not rise"),
        ({"exclude": ["2024-01-01", "2024-01-02"]}, "", "exclude = [[2026-12-24, 2026-12-26]]"),
        ({}, 'notify.routes = [{urls = "json://s3cret", owners = "Risk"}]', "'Risk', which fits no model"),
        ({}, 'notify.routes = [{urls = "json://s3cret", models = "x*"}]', "'x*', which fits no model"),
        ({}, 'notify.routes = [{urls = "json://s3cret", kinds = "drfit"}]', "notify.routes.kinds is wrong"),
        (
            {},
            'notify.routes = [{urls = "json://s3cret", kinds = "drift", severity = "low"}]',
            "none of whose",
        ),
        ({}, 'notify.routes = [{url = "json://s3cret"}]', "Did you mean `urls`?"),
        ({}, 'report_url = "https://me:s3cret@example.com"', "with no password"),
        ({}, 'heartbeat = ["https://s3cret"]', "heartbeat is wrong"),
    ],
)
def test_a_mistake_in_the_policy_is_named(world, settings, top, said):
    with pytest.raises(UsageError) as refusal:
        load_config(world.configure(top=top, **settings).config)
    assert said in str(refusal.value)
    assert "s3cret" not in str(refusal.value)


def test_a_default_limit_goes_only_to_the_kinds_that_have_its_metric(world):
    world.configure(top="defaults.limits = {auc = {red = 0.6}, rmse = {red = 3}}", kind="numeric")
    assert list(load_config(world.config).models["m"].limits) == ["rmse"]


def log_of(world):
    return [json.loads(line) for line in (world.store / "log.jsonl").read_text().splitlines()]


def test_an_acknowledged_incident_comes_back_when_clearly_worse(world, calibrant):
    world.write("p.parquet", graded([GOOD] * 10 + [WORSE, WORSE + 1, BAD])).configure(limits=AUC)
    (breach,) = world.night(10).incidents

    def ack(*options):
        return calibrant("ack", *options, "--config", world.config)

    assert "There is no incident" in ack("drift-0-1", "--note", "x").err
    assert "has passed" in ack(breach.id, "--note", "x", "--until", day(9)).err
    assert "--note is empty" in ack(breach.id, "--note", " ").err
    assert ack(breach.id, "--note", "Known", "--by", "validation").status == 0
    listed = incidents(world.config).select("acknowledged_by", "acknowledged_note", "severity")
    assert listed.rows() == [("validation", "Known", "high")]
    a_little_worse = run(world.config, as_of=day(11))
    assert (a_little_worse.has_incident, a_little_worse.models[0].verdict.status) == (False, "acknowledged")
    assert "Acknowledged by validation" in a_little_worse.models[0].report.read_text(encoding="utf-8")
    assert (
        a_little_worse.models[0].verdict.lines[-1] == f"Limits: failing, to {day(11)}. AUC is red, at 0.639."
    )
    before = (world.store / "log.jsonl").read_bytes()
    (back,) = (each for each in world.night(12).incidents if each.kind == "limit")
    assert (back.id, back.acknowledged) == (breach.id, None)
    assert (world.store / "log.jsonl").read_bytes().startswith(before)
    assert [line["detail"] for line in log_of(world) if line["event"] == "came back"] == [
        "it is clearly worse than when it was acknowledged"
    ]


@pytest.mark.parametrize(
    ("edit", "changed", "because"),
    [
        (
            {"owner": "Risk", "top": 'notify.routes = []\nreport_url = "https://a.example"'},
            "owner",
            "recovered",
        ),
        ({"limits": AUC | {"brier": {"red": 0.5}}}, "limits.brier.red", "recovered"),
        ({"limits": {"auc": AUC["auc"] | {"red": 0.6}}}, "limits.auc.red", "settings changed"),
    ],
)
def test_every_edit_is_logged_but_only_one_that_bears_on_an_incident_clouds_its_recovery(
    world, edit, changed, because
):
    world.write("p.parquet", graded([GOOD] * 10 + [WORSE, GOOD])).configure(limits=AUC).run(10)
    world.configure(**{"limits": AUC} | edit).run(11)
    assert incidents(world.config)["closed_because"].to_list() == [because]
    assert [list(line["changes"]) for line in log_of(world) if line["night"] == str(day(11))] == [
        [changed],
        [],
    ]


def test_excluded_days_raise_nothing_whether_odd_or_silent(world):
    rows = graded([GOOD] * 40).with_columns(p=pl.when(pl.col("day") >= day(37)).then(0.9).otherwise("p"))
    world.write("p.parquet", rows).configure(limits=AUC)
    assert {each.cause for each in world.night(44).incidents} >= {"predictions stopped", "constant score"}
    assert world.night(44).verdict.lines[1].startswith("Scores: failing")
    world.configure(limits=AUC, exclude=[[day(37), day(44)]])
    assert world.night(44).incidents == ()
    assert [each.cause for each in world.night(47).incidents] == ["predictions stopped"]


def test_a_retired_model_takes_in_its_last_outcomes_and_is_no_outage(world):
    world.write("p.parquet", graded([GOOD] * 40)).configure(horizon_days=20)
    assert [each.cause for each in world.night(45).incidents] == ["predictions stopped"]
    world.configure(horizon_days=20, retired=day(39))
    assert world.night(50).incidents == ()
    assert incidents(world.config)["closed_because"].to_list() == ["retired"]
    last = world.night(70)
    assert (last.verdict.status, len(world.history().mature_days)) == ("retired", 40)
    (world.folder / "p.parquet").unlink()
    later = world.night(400)
    assert (later.failure, later.verdict.status, later.report) == (None, "retired", last.report)


def test_the_last_outcomes_of_a_retiring_model_are_judged_though_nights_were_missed(world):
    world.write("p.parquet", graded([GOOD] * 19 + [BAD])).configure(
        horizon_days=5, retired=day(19), limits=AUC
    )
    assert world.night(22).incidents == ()
    late = world.night(30)
    assert (late.verdict.status, [each.observed for each in late.incidents]) == ("incident", [auc(BAD)])
    assert world.night(31).verdict.status == "retired"
    assert incidents(world.config)["closed_because"].to_list() == ["retired"]


@pytest.mark.parametrize("between", [False, True], ids=["overnight", "while it waits to close"])
def test_an_acknowledged_breach_comes_back_on_the_other_side(tmp_path, between):
    def night(offset, observed, expected):
        breach = Incident(model="m", kind=IncidentKind.LIMIT, cause="bias", opened=day(offset), message="")
        return record(tmp_path, [replace(breach, observed=observed, expected=expected)], day(offset))[0]

    acknowledge(tmp_path, night(0, 1.3, 1.25).id, day(0), "validation", "Known", None)
    assert night(1, 1.28, 1.25).acknowledged
    assert all(night(offset, None, 0.8).acknowledged for offset in (2, 3) if between)
    assert not night(4, 0.79, 0.8).acknowledged
    assert read_log(tmp_path)[-1].detail == "it is now past the opposite limit"


def test_an_acknowledged_jump_in_the_scores_comes_back_when_they_fall_much_further(world):
    def scale(first, factor):
        return pl.when(pl.col("day") >= day(first)).then(factor).otherwise(1)

    rows = scored(40, 200).with_columns(pl.col("p") * scale(30, 0.5) * scale(33, 0.01))
    (jump,) = world.write("p.parquet", rows).configure(horizon_days=90).night(32).incidents
    acknowledge(world.store, jump.id, day(32), "validation", "The new scale was meant", None)
    assert world.night(39).verdict.status == "incident"


def test_a_change_of_channel_is_logged_without_its_address(world):
    world.store.mkdir(parents=True)
    for offset, secret in enumerate(["s3cret", "s3cret", "s3cret2"]):
        config = load_config(world.configure(top=f'notify.urls = "json://127.0.0.1/{secret}"').config)
        log_settings(config, "m", day(offset))
    first, change = log_of(world)
    assert (change["night"], list(change["changes"])) == (str(day(2)), ["channels"])
    assert "s3cret" not in str([first, change])


def with_release(world, rows, is_new, **settings):
    rows = rows.with_columns(version=pl.when(is_new).then(pl.lit("v2")).otherwise(pl.lit("v1")))
    world.write("p.parquet", rows).configure({"id": "id", "version": "version"}, **settings)


def test_a_release_does_not_inherit_the_last_version_s_breach(world):
    with_release(world, graded([BAD] * 10 + [GOOD] * 3), pl.col("day") >= day(10), horizon_days=5, limits=AUC)
    assert [each.kind for each in world.night(9).incidents] == ["limit"]
    assert world.night(12).incidents == ()
    assert incidents(world.config)["closed_because"].to_list() == ["reference changed"]


def test_psi_leaves_out_the_days_of_a_version_that_was_rolled_back(world):
    is_new = pl.col("day").is_between(day(20), day(29))
    rows = graded([GOOD] * 40).with_columns(p=pl.when(is_new).then(pl.col("p") / 5).otherwise("p"))
    with_release(world, rows, is_new, limits={"psi": {"red": 0.25}}, drift={"reference": [day(0), day(19)]})
    (reading,) = check_limits(world.fill(39), (), ())
    assert (reading.light, reading.value, reading.figure.rows) == ("green", pytest.approx(0), 600)


def test_a_breach_acknowledged_while_it_waits_to_close_comes_back_when_clearly_worse(world):
    rows = graded([GOOD] * 8 + [WORSE] * 4 + [GOOD, 24])
    world.write("p.parquet", rows).configure(limits={"auc": {"red": 0.68, "days": 4, "rows": 60}}).run(11)
    (held,) = world.night(12).incidents
    acknowledge(world.store, held.id, day(12), "validation", "On the mend", None)
    assert world.night(13).verdict.status == "incident"


@pytest.mark.parametrize("was_run", [False, True])
def test_a_model_that_scores_after_its_retirement_is_not_left_unwatched(world, was_run):
    world.write("p.parquet", graded([GOOD] * 20)).configure(retired=day(9))
    if was_run:
        world.fill(9)
    assert all("go on to 2024-01-20" in world.failure(night) for night in (19, 20))
