import json

import polars as pl
import pytest
from output_rows import CLASS_COLUMNS, CLASSES, LEVELS, QUANTILE_COLUMNS, classified, forecast
from polars.testing import assert_frame_equal
from worlds import World, assert_same_history, day

from calibrant.monitor import evaluate, read_store
from calibrant.monitor.config_file import load_config
from calibrant.monitor.errors import UsageError

LONG = {"value": "amount", "output": "level", "outputs": list(map(float, LEVELS)), "id": "id"}
INCOMPLETE = "a class or quantile missing, or given with differing values"


def melted(rows, columns=QUANTILE_COLUMNS):
    rows = rows.rename({column: name for name, column in columns.items()})
    long = rows.unpivot(
        list(columns), index=pl.exclude(list(columns)), variable_name="level", value_name="amount"
    )
    return long.sample(fraction=1, shuffle=True, seed=0)


def set_aside(history):
    reasons = history.days["set_aside"].explode().drop_nulls().struct.unnest()
    return dict(reasons.group_by("reason").sum().rows())


def assert_same_figures(one, other):
    assert_frame_equal(*(read_store("m", each.config).metrics("day") for each in (one, other)), rel_tol=1e-9)


@pytest.fixture
def wide(tmp_path):
    return World(tmp_path / "wide")


@pytest.mark.parametrize(("suffix", "is_joined"), [("parquet", True), ("csv", False), ("duckdb", False)])
def test_quantiles_give_what_they_give_as_columns(world, wide, suffix, is_joined):
    week = forecast(days=4, rows_a_day=30).with_columns(x=pl.col("id") % 7, is_seen=pl.col("id") % 9 > 0)
    leads = pl.DataFrame({"ahead": [1, 2]})
    rows = week.join(leads, how="cross").with_columns(pl.col("^q0.*$") + pl.col("ahead"))
    others = melted(rows).filter(level="0.5").with_columns(amount=0.0)
    long = pl.concat(
        [melted(rows), others.with_columns(level=pl.lit("mean")), others.with_columns(level=None)]
    )
    source = {"path": f"p.{suffix}", "id": "id", "weight": "w", "lead": "ahead", "lead_unit": "days"}
    source |= {"where": "id::INT % 10 > 0", "observed": "is_seen"} | (
        {"table": "rows"} if suffix == "duckdb" else {}
    )
    outcomes = {"value": "y"} | ({"path": "o.parquet", "id": "id"} if is_joined else {})
    for each, table, form in (world, long.with_row_index(), LONG), (wide, rows, {"value": QUANTILE_COLUMNS}):
        each.write(f"p.{suffix}", table).write("o.parquet", week.select("id", "y"))
        each.configure(source | form, outcomes, kind="numeric", segments=["region"], features=["x"]).fill()
    assert world.history().days["rows"].sum() == 2 * 108
    assert_same_history(world.history(), wide.history())
    assert_same_figures(world, wide)
    assert_frame_equal(*(read_store("m", each.config).inputs() for each in (world, wide)))


def test_classes_give_what_they_give_as_columns(world, wide):
    rows = classified(days=3)
    world.write("p.parquet", melted(rows, CLASS_COLUMNS).with_columns(pl.col("level").str.to_titlecase()))
    world.configure(LONG | {"outputs": CLASSES[::-1]}, kind="multiclass").run()
    wide.write("p.parquet", rows).configure({"value": CLASS_COLUMNS}, kind="multiclass").fill()
    assert_same_figures(world, wide)


def test_a_level_is_one_however_it_is_written_and_only_a_new_file_is_read(world, wide):
    rows, level = forecast(days=5, rows_a_day=20), pl.col("level")
    single = level.cast(pl.Float32)
    spellings = [
        level + "00",
        single,
        single.cast(pl.Float64),
        level.cast(pl.Decimal(4, 3)),
        " " + level.str.slice(1),
    ]
    world.configure(LONG | {"path": "p/*.parquet"}, kind="numeric")
    for offset, spelling in enumerate(spellings):
        world.write(f"p/{offset}.parquet", melted(rows).filter(day=day(offset)).with_columns(level=spelling))
        if offset > 2:
            world.fill()
    assert world.days_read == [4]
    wide.write("p.parquet", rows).configure({"value": QUANTILE_COLUMNS}, kind="numeric").fill()
    assert_same_figures(world, wide)


