"""The steps that follow the store's commit."""

from dataclasses import replace
from pathlib import Path

from calibrant.flows.explaining import Explainer
from calibrant.monitor.assessment import Assessment, assess
from calibrant.monitor.checks.retention import overtaken_holds
from calibrant.monitor.config import Config, Model
from calibrant.monitor.errors import DataError
from calibrant.monitor.incidents import identify, read_incidents, record, retire
from calibrant.monitor.incidents.ledger import Basis
from calibrant.monitor.incidents.log import log_settings, read_log
from calibrant.monitor.slices import Slice
from calibrant.monitor.store import read_history
from calibrant.monitor.store.state import State, read_state
from calibrant.reports import write_report
from calibrant.reports.wording import with_incidents


def refuse_if_outrun(config: Config, name: str) -> None:
    """A mistyped year of retirement must not end the watch."""
    model = config.models[name]
    state = read_state(config.store_folder(name)) if model.retired else None
    if state and model.has_retired(last := state.days["day"][-1]):
        raise DataError(
            f"{name} has `retired = {model.retired}`, but its predictions go on to {last}. Correct that "
            "date, or remove it."
        )


def assess_and_record(config: Config, name: str, is_restated: bool, has_ended: bool) -> Assessment:
    folder = config.store_folder(name)
    standing = read_incidents(folder) or ()
    assessment = with_incidents(assess(read_history(config, name, is_locked=True), standing))
    model, as_of = config.models[name], assessment.history.as_of
    log_settings(config, name, as_of)
    retired = [ended for ended, _ in assessment.data.notes.ended]
    retired += [Slice()] if model.has_retired(as_of) else []
    basis = Basis.of(model, config.timezone, assessment.history.released)
    explainer = Explainer(config, assessment.history, folder)
    if has_ended:
        incidents = retire(folder, as_of)
    else:
        overtaken = overtaken_holds(assessment.history, standing)
        incidents = record(
            folder, assessment.incidents, as_of, basis, is_restated, retired, explainer, overtaken
        )
    return replace(assessment, incidents=incidents, explanations=explainer.kept, log=read_log(folder))


def assess_apart(config: Config, name: str, folder: Path) -> Assessment:
    """For a store made only to look back, which leaves the ledger alone."""
    history = read_history(config, name, folder)
    notice = f"Recomputed on a later day, from what the sources held by that time. {history.model.description}".strip()
    assessment = assess(replace(history, model=history.model.model_copy(update={"description": notice})))
    found = () if history.model.has_ended(history.as_of) else with_incidents(assessment).incidents
    return replace(assessment, incidents=identify(found))


def report_apart(assessment: Assessment, reports_folder: Path) -> Path:
    return write_report(assessment, reports_folder, is_look_back=True)


def not_rewound(model: Model, latest: State, assessment: Assessment) -> list[str]:
    """What a run at an earlier as-of day cannot show as it then was."""
    notes = [
        f"The store is at {latest.as_of}, so this was recomputed from the sources apart from it, and no one "
        "was notified. Rows that were added late or changed in place count as they stand today."
    ]
    if not model.outcomes.time:
        notes.append(
            "The outcomes have no dates, so those that arrived after the as-of day could not be left out."
        )
    if purged := latest.days.filter("frozen")["day"].le(assessment.history.as_of).sum():
        notes.append(
            f"The sources have since lost rows of {purged:,} of these days, whose figures may be wrong here."
        )
    return notes
