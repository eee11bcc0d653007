"""The figures that the page of an evaluation shows beyond its own tables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from calibrant.monitor.figures.data import RowUse, row_accounts
from calibrant.monitor.figures.slices import BY_NAME, how_far_off
from calibrant.monitor.kinds import Analysis, kind_of
from calibrant.monitor.metrics import error_distribution
from calibrant.monitor.slices import ALL_ROWS

if TYPE_CHECKING:  # the night has no use for it
    from calibrant.monitor.evaluation import Evaluation


@dataclass(frozen=True)
class ModelFigures:
    slices: pl.DataFrame  # worst first
    errors: pl.DataFrame | None


def model_figures(evaluation: Evaluation, model: str) -> ModelFigures:
    kind = kind_of(evaluation)
    slices = evaluation.metrics.filter(~ALL_ROWS, pl.col("output").is_null(), model=model)
    errors = None
    if kind.offers(Analysis.ERROR_SIZES):
        errors = error_distribution(evaluation.summaries[model].filter(ALL_ROWS))
    order = {"off": how_far_off(kind), "evidence": kind.evidence_of_bias}
    ranked = slices.with_columns(**order).sort(-pl.col("off"), -pl.col("evidence"), *BY_NAME, nulls_last=True)
    return ModelFigures(ranked.drop(*order), errors)


def evaluated_rows(evaluation: Evaluation) -> pl.DataFrame:
    return row_accounts({RowUse.USED: evaluation.metrics.filter(ALL_ROWS)["n"][0]}, evaluation.left_out)
