"""Whatever the history, a reader who checks the advice against the rows finds it true."""

import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from decision_rows import advised
from histories import history_of
from scipy.special import expit

from calibrant.monitor.findings import Finding, IncidentKind
from calibrant.monitor.slices import Slice
from calibrant.reports.wording import describe
from calibrant.reports.wording.decision import advice

DAYS_IN = {"day": 1, "week": 7, "month": 365.25 / 12, "quarter": 365.25 / 4}
WHERE = r"(?: for (?P<column>\w+) = (?P<value>[\w ]+?))?"
OVER = r"over (?P<first>[\d-]{10}) to (?P<last>[\d-]{10})(?:, leaving out (?P<fewer>\d+) days?)?"
PRICE = rf"costs about \$(?P<rate>\S+) a (?P<period>\w+): \$(?P<total>\S+) {OVER}"


def amount(text):
    return float(text.replace(",", "").replace("−", "-").replace("$", ""))


def named_rows(rows, action, price, left_out):
    """Those of the slice and the days that the sentences name, and the calendar days that they stand for."""
    first, last = (date.fromisoformat(price[end]) for end in ("first", "last"))
    rows = rows.filter(pl.col("day").is_between(first, last))
    days = rows["day"].unique()
    assert (days.min(), days.max()) == (first, last)
    fewer = days.is_in(list(left_out)).sum()
    assert fewer == int(price["fewer"] or 0)
    calendar = (last - first).days / (len(days) - 1) * (len(days) - fewer)
    own = pl.col(action["column"]).cast(pl.String) == action["value"] if action["column"] else True
    return rows.filter(own, ~pl.col("day").is_in(list(left_out))), calendar


def check_price(price, saved, calendar, tolerance):
    assert amount(price["total"]) == pytest.approx(saved, rel=tolerance)
    a_period = saved / calendar * DAYS_IN[price["period"]]
    assert amount(price["rate"]) == pytest.approx(a_period, rel=tolerance + 0.01)


def check_cutoff(rows, words, costs, left_out):
    def cost(rows, cutoff):
        flagged, event = rows["prediction"] >= float(cutoff), rows["outcome"] == 1
        return (flagged & ~event).sum() * costs["false_positive"] + (~flagged & event).sum() * costs[
            "false_negative"
        ]

    action = re.fullmatch(
        rf"(?P<verb>Raise|Lower) the cutoff{WHERE} from (?P<old>\S+) to (?P<new>\S+)\.", words.action
    )
    if not action:
        assert words.action.startswith(f"Keep the cutoff at {costs['current_cutoff']}")
        assert not words.price
        if hint := re.search(
            rf"A cutoff of (?P<new>\S+) would have saved (?P<total>\S+) {OVER}", words.detail
        ):
            own, _ = named_rows(rows, {"column": None}, hint, left_out)
            saved = cost(own, costs["current_cutoff"]) - cost(own, hint["new"])
            assert amount(hint["total"]) == pytest.approx(saved, rel=0.005)
        return
    assert float(action["old"]) == costs["current_cutoff"]
    assert (action["verb"] == "Raise") == (float(action["new"]) > float(action["old"]))
    price = re.search(rf"{PRICE} \(95% interval (?P<low>\S+) to (?P<high>\S+)\)", words.price)
    own, calendar = named_rows(rows, action, price, left_out)
    saved = cost(own, action["old"]) - cost(own, action["new"])
    check_price(price, saved, calendar, tolerance=0.005)
    assert amount(price["low"]) < saved < amount(price["high"])
    assert ("amount is uncertain" in words.detail) == (amount(price["low"]) <= 0)
    for cutoff, column, value in re.findall(r"(\d\.\d+) for (\w+) = (\w+)", words.detail):
        other, _ = named_rows(rows, {"column": column, "value": value}, price, left_out)
        assert cost(other, cutoff) < cost(other, action["old" if action["column"] else "new"])


def check_level(rows, words, costs, left_out):
    def cost(shortfalls):
        return np.maximum(costs["short"] * shortfalls, -costs["long"] * shortfalls).sum()

    move = r"(?:Add (?P<more>\S+) to|Take (?P<less>\S+) off)"
    action = re.fullmatch(rf"{move} each forecast{WHERE}(?P<floor> \(stopping at 0\))?\.", words.action)
    cover = re.search(
        rf"target of (?P<target>\S+)%, it covered the actual in (?P<met>\S+)% of cases {OVER}", words.detail
    )
    own, calendar = named_rows(rows, action or {"column": None}, cover, left_out)
    forecasts, actuals = own["prediction"].to_numpy(), own["outcome"].to_numpy()
    assert float(cover["met"]) == pytest.approx(100 * (actuals <= forecasts).mean(), rel=0.005)
    if not action:
        assert words.action.startswith("No fixed adjustment")
        return
    assert bool(action["more"]) == (float(cover["met"]) < float(cover["target"]))
    adjusted = forecasts + (amount(action["more"]) if action["more"] else -amount(action["less"]))
    adjusted = adjusted.clip(0) if action["floor"] else adjusted
    assert adjusted.min() >= 0 or actuals.min() < 0
    saved = cost(actuals - forecasts) - cost(actuals - adjusted)
    check_price(re.search(PRICE, words.price), saved, calendar, tolerance=0.03)  # errors are stored rounded


