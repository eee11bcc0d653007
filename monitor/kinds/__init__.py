"""Each kind of model is one file here. Other code asks the kind, and never tests its name.

A kind only declares, in names, numbers and polars expressions. The sources, the summary, the metrics, the
alarm and the decisions import it and do the work, so it imports none of them, nor the config.
"""

from collections.abc import Mapping
from typing import Protocol

from calibrant.monitor.kinds.kind import Analysis, Kind, KindName, Table, WrittenKind
from calibrant.monitor.kinds.metric import Metric
from calibrant.monitor.kinds.multiclass import MULTICLASS
from calibrant.monitor.kinds.numeric import NUMERIC
from calibrant.monitor.kinds.probability import PROBABILITY
from calibrant.monitor.kinds.quantile import quantile_forecast
from calibrant.monitor.kinds.quantiles import QUANTILES

__all__ = [
    "KINDS",
    "Analysis",
    "Kind",
    "KindName",
    "Metric",
    "Table",
    "WrittenKind",
    "foreign_settings",
    "kind_in_words",
    "kind_name",
    "kind_of",
]

KINDS: Mapping[KindName, Kind] = {kind.name: kind for kind in (PROBABILITY, NUMERIC, MULTICLASS, QUANTILES)}
"""By the name that a config or a store gives. That is enough to read and pool tables; to judge, use `kind_of`."""


class Declared(Protocol):
    """A model's config, or an evaluation."""

    @property
    def kind(self) -> KindName: ...

    @property
    def quantile(self) -> float | None: ...

    @property
    def outputs(self) -> tuple[str, ...]: ...


def kind_of(model: Declared) -> Kind:
    return (
        KINDS[model.kind].given(model.outputs)
        if model.quantile is None
        else quantile_forecast(model.quantile)
    )


def kind_name(written: KindName, has_outputs: bool) -> KindName:
    """Users call a forecast of several quantiles numeric, as they do one of a single quantile."""
    return QUANTILES.name if has_outputs and written == NUMERIC.name else written


def kind_in_words(name: KindName) -> str:
    """For messages, since no config names the kind `quantiles`."""
    return "multi-quantile" if name == QUANTILES.name else name


def foreign_settings(name: KindName) -> frozenset[str]:
    """The config keys that only other kinds take."""
    return frozenset[str]().union(*(kind.settings for kind in KINDS.values())) - KINDS[name].settings
