"""Words for a model with several classes or quantiles."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from calibrant.monitor.config import Costs, Model
from calibrant.monitor.decisions import Decision
from calibrant.monitor.drift.findings import Alarm, Miscalibration
from calibrant.monitor.findings import Finding, IncidentKind
from calibrant.monitor.kinds import Declared, Kind, kind_of
from calibrant.reports.formats import Record, capital, joined, listed
from calibrant.reports.wording.amounts import rough_money
from calibrant.reports.wording.cutoff import Advice
from calibrant.reports.wording.drift import against

MOST_NAMED = 6
_ALSO_ADVISED = "A change is also advised for"


def named(names: Sequence[str], model: Declared) -> str:
    """Such as "class cat", or "quantiles 0.1 and 0.9"."""
    outputs = kind_of(model).outputs
    assert outputs
    if len(names) == len(model.outputs):
        return f"all {len(names)} {outputs.plural}"
    shown = [name for name in model.outputs if name in names]
    if len(shown) > MOST_NAMED:
        shown[MOST_NAMED - 1 :] = [f"{len(shown) - MOST_NAMED + 1} more"]
    return f"{outputs.plural if len(names) > 1 else outputs.noun} {listed(shown)}"


def of_whole(kind: Kind) -> str:
    """After "calibration" or "errors": which output stands for the whole."""
    if not kind.outputs:
        return ""
    return " of the likeliest class" if kind.quantile is None else f" of the {kind.quantile:g} quantile"


def _about(name: str, sentence: str, model: Model) -> str:
    return f"{capital(named([name], model))}: {sentence[:1].lower()}{sentence[1:]}"


def describe_outputs(finding: Finding, model: Model, describe: Callable[[Finding, Model], str]) -> str:
    """The foremost part in full, and the other outputs by name."""
    first, *others = finding.parts or (finding,)
    if first.output is None:
        return describe(replace(first, parts=finding.parts), model)
    said = describe(replace(first, parts=finding.parts), model.of_output(first.output))
    told = [first.output]
    if isinstance(first, Alarm) and (offset := first.offset):
        told.append(offset.output)
        loser, gainer = told if first.observed < first.expected else told[::-1]
        is_new = first.kind is IncidentKind.DRIFT
        opening = (
            f"A move from {loser} to {gainer}"
            if is_new
            else f"Too much is put on {loser}, and too little on {gainer}"
        )
        verb = "predicted" if isinstance(first, Miscalibration) else "expected"
        said = f"{opening}: {against(offset, model.of_output(offset.output).event_name, verb)}. {said}"
    else:
        said = _about(first.output, said, model)
    current = [each for each in others if finding.closed or not each.closed]
    if fall := next((each for each in current if each.kind != first.kind and each.output), None):
        said += f" {describe_outputs(fall, model, describe)}"
        told += fall.outputs
    rest = [*{each.output for each in current if each.output and each.output not in told}]
    shows = f"It also show{'ed' if finding.closed else 's'} in"
    also = (
        f"{_ALSO_ADVISED if first.kind is IncidentKind.CUTOFF else shows} {named(rest, model)}."
        if rest
        else ""
    )
    return joined(said, also)


def of_output(advised: Advice, name: str, decision: Decision, model: Model) -> Advice:
    """The advice on one output, as the whole model's."""
    if decision.plan is None:
        others = [each for each, own in decision.outputs.items() if own.advises_change and each != name]
        also = f"{_ALSO_ADVISED} {named(others, model)}." if others else ""
        if not decision.advises_change:
            return Advice(advised.action, setup=advised.setup)
        action, price = (said and _about(name, said, model) for said in (advised.action, advised.price))
        return replace(advised, action=action, price=price, detail=joined(advised.detail, also))
    action, why = planning(decision.plan, model.costs, "those days")
    return replace(advised, action=joined(action, advised.action), detail=joined(advised.detail, why))


def planning(plan: pl.DataFrame, costs: Costs, over: str) -> tuple[str, str]:
    """Which quantile to plan on, and why."""
    chosen, second, *_ = plan.sort(~pl.col("is_advised"), "cost", "output").to_dicts()
    why = (
        f"On all rows, that quantile as it stands would have cost {rough_money(chosen['cost'], costs)} over "
        f"{over}, against {rough_money(second['cost'], costs)} for the {second['output']} quantile."
    )
    return f"Plan on the {chosen['output']} quantile.", why


def covered_range(row: Record) -> str:
    """Of a row of the coverage table."""
    return f"Quantile {row['lower']} to {row['upper']}" if row["lower"] else f"Up to quantile {row['upper']}"
