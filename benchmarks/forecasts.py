"""How often tables that leave out zeros, and forecasts at several leads, are judged rightly.

    python benchmarks/forecasts.py [--runs 20] [--only TEXT]

It prints the counts behind the tables of docs/forecasts.md. A run has 270 days, or 455 for the seasons.
"""

import argparse
from collections import Counter
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
from scipy.stats import poisson

from calibrant.monitor.checks import check_data
from calibrant.monitor.config import Model
from calibrant.monitor.drift import check_drift
from calibrant.monitor.history import DAYS, History
from calibrant.monitor.metrics import model_metrics
from calibrant.monitor.sources.days import day_counts, usable_days
from calibrant.monitor.summary import summarise

LENGTH, START = 270, date(2024, 1, 1)


def history_of(step, store, series, forecast, outcome, missing="unknown", lead=None, quantile=None):
    predictions = {"path": "-", "time": "day", "value": "p", "id": "series"}
    predictions |= {} if lead is None else {"lead": "lead", "lead_unit": "days"}
    settings = {"predictions": predictions, "outcomes": {"value": "y", "missing": missing}}
    settings |= {"quantile": quantile} if quantile else {}
    model = Model.model_validate({"kind": "numeric", "horizon_days": 0, "segments": ["store"], **settings})
    rows = pl.DataFrame({"id_0": series, "prediction": forecast, "outcome": outcome}, nan_to_null=True)
    rows = rows.with_columns(
        day=START + pl.duration(days=step), segment_0=pl.lit(store).cast(str), is_mature=True
    )
    rows = rows if lead is None else rows.with_columns(lead=lead, segment_1=pl.lit(lead).cast(str))
    usable, tally = usable_days(rows, model)
    summary = summarise(usable, model.kind, model.segments)
    days = day_counts(tally, summary).sort("day")
    days = days.with_columns(status=pl.lit("mature"), frozen=False, source_rows="rows", repeats=0)
    return History("m", model, days["day"][-1], days.select(DAYS.names()).cast(DAYS), summary)


def sales(random, missing, stores=8, items=10, rate=1, spread=0.8, shocks=0.1, bursts=0, lost=None, gaps=0):
    """Poisson sales with a season and a daily shock. In `bursts`, a series sells in every other such spell."""
    step, series = np.divmod(np.arange(LENGTH * stores * items), stores * items)
    store = series // items
    mean = random.lognormal(np.log(rate), spread, stores * items)[series] * (1 + 0.4 * np.sin(step / 30))
    truth = mean * random.lognormal(-(shocks**2) / 2, shocks, LENGTH)[step]
    if bursts:
        switches = (random.random((LENGTH, stores * items)) < 1 / bursts).cumsum(axis=0)
        truth *= 2 * ((switches + random.integers(2, size=stores * items)) % 2).ravel()
    sold = random.poisson(truth).astype(float)
    is_absent = random.random(len(sold)) < gaps if gaps else sold == 0
    is_absent |= lost(step, store) if lost else False
    return history_of(step, store, series, mean, np.where(is_absent, np.nan, sold), missing)


def leads(random, stores, count=14, shift=0):
    """The leads of a target share nearly all their error, whose sd is 10. The last 30 days may shift."""
    target, lead = np.divmod(np.arange(LENGTH * stores * count), count)
    (step, store), mean = np.divmod(target, stores), random.uniform(50, 150, LENGTH * stores)
    outcome = random.normal(mean, 10)[target] + shift * (step >= LENGTH - 30)
    return history_of(step, store, store, random.normal(mean[target], 1), outcome, lead=lead)


def seasons(random, rate, spread=0.8, quantile=None, change=1):
    """80 series of Poisson sales with a weekly and a yearly season, watched for a year. The last 60 days may change."""
    step, series = np.divmod(np.arange(455 * 80), 80)
    year, week = np.sin(2 * np.pi * (step / 365 + random.random())), np.sin(2 * np.pi * step / 7)
    mean = random.lognormal(np.log(rate), spread, 80)[series] * (1 + 0.4 * year) * (1 + 0.25 * week)
    sold = random.poisson(mean * np.where(step >= 395, change, 1)).astype(float)
    forecast = poisson.ppf(quantile, mean) if quantile else mean
    return history_of(step, series // 10, series, forecast, sold, quantile=quantile)


def store_lost(step, store):
    return (step >= LENGTH - 5) & (store == 0)


CASES = {
    "Default: zeros left out": lambda r: sales(r, "unknown"),
    "Default: zeros left out, forecasts alike": lambda r: sales(r, "unknown", spread=0),
    "Default: zeros left out, one series": lambda r: sales(r, "unknown", 1, 1, spread=0),
    "Default: few zeros left out": lambda r: sales(r, "unknown", rate=8),
    "Default: a fifth absent at random": lambda r: sales(r, "unknown", rate=100, gaps=0.2),
    "Zero: sound": lambda r: sales(r, "zero"),
    "Zero: sound, wild days": lambda r: sales(r, "zero", shocks=0.4),
    "Zero: sound, one slow series": lambda r: sales(r, "zero", 1, 1, rate=0.2),
    "Zero: sound, 100 slow series": lambda r: sales(r, "zero", 100, 1, rate=0.2),
    "Zero: sound, 20 series in bursts": lambda r: sales(r, "zero", 20, 1, bursts=5),
    "Zero: a day late": lambda r: sales(r, "zero", lost=lambda step, _: step == LENGTH - 1),
    "Zero: one store of 8 lost for 5 days": lambda r: sales(r, "zero", lost=store_lost),
    "Zero: one store of 100 lost for 5 days": lambda r: sales(r, "zero", 100, lost=store_lost),
    "Seasons: 0.2 a day": lambda r: seasons(r, 0.2),
    "Seasons: 1 a day": lambda r: seasons(r, 1),
    "Seasons: 1 a day, series alike": lambda r: seasons(r, 1, spread=0),
    "Seasons: 90th percentile": lambda r: seasons(r, 1, quantile=0.9),
    "Seasons: 90th percentile, series alike": lambda r: seasons(r, 1, spread=0.3, quantile=0.9),
    "Seasons: sales fall by a fifth": lambda r: seasons(r, 1, change=0.8),
    "Leads: one series": lambda r: leads(r, 1),
    "Leads: 8 series": lambda r: leads(r, 8),
    "Leads: 8 series, shifted by 0.7 sd": lambda r: leads(r, 8, shift=7),
}


def judged(history):
    """The findings, and whether the interval of the bias holds 0."""
    data = check_data(history)
    found = [each.cause for each in data.findings]
    found += [each.kind.value for each in check_drift(history, data.incomplete_days).findings]
    low, high = model_metrics(history, only=["bias"]).select("bias_low", "bias_high").row(0)
    return found + ["(interval misses)"] * (bool(history.model.predictions.lead) and not low <= 0 <= high)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    for name, draw in CASES.items():
        if options.only not in name:
            continue
        counted, as_independent = Counter(), Counter()
        for seed in range(options.runs):
            counted.update(judged(history := draw(np.random.default_rng(seed))))
            if history.model.predictions.lead:
                as_independent.update(judged(replace(history, days=history.days.with_columns(targets=0))))
        print(f"| {name} | {dict(counted)} | {dict(as_independent) or ''} |", flush=True)


if __name__ == "__main__":
    main()