@pytest.mark.parametrize("files", [1, 3])
def test_only_forecasts_that_are_whole_and_agree_count_in_however_many_files(world, wide, files):
    rows, id_, is_low = forecast(days=3, rows_a_day=100), pl.col("id"), pl.col("level") == "0.1"
    long = melted(rows).filter(~(is_low & (id_ == 0)))
    long = long.with_columns(w=pl.when(is_low & (id_ == 1)).then(9.0).otherwise("w"))
    again = long.filter(is_low, id_.is_in([2, 3])).with_columns(pl.col("amount") + (id_ == 2))
    long = pl.concat([long, again])
    for file in range(files):
        world.write(f"p/{file}.parquet", long.gather_every(files, file))
    history = world.configure(LONG | {"path": "p/*.parquet", "weight": "w"}, kind="numeric").fill()
    assert sum(set_aside(history).values()) == 3
    wide.write("p.parquet", rows.filter(id_ > 2))
    wide.configure({"value": QUANTILE_COLUMNS, "weight": "w"}, kind="numeric").fill()
    assert_same_figures(world, wide)


def test_forecasts_that_lost_their_id_are_each_counted(world):
    rows = forecast(days=1, rows_a_day=200).with_columns(id=pl.when(pl.col("id") > 3).then("id"), y=1.0)
    history = world.write("p.parquet", melted(rows)).configure(LONG, kind="numeric").fill()
    assert set_aside(history) == {INCOMPLETE: 4}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": []}, "`id` must name the columns that tell one prediction from another"),
        ({"id": ["id", "Level"]}, "without 'level'"),
        ({"outputs": []}, "needs `output` and `outputs` together"),
        ({"outputs": [0.1, "0.10"]}, "each once"),
        ({"outputs": [10, 90]}, "'10', which is no quantile"),
        ({"value": QUANTILE_COLUMNS}, "`value` must name one column"),
    ],
)
def test_a_mistake_in_the_keys_is_named(world, change, message):
    with pytest.raises(UsageError, match=message):
        load_config(world.configure(LONG | change, kind="numeric").config)


@pytest.mark.parametrize(
    ("rows", "columns", "kind"),
    [(forecast(2), QUANTILE_COLUMNS, "numeric"), (classified(2), CLASS_COLUMNS, "multiclass")],
)
def test_evaluate_gives_what_it_gives_for_columns(rows, columns, kind):
    settings = {"kind": kind, "segments": "region", "weight": "w"}
    long = melted(rows, columns).sort("id")[1:]
    found = evaluate(long, "amount", "y", output="level", id="id", **settings)
    assert found.left_out == ((INCOMPLETE, 1),)
    assert_frame_equal(
        found.metrics.drop("model"), evaluate(rows[1:], columns, "y", **settings).metrics.drop("model")
    )
    with pytest.raises(UsageError, match="tell one prediction from another"):
        evaluate(long, "amount", "y", output="level", kind=kind)


def test_the_command_reads_the_levels_that_it_is_given(world, calibrant):
    rows = forecast(1)
    world.write("p/1.csv", melted(rows)[:250]).write("p/2.csv", melted(rows)[250:])
    options = "--kind numeric --prediction amount --outcome y --output-column level --id id --outputs 0.1,0.9"
    whole, *_ = json.loads(
        calibrant("evaluate", world.folder / "p", *options.split(), "--format", "json").out
    )
    assert whole["coverage_80"] == pytest.approx(rows["y"].is_between(rows["q0.1"], rows["q0.9"]).mean())


@pytest.mark.parametrize(
    ("level", "message"),
    [
        ("p" + pl.col("level"), "that 'level' holds the `outputs`"),
        (pl.col("level").replace("0.9", "0.95"), INCOMPLETE),
    ],
)
def test_levels_that_the_table_lacks_are_named_as_the_cause(world, level, message):
    world.write("p.parquet", melted(forecast(2)).with_columns(level=level))
    assert message in world.configure(LONG, kind="numeric").failure()
