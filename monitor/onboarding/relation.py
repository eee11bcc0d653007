"""Whether outcomes rise with the predictions. After a wrong join they do not, and nothing else shows it.

The statistic is the correlation of the outcome with the prediction's rank. For events, that makes a test of it the
Mann-Whitney test. Failing to find a relation proves nothing in a small sample, so there are two one-sided tests:
against no relation, and against a part of the relation that the predictions themselves claim (a test of
non-inferiority). A model is faulted only when the first finds nothing and the second rejects.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from calibrant.monitor.history import History
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.onboarding.remarks import Level, Remark
from calibrant.monitor.slices import ALL_ROWS

# In standard errors
SOME_SIGN = 2.0
CLEAR_SIGN = 3.0
REVERSED = -4.0
SHORT_OF_HALF = 2.33  # of the claim: one-sided 1%
SHORT_OF_QUARTER = 1.28  # one-sided 10%

# Below these, the normal approximation is not to be trusted.
MIN_ROWS = 30
MIN_OF_EACH_LABEL = 10


@dataclass(frozen=True)
class Relation:
    """`claimed` is the correlation to expect if the predictions are right but for their overall level."""

    rows: float
    correlation: float
    claimed: float

    @property
    def z_above_none(self) -> float:
        return self.correlation * math.sqrt(self.rows - 1)

    def z_below(self, share_of_claim: float) -> float:
        return (share_of_claim * self.claimed - self.correlation) * math.sqrt(self.rows - 1)


def check_relation(history: History) -> Iterator[Remark]:
    if history.mature_days.is_empty():
        return
    has_labels = kind_of(history.model).has_labels
    cells = history.mature().bins.filter(ALL_ROWS).collect()
    relation = _of_events(cells, history.is_sampled) if has_labels else _of_amounts(cells)
    if relation and relation.z_above_none >= CLEAR_SIGN:
        return
    suspects = "`predictions.value` and `outcomes.value` name the right columns"
    if history.model.outcomes.path:
        suspects = f"`id` names the same case on both sides, and is no row number, and that {suspects}"
    if relation and has_labels and relation.z_above_none < REVERSED:
        yield Remark(
            Level.FAULT,
            "Events have lower scores than the other cases, so the score seems to be the chance of the "
            "opposite label. Set `outcomes.positive` to the label that it predicts, or name another column.",
        )
    elif relation and relation.z_below(1 / 2) > SHORT_OF_HALF:
        is_absent = relation.z_above_none < SOME_SIGN and relation.z_below(1 / 4) > SHORT_OF_QUARTER
        yield Remark(
            Level.FAULT if is_absent else Level.WARNING,
            f"The predictions bear {'no' if is_absent else 'little'} relation to the outcomes: their correlation "
            f"is {relation.correlation:.2f}, where predictions that vary this much should give about "
            f"{relation.claimed:.2f}. Check that {suspects}.",
        )
    else:
        yield Remark(
            Level.NOTE,
            "There are too few outcomes, or the predictions vary too little, to tell whether the two are related. "
            f"So check by eye that {suspects}.",
        )


def _of_events(cells: pl.DataFrame, is_sampled: bool) -> Relation | None:
    rows, events = float(cells["n"].sum()), float(cells.filter(outcome=1)["n"].sum())
    if is_sampled:
        cells = cells.filter(pl.col("weight") > 0).with_columns(n="weight", sum_p="weighted_p")
    bins = cells.group_by("bin").agg(
        weight=pl.sum("n"),
        prediction=pl.sum("sum_p") / pl.sum("n"),
        outcome=(pl.col("n") * pl.col("outcome")).sum() / pl.sum("n"),
    )
    rate, mean_score = cells.select(rate=pl.col("n").dot("outcome"), score=pl.sum("sum_p")).row(0)
    rate, mean_score = (total / cells["n"].sum() for total in (rate, mean_score))
    if min(events, rows - events) < MIN_OF_EACH_LABEL or not 0 < mean_score < 1:
        return None
    # Scores from a rebalanced training set claim larger differences than so rare an event can show.
    shrinkage = min(rate / mean_score, (1 - rate) / (1 - mean_score))
    if is_sampled:  # as many rows at the true rate would tell as much
        rows = events * (rows - events) / rows / (rate * (1 - rate))
    return _relation(bins, rows, math.sqrt(rate * (1 - rate)), shrinkage)


def _of_amounts(cells: pl.DataFrame) -> Relation | None:
    cells, weight = cells.filter(pl.col("weight") > 0), pl.col("weight")

    def mean(of: str) -> pl.Expr:
        return (weight * pl.col(f"mean_{of}")).sum() / weight.sum()

    def deviation(of: str) -> pl.Expr:
        between = weight * (pl.col(f"mean_{of}") - mean(of)) ** 2
        return ((pl.col(f"m2_{of}") + between).sum() / weight.sum()).sqrt().alias(of)

    effective_rows = weight.sum() ** 2 / pl.sum("weight_sq")  # Kish's
    rows, prediction_sd, outcome_sd = cells.select(
        effective_rows, deviation("prediction"), deviation("outcome")
    ).row(0)
    if not (rows >= MIN_ROWS and prediction_sd > 0 and outcome_sd > 0):
        return None
    bins = cells.group_by("bin").agg(weight.sum(), prediction=mean("prediction"), outcome=mean("outcome"))
    return _relation(bins, rows, outcome_sd, shrinkage=min(1, outcome_sd / prediction_sd))


def _relation(bins: pl.DataFrame, rows: float, outcome_sd: float, shrinkage: float) -> Relation | None:
    """`bins` holds each bin's weight, and its mean prediction and outcome. A bin's rows tie in rank."""
    if bins.height < 2:
        return None
    weight, prediction, outcome = bins.sort("bin").select("weight", "prediction", "outcome").to_numpy().T
    share = weight / weight.sum()
    centred_rank = np.cumsum(share) - share / 2 - 0.5
    loading = share * centred_rank / (math.sqrt(share @ centred_rank**2) * outcome_sd)
    return Relation(rows, float(loading @ outcome), shrinkage * float(loading @ prediction))
