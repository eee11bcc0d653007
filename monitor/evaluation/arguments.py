"""The arguments of `evaluate`, checked. Each mistake is a `UsageError` that names the remedy."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any

from calibrant.monitor.config import Costs
from calibrant.monitor.errors import UsageError
from calibrant.monitor.evaluation.outputs import output_columns
from calibrant.monitor.kinds import KINDS, KindName, foreign_settings, kind_in_words
from calibrant.monitor.metrics import MetricSettings


def as_list(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Sequence | set) and not isinstance(given, str) else [given]


def checked_columns(given: str | Sequence[str] | None, role: str) -> list[str]:
    columns = as_list(given)
    if not all(isinstance(column, str) for column in columns):
        raise UsageError(f"The {role} is given by the name of its column. Put the values in the frame.")
    if len({column.strip().casefold() for column in columns}) < len(columns):
        raise UsageError(f"A {role} column is named twice. Remove the repeat.")
    return columns


def checked_settings(
    kind: KindName,
    bands: Sequence[float] | None,
    quantile: float | None,
    variables: int | None,
    labels: Mapping[str, list[Any]],
) -> MetricSettings:
    given = {"quantile": quantile, "variables": variables} | {
        f"outcomes.{key}": labels[key] for key in labels
    }
    if wrong := [
        key.removeprefix("outcomes.") for key in given if given[key] and key in foreign_settings(kind)
    ]:
        raise UsageError(
            f"A {kind_in_words(kind)} model takes no `{wrong[0]}`. Remove it, or change the kind."
        )
    if labels["negative"] and not labels["positive"]:
        raise UsageError("`negative` is given without `positive`. Add the label of an event.")
    if quantile is not None and not 0 < quantile < 1:
        raise UsageError(f"The quantile {quantile} is not between 0 and 1. Write a fraction, such as 0.83.")
    if variables is not None and variables < 1:
        raise UsageError("`variables` counts the model's inputs. Give 1 or more.")
    if bands is None:
        return MetricSettings(None, quantile, variables)
    low, high = KINDS[kind].limits or (float("-inf"), float("inf"))
    on_scale = all(isinstance(edge, Real) and low <= float(edge) <= high for edge in bands)
    if not on_scale or any(a >= b for a, b in pairwise(bands)):
        raise UsageError("`bands` must be rising edges on the predictions' scale, such as 0.01, 0.05, 0.2.")
    return MetricSettings(tuple(float(edge) for edge in bands if low < edge < high), quantile, variables)


def checked_predictions(given: Any, kind: KindName, is_long: bool) -> tuple[list[str], dict[str, str]]:
    """The columns, and that of each output if there are such. Classes that are given no names have their columns'."""
    if is_long:  # its outputs are read from the data
        return checked_columns(given, "prediction"), {}
    if any(isinstance(each, Mapping) for each in as_list(given)) and not isinstance(given, Mapping):
        raise UsageError("Models of several classes or quantiles are not compared. Evaluate each on its own.")
    columns = checked_columns([*given.values()] if isinstance(given, Mapping) else given, "prediction")
    if not columns:
        raise UsageError("No prediction column is named. Name at least one.")
    if not (isinstance(given, Mapping) or KINDS[kind].outputs):
        return columns, {}
    outputs = output_columns(given if isinstance(given, Mapping) else {name: name for name in columns}, kind)
    return list(outputs.values()), outputs


def checked_costs(short: float | str | None, long: float | str | None, kind: KindName) -> Costs:
    if (short, long) == (None, None):
        return Costs()
    if not KINDS[kind].outputs or KINDS[kind].has_labels:
        raise UsageError(
            "`short` and `long` choose among a forecast's quantiles. Give the column of each, or remove them. "
            "For a forecast in one column, set `quantile` to short ÷ (short + long)."
        )
    try:
        return Costs(short=short, long=long)
    except ValueError:
        raise UsageError("Give both `short` and `long`, each as a cost over 0 or as a column.") from None
