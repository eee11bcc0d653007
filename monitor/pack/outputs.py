"""The tables of a model with several classes or quantiles, as a whole."""

import polars as pl

from calibrant.monitor.kinds import kind_of
from calibrant.monitor.metrics import outputs
from calibrant.monitor.metrics.stored import StoredModel
from calibrant.monitor.pack.scope import Scope
from calibrant.monitor.slices import ALL_ROWS


def scores(scope: Scope) -> pl.DataFrame:
    names = list(kind_of(scope.model).per_slice)
    return _stored(scope).own_metrics(only=names).select("segment", "value", "n", *names)


def confusion(scope: Scope) -> pl.DataFrame:
    return outputs.confusion(scope.mature().filter(ALL_ROWS)).drop("period", "segment", "value")


def coverage(scope: Scope) -> pl.DataFrame:
    stored = _stored(scope)
    names = [name for name in stored.kind.metrics if name.startswith("coverage")]
    whole, *each = stored.metrics(only=names).filter(ALL_ROWS).to_dicts()
    return outputs.coverage(whole, {own["output"]: own for own in each})


def _stored(scope: Scope) -> StoredModel:
    scope.mature()  # says why, if no day is
    return StoredModel(scope.history, scope.first, scope.last)
