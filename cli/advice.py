"""What `cutoff` and `recalibrate` share: reaching each model's decision, and printing its tables."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from cyclopts import Parameter

from calibrant.cli.figures import print_grid, print_heading
from calibrant.monitor.checks import check_data
from calibrant.monitor.config_file import load_config
from calibrant.monitor.decisions import Decision, Question, advise
from calibrant.monitor.drift import check_drift
from calibrant.monitor.findings import Finding
from calibrant.monitor.history import History
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.incidents.ledger import read_ledger
from calibrant.monitor.metrics.stored import check_days
from calibrant.monitor.store import stored_histories
from calibrant.monitor.text import number
from calibrant.reports.wording.amounts import cutoff_text, percent, rough_cutoff
from calibrant.reports.wording.cutoff import days

First = Annotated[date | None, Parameter(name="--from", help="The first day, in place of the recent days.")]
Last = Annotated[date | None, Parameter(name="--to", help="The last day.")]
Row = dict[str, Any]

_TITLES = {
    "label": "",
    "recommended": "Advised",
    "n": "Rows",
    "ece": "ECE",
    "cutoff_used": "Cutoff",
    "false_positives": "False alarms",
    "false_negatives": "Misses",
    "flag_rate": "Flagged",
    "service_level": "Covered",
    "critical_ratio": "Target",
}
_FORMATS: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(["label", "slice"], str),
    **dict.fromkeys(["cutoff", "cutoff_used", "empirical", "recommended"], cutoff_text),
    "corrected": rough_cutoff,
    **dict.fromkeys(["precision", "recall", "flag_rate", "service_level", "critical_ratio"], percent),
    **dict.fromkeys(["n", "false_positives", "false_negatives"], "{:,}".format),
    **dict.fromkeys(["change", "worthwhile", "wins"], lambda flag: "yes" if flag else "no"),
    **dict.fromkeys(
        ["cost", "saving"], lambda cost: number(cost) if abs(cost) < 1e9 else f"{number(cost / 1e9, 5)}bn"
    ),
    "brier": lambda score: number(score, 5),
}


def decisions(
    config: Path, model: list[str] | None, question: Question, output: str | None = None
) -> Iterator[tuple[History, Decision]]:
    """The drifts are those on record, so that these agree with the night's report.

    A model with several outputs gives a decision for each, or only for the quantile to plan on.
    """
    check_days(question.first, question.last)
    settings = load_config(config)
    for history in stored_histories(settings, model):
        ledger, data = read_ledger(settings.store_folder(history.name)), check_data(history)
        on_record = [entry.incident for entry in ledger or ()]
        alarms: Sequence[Finding | Incident] = tuple(
            entry.incident for entry in ledger or () if not entry.lapsed
        )
        if ledger is None or history.outputs:  # the ledger does not keep what was found in each output
            alarms = check_drift(history, data.incomplete_days.union(history.rolled_back_days)).findings
        decision = advise(history, data, alarms, on_record, question)
        if output is not None:
            own = history.output_named(output)
            yield own, decision.outputs[str(own.output)]
        elif decision.is_by_output:
            yield from ((history.outputs[name], own) for name, own in decision.outputs.items())
        else:
            yield history, decision


def print_title(history: History, decision: Decision) -> None:
    print_heading(f"{history.title}: {days(decision.window)}" if decision.window else history.title)


def print_table(frame: pl.DataFrame, *keys: str) -> None:
    """Columns with no figure at all are left out."""
    shown = [key for key in keys if frame[key].count()]
    rows = (
        ["–" if cell is None else _FORMATS.get(key, number)(cell) for key, cell in row.items()]
        for row in frame.select(shown).to_dicts()
    )
    print_grid([_TITLES.get(key, key.replace("_", " ").capitalize()) for key in shown], rows)
