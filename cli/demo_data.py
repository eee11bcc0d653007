"""Simulated predictions and outcomes for four models, ending on a given day."""

from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit, softmax

from calibrant.sql import literal

SEED = 8
BROKER_DRIFT_DAYS_AGO = 150
BROKER_ODDS = 3.5
HIGH_DEBT_RATIO = 0.4
MOVED_TICKETS, MOVE_DAYS_AGO = 0.12, 40


def write_demo_data(folder: Path, last_day: date) -> None:
    random = np.random.default_rng(SEED)
    folder.mkdir(parents=True)
    loans, defaults = _loans(random, last_day)
    loans.with_columns(month=pl.col("scored_on").dt.strftime("%Y-%m")).write_parquet(
        folder / "loans", partition_by="month"
    )
    with duckdb.connect() as connection:
        connection.register("simulated", defaults)
        connection.execute(f"ATTACH {literal(folder / 'warehouse.duckdb')} AS warehouse")
        connection.execute("CREATE TABLE warehouse.defaults AS FROM simulated")
    _payments(random, last_day).write_parquet(folder / "payments.parquet")
    _demand(random, last_day).write_csv(folder / "demand.csv")
    _tickets(random, last_day).write_parquet(folder / "tickets.parquet")


def _days(last_day: date, days: int, rows_a_day: int) -> pl.Series:
    calendar = pl.date_range(last_day - timedelta(days - 1), last_day, eager=True)
    return calendar.gather(np.arange(days).repeat(rows_a_day))


def _segment(
    random: np.random.Generator, rows: int, values: dict[str, tuple[float, float]]
) -> tuple[pl.Series, NDArray[np.float64]]:
    """`values` gives each one's share of the rows and its offset in log odds."""
    shares, offsets = np.array(list(values.values())).T
    drawn = random.choice(len(values), rows, p=shares)
    return pl.Series(list(values)).gather(drawn), offsets[drawn]


def _loans(random: np.random.Generator, last_day: date) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Calibrated, until brokers' loans to people deep in debt start to go bad. Defaults take up to 90 days."""
    day = _days(last_day, 420, 1_500)
    rows = len(day)
    channel, by_channel = _segment(
        random,
        rows,
        {"online": (0.45, 0.1), "branch": (0.28, -0.3), "broker": (0.15, 0.2), "phone": (0.12, 0.0)},
    )
    region, by_region = _segment(
        random, rows, {"North": (0.3, 0.1), "South": (0.28, -0.1), "East": (0.22, 0.0), "West": (0.2, -0.05)}
    )
    score = random.normal(-3.3, 1.0, rows) + by_channel + by_region
    inputs = _loan_inputs(score)
    has_drifted = (channel == "broker") & (inputs["debt_ratio"] > HIGH_DEBT_RATIO)
    has_drifted &= day >= last_day - timedelta(BROKER_DRIFT_DAYS_AGO)
    loans = pl.DataFrame(
        {
            "loan_id": np.arange(rows) + 1_000_000,
            "scored_on": day,
            "channel": channel,
            "region": region,
            "pd": expit(score),
            # One in five above the cutoff is approved at random, to keep learning about them.
            "approved": (expit(score) < 0.10) | (random.random(rows) < 0.2),
        }
    )
    will_default = random.random(rows) < expit(score + np.log(BROKER_ODDS) * has_drifted.to_numpy())
    delay = pl.duration(days=pl.lit(pl.Series((90 * random.beta(1.3, 3.0, rows)).astype(int))))
    defaults = loans.with_columns(defaulted_on=pl.col("scored_on") + delay)
    defaults = defaults.filter(pl.Series(will_default), "approved", pl.col("defaulted_on") <= last_day)
    return loans.hstack(inputs), defaults.select("loan_id", "defaulted_on")


def _loan_inputs(score: NDArray[np.float64]) -> pl.DataFrame:
    """Inputs that go with these scores, which are in order of day. Incomes creep up."""
    random, rows, risk = np.random.default_rng([SEED, 1]), len(score), score - score.mean()
    income = np.exp(random.normal(10.7 - 0.2 * risk + np.linspace(0, 0.2, rows), 0.4))
    return pl.DataFrame(
        {
            "income": np.where(random.random(rows) < 0.03, np.nan, income.round(-2)),
            "debt_ratio": expit(random.normal(-0.7 + 0.25 * risk, 0.6)).round(3),
            "amount": (income * random.uniform(0.1, 0.5, rows)).round(-2),
            "purpose": pl.Series(["car", "home", "debts", "other"]).gather(random.integers(4, size=rows)),
            "years_at_address": random.exponential(np.exp(1.8 - 0.2 * risk)).astype(int),
        }
    ).fill_nan(None)


def _payments(random: np.random.Generator, last_day: date) -> pl.DataFrame:
    """A rare event, about 0.3%, that stays calibrated."""
    day = _days(last_day, 240, 5_000)
    rows = len(day)
    merchant, by_merchant = _segment(
        random,
        rows,
        {"grocery": (0.4, -0.6), "fuel": (0.2, -0.1), "travel": (0.15, 0.4), "electronics": (0.25, 0.5)},
    )
    device, by_device = _segment(
        random, rows, {"terminal": (0.5, -0.4), "app": (0.3, 0.1), "web": (0.2, 0.5)}
    )
    score = expit(random.normal(-7.8, 2.0, rows) + by_merchant + by_device)
    is_fraud = random.random(rows) < score
    return pl.DataFrame(
        {"paid_on": day, "merchant_type": merchant, "device": device, "score": score, "is_fraud": is_fraud}
    )


def _demand(random: np.random.Generator, last_day: date) -> pl.DataFrame:
    """A fair forecast of the mean, which is too low an order when running short costs more."""
    stores = pl.Series(["Airport", "Harbour", "High Street", "Old Town", "Station", "University"])
    categories = pl.Series(["bakery", "dairy", "drinks", "produce"])
    lines, days = len(stores) * len(categories) * 8, 240
    line, weekday = np.tile(np.arange(lines), days), np.arange(days).repeat(lines) % 7
    forecast = (random.lognormal(3.8, 0.7, lines)[line] * (1 + 0.2 * np.sin(2 * np.pi * weekday / 7))).round(
        1
    )
    return pl.DataFrame(
        {
            "date": _days(last_day, days, lines),
            "store": stores.gather(line % len(stores)),
            "category": categories.gather(line // len(stores) % len(categories)),
            "forecast": forecast,
            "sold": random.poisson(forecast * random.gamma(30, 1 / 30, len(line))),
        }
    )


def _tickets(random: np.random.Generator, last_day: date) -> pl.DataFrame:
    """Calibrated, until some of what looked like billing questions turn out to be fraud."""
    day, topics = _days(last_day, 180, 400), pl.Series(["billing", "delivery", "fraud", "returns"])
    chances = softmax(random.normal([0.8, 0.4, -0.8, 0.0], 1.5, (len(day), len(topics))), axis=1)
    drawn = topics.gather((random.random((len(day), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1))
    tickets = pl.DataFrame(chances, [f"p_{topic}" for topic in topics]).with_columns(
        opened_on=day, topic=drawn
    )
    has_moved = (drawn == "billing") & (day >= last_day - timedelta(MOVE_DAYS_AGO))
    has_moved &= pl.Series(random.random(len(day)) < MOVED_TICKETS)
    return tickets.with_columns(topic=pl.when(has_moved).then(pl.lit("fraud")).otherwise("topic"))