def check(rows, costs, *alarms, **settings):
    """Returns the action, once every sentence has been found true."""
    kind = "numeric" if "short" in costs else "probability"
    history = history_of(rows, kind, costs=costs | {"currency": "$"}, **settings)
    decision = advised(history, *alarms)
    words = advice(decision, history.model)
    left_out = [
        each.started + timedelta(n) for each in alarms for n in range((each.closed - each.started).days)
    ]
    (check_level if kind == "numeric" else check_cutoff)(rows, words, costs, left_out)
    assert all(describe(finding, history.model) == str(words) for finding in decision.findings)
    return words.action


def simulated(random):
    """Days of some rhythm, three regions of which some are off, and perhaps a drift that is over."""
    step, count = [("1d", 40), ("1w", 12), ("1mo", 12), ("3mo", 6)][random.integers(4)]
    days = pl.date_range(date(2020, 1, 1), date(2023, 1, 1), step, eager=True)[:count]
    region = random.choice(3, 20_000, p=[0.15, 0.25, 0.6])
    shifts = random.choice([-1.0, 0, 1.0]) * np.array([1, random.integers(2), random.integers(2)])
    rows = pl.DataFrame({"day": days[random.integers(count, size=len(region))], "region": region})
    spell = {"started": days[2], "opened": days[3], "closed": days[4]}
    alarms = [Finding(kind=IncidentKind.DRIFT, cause="level", slice=Slice(), **spell)] * random.integers(2)
    return rows, shifts[region], alarms


@pytest.mark.parametrize("seed", range(24))
def test_simulated_scores(seed):
    random = np.random.default_rng(seed)
    rows, shift, alarms = simulated(random)
    x, is_graded = random.normal(-3, 1, len(rows)), seed % 2
    x = (x / 0.7).round() * 0.7 if is_graded else x
    scores = expit(x).round(5) if is_graded else expit(x)
    rows = rows.with_columns(prediction=scores, outcome=1.0 * (random.random(len(x)) < expit(x + shift)))
    costs = {
        "false_positive": 70,
        "false_negative": 1400,
        "current_cutoff": float(random.choice([0.0573, 0.05, 0.1])),
    }
    bands = sorted(set(scores.tolist())) if seed % 4 == 1 else None
    check(rows, costs, *alarms, segments=["region"], bands=bands)


@pytest.mark.parametrize("seed", range(12))
def test_simulated_amounts(seed):
    random = np.random.default_rng(seed)
    rows, shift, alarms = simulated(random)
    forecasts = random.gamma(2, random.choice([0.3, 5, 4000]), len(rows))
    rows = rows.with_columns(prediction=forecasts, outcome=1.0 * random.poisson(forecasts * (1 + shift / 4)))
    check(rows, {"short": 20, "long": int(random.choice([7, 20, 60]))}, *alarms, segments=["region"])


def test_the_loan_book_is_told_to_tighten_its_long_loans_alone(shared_data):
    loans, defaults = (
        pl.read_parquet(shared_data / "portfolio" / f"{name}.parquet") for name in ("loans", "defaults")
    )
    has_defaulted = pl.col("loan_id").is_in(defaults["loan_id"].implode())
    segments = ["term", "grade", "purpose", "home_ownership"]
    rows = loans.select(*segments, day="issued", prediction="pd_lifetime", outcome=has_defaulted.cast(float))
    costs = {"false_positive": 1500, "false_negative": 6000, "current_cutoff": 0.3}
    assert check(rows, costs, segments=segments).startswith("Lower the cutoff for term = 60 from 0.3 to ")


@pytest.mark.parametrize("current", [0.3, 0.5, 0.7])
@pytest.mark.parametrize("name", ["soccer_home_win", "us_sports_team1_win"])
def test_published_chances(shared_data, name, current):
    rows = pl.read_parquet(shared_data / f"{name}.parquet").filter(pl.col("outcome") != 0.5)
    rows = rows.select("prediction", day=pl.col("date").cast(pl.Date), outcome=pl.col("outcome").cast(float))
    check(rows, {"false_positive": 100, "false_negative": 100, "current_cutoff": current})


@pytest.mark.parametrize(("short", "long"), [(1, 3), (1, 1), (3, 1)])
def test_hourly_rentals(shared_data, short, long):
    rows = pl.read_parquet(shared_data / "portfolio" / "bikes.parquet")
    rows = rows.select(
        "hr", day=pl.col("ts").cast(pl.Date), prediction="forecast", outcome=pl.col("cnt").cast(float)
    )
    check(rows, {"short": short, "long": long}, segments=["hr"])
