import pytest

from calibrant.monitor.config_file import load_config

GOOD = """
[models.loans]
kind = "probability"
horizon_days = 90
[models.loans.predictions]
path = "data/p.parquet"
time = "day"
value = "pd"
[models.loans.outcomes]
value = "y"
"""


def test_paths_are_relative_to_the_config_file(tmp_path):
    (tmp_path / "c.toml").write_text(GOOD, encoding="utf-8-sig")
    config = load_config(tmp_path / "c.toml")
    assert config.models["loans"].predictions.path == tmp_path / "data" / "p.parquet"
    assert config.output == tmp_path / "calibrant-output"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            GOOD.replace("horizon_days", "horizon_day"),
            ["models.loans.horizon_day ", "Did you mean `horizon_days`"],
        ),
        (
            GOOD.replace("horizon_days = 90", ""),
            ["models.loans.horizon_days is missing", "horizon_days = 90"],
        ),
        (GOOD.replace('"y"', '"?"'), ['still has "?" for models.loans.outcomes.value']),
        (GOOD.replace("= 90", "= -1"), ["horizon_days is -1", "greater than or equal to 0"]),
        (GOOD.replace("= 90", "= true"), ["horizon_days is true", "integer"]),
        (
            GOOD.replace('"probability"', '"binary"'),
            ["kind is 'binary'", "'probability', 'numeric', 'multiclass'"],
        ),
        (GOOD + 'segments = ["a"]', ["outcomes.segments is not a setting", "Move it to [models.NAME]"]),
        (GOOD + "colour = 1", ["outcomes.colour", "Remove it"]),
        (GOOD + 'path = "o.parquet"', ["predictions.id", "outcomes.id"]),
        (GOOD + 'table = "t"', ["`table` but no `path`"]),
        (GOOD.replace('value = "y"', 'path = "o.parquet"'), ["needs `value`", 'missing = "negative"']),
        (GOOD + "[models.loans.costs]\nfalse_positive = 1", ["`false_negative` together"]),
        (
            GOOD + "[models.loans.costs]\nfalse_positive = -1\nfalse_negative = 1",
            ["costs.false_positive is -1"],
        ),
        (GOOD + "[models.loans.costs]\nshort = 1\nlong = 2", ["probability model", "costs.long"]),
        (
            GOOD + "[models.loans.costs]\ncurrent_cutoff = 10",
            ["current_cutoff is 10", "less than or equal to 1"],
        ),
        (
            GOOD + "[models.loans.drift]\nreference = [2026-03-01, 2026-01-01]",
            ["reference ends before it starts"],
        ),
        (
            GOOD + "[models.loans.drift]\nreference = [2026-03-01]",
            ["drift.reference", "a first and a last day"],
        ),
        ('timezone = "Mars/Base"' + GOOD, ["timezone 'Mars/Base'", "Europe/London"]),
        (GOOD.replace("models.loans", 'models."../x"'), ["'../x'", "letters, digits"]),
        ("", ["models is missing", "[models.loans]"]),
        ("[models]\nloans = 3", ["models.loans is 3", "table"]),
        ("kind = probability", ["not valid TOML", "line 1"]),
    ],
)
def test_a_mistake_gets_one_message_with_the_key_and_the_fix(tmp_path, calibrant, text, words):
    (tmp_path / "c.toml").write_text(text)
    result = calibrant("run", "--config", tmp_path / "c.toml")
    assert result.status == 2
    assert len(result.err.splitlines()) == 1
    for word in words:
        assert word in result.err


def test_a_wrong_channel_setting_is_not_echoed(tmp_path, calibrant):
    (tmp_path / "c.toml").write_text('notify = "json://secret"' + GOOD)
    result = calibrant("run", "--config", tmp_path / "c.toml")
    assert result.status == 2
    assert "secret" not in result.err


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["--model", "nope"], "Choose from: m"),
        (["--as-of", "2999-01-01"], "future"),
        (["--as-of", "soon"], "soon"),
    ],
)
def test_wrong_usage_exits_with_2(world, calibrant, arguments, word):
    result = calibrant("run", "--config", world.config, *arguments)
    assert result.status == 2
    assert word in result.err


def test_a_missing_config_says_how_to_get_one(tmp_path, calibrant):
    result = calibrant("run", "--config", tmp_path / "none.toml")
    assert result.status == 2
    assert "calibrant demo" in result.err


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("gs://bucket/secret", "gs:// address is not supported"),
        ("https://example.invalid/p.csv?signature=secret", "https:// address is not supported"),
        ("postgresql://user:secret@example.invalid/db", "postgresql:// address is not supported"),
        ("s3://KEY:a/secret@bucket/p", "must not hold credentials"),
        ("s3://bucket/p.csv?X-Amz-Signature=secret", "must not hold credentials"),
    ],
)
def test_an_unsupported_address_is_refused_and_never_echoed(tmp_path, calibrant, address, words):
    (tmp_path / "source.toml").write_text(GOOD.replace("data/p.parquet", address))
    (tmp_path / "output.toml").write_text(f'output = "{address}"{GOOD}')
    (tmp_path / "list.toml").write_text(GOOD.replace('"data/p.parquet"', f'["{address}"]'))
    for arguments, expected in [
        (["run", "--config", tmp_path / "source.toml"], words),
        (["run", "--config", tmp_path / "output.toml"], words),
        (["run", "--config", tmp_path / "list.toml"], "path is wrong"),
        (["evaluate", address, "--prediction", "p", "--outcome", "y"], words),
    ]:
        result = calibrant(*arguments)
        assert result.status == 2
        assert expected in result.err
        assert "secret" not in result.out + result.err


SHARED = """
[defaults]
kind = "probability"
horizon_days = 90
bands = [0.1]
predictions = { path = "p.parquet", time = "day", value = "pd" }
outcomes = { value = "y" }
costs = { currency = "$", false_positive = 1, false_negative = 5 }
[models.loans]
[models.demand]
kind = "numeric"
horizon_days = 1
predictions = { value = "forecast" }
"""


def test_a_model_takes_the_defaults_that_it_does_not_set_and_can_use(tmp_path):
    (tmp_path / "c.toml").write_text(SHARED)
    loans, demand = load_config(tmp_path / "c.toml").models.values()
    assert (loans.horizon_days, loans.bands, loans.predictions.value, loans.costs.false_negative) == (
        90,
        (0.1,),
        "pd",
        5,
    )
    assert (demand.horizon_days, demand.bands, demand.predictions.value) == (1, None, "forecast")
    assert (demand.predictions.time, demand.costs.currency, demand.costs.false_negative) == ("day", "$", None)


def test_several_mistakes_are_all_listed_and_one_in_the_defaults_only_once(tmp_path, calibrant):
    text = SHARED.replace('time = "day"', "time = 3").replace("horizon_days = 1", "horizon_days = -1")
    (tmp_path / "c.toml").write_text('timzone = "UTC"' + text)
    result = calibrant("run", "--config", tmp_path / "c.toml")
    assert (result.status, "has 3 mistakes" in result.err) == (2, True)
    for words in (
        "defaults.predictions.time is 3",
        "models.demand.horizon_days is -1",
        "Did you mean `timezone`",
    ):
        assert result.err.count(words) == 1
