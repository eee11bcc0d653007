"""The data checks' findings and notes, in sentences."""

from collections.abc import Iterator
from datetime import date, timedelta

from calibrant.monitor.checks import findings as found
from calibrant.monitor.checks.findings import DataFinding, Days, ScoresObstacle
from calibrant.monitor.checks.notes import DataNotes
from calibrant.monitor.config import Model
from calibrant.monitor.findings import Extent
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.sources.screening import Reason
from calibrant.monitor.summary.takeovers import OUTAGE_DAYS, StandIn
from calibrant.monitor.text import counted, number
from calibrant.reports.formats import for_slice
from calibrant.reports.wording.dating import made

MOST_NAMED = 5

_IF_REAL = "If the fall is real, begin `drift.reference` after it."

_HEADLINES = {
    "no outcomes": "No outcome has ever come",
    "predictions stopped": "Predictions stopped",
    "predictions collapsed": "Far fewer predictions than usual",
    "unusable rows": "Many rows unusable",
    "predictions equal outcomes": "The predictions equal their outcomes",
    "constant score": "The score fell back to one value",
    "rows deleted": "Rows deleted from the source",
    "history left out": "History left out by an edit of the config",
    "outcomes stalled": "The outcome feed stalled",
    "outcomes thinned": "Almost no outcomes arriving",
    "outcomes missing": "Outcomes missing",
    "zeros left out": "The outcomes seem to leave out zeros",
    "none observed": "No row meets the observed condition",
    "horizon too short": "The horizon looks too short",
    "declined read as good": "Declined cases read as good ones",
}


def describe(finding: DataFinding, model: Model) -> str:
    """What happened; and while it lasts, what to do. A closed finding is all in the past tense."""
    fact, remedy = _fact_and_remedy(finding, model)
    return f"{fact} {_ending(finding) if finding.closed else remedy}"


def headline(finding: DataFinding, model: Model) -> str:
    """A few words, for the index."""
    match finding:
        case found.ScoresJumped(mean=mean, usual=usual):
            words = f"The {_scores(model)} {'rose' if mean > usual else 'fell'} suddenly"
        case found.SliceStopped(observed=0):
            words = "Predictions stopped"
        case found.PurgedTooSoon():
            words = "Rows purged before they matured"
        case _:
            words = _HEADLINES[finding.cause]
    return f"{words}{for_slice(finding.slice)}."


def describe_obstacle(extent: Extent, model: Model) -> str:
    """Why the scores have not been judged, and when they will be."""
    if extent.obstacle is ScoresObstacle.NOTHING_TO_COMPARE:
        return "The scores cannot be judged: too few days have any to compare, other than zero."
    due = f" That should be on {extent.due}." if extent.due else ""
    return f"The scores can be judged once there are about two weeks of them, or seven batches.{due}"


def _ending(finding: DataFinding) -> str:
    if isinstance(finding, found.ScoresJumped) and finding.is_vouched:
        return f"By {finding.closed}, outcomes had vouched for the new scores."
    if finding.closed_because:
        return f"They did not come back, and from {finding.closed} that was taken as usual."
    return f"It was over by {finding.closed}."


def _fact_and_remedy(finding: DataFinding, model: Model) -> tuple[str, str]:
    when = _span(finding.days) if finding.days else ""
    within, events = for_slice(finding.slice), model.event_name
    match finding:
        case found.PredictionsStopped(last=last, stand_in=StandIn(version=shadow, days=days)):
            return (
                f"The live version's predictions have stopped: the last are dated {last}. Only its shadow, "
                f"{shadow}, has scored since.",
                f"Look at the job that scores them. If the shadow was promoted, begin `drift.reference` on {days[0]}. "
                f"After {OUTAGE_DAYS} days it is taken to have been.",
            )
        case found.PredictionsStopped(last=last):
            dated = "were issued on" if model.predictions.lead_column else "are dated"
            return (
                f"Predictions have stopped: the last {dated} {last}, and this model is not usually silent for "
                "so long.",
                "Nothing since then has been checked. Look at the job that scores and exports them.",
            )
        case found.PredictionsCollapsed(observed=observed, expected=expected):
            return (
                f"Predictions{within} fell to {observed:,} {when}, where about {expected:,.0f} were usual.",
                f"Check whether {'these cases are still scored' if within else 'the export was cut short'}.",
            )
        case found.UnusableRows(rows=rows, main_reason=reason, withheld_days=withheld):
            which = f"{withheld:,} of those days" if len(finding.days) > 1 else "That day"
            fact = f"{counted(rows, 'row')} could not be used {when}, mainly for this reason: {reason}."
            if withheld:
                return f"{fact} {which} lost too many to be trusted.", "Mend the rows to get the figures."
            return fact, "That is far more than usual. Check what changed in the source."
        case found.ConstantScore(share=share):
            return (
                f"{'All or nearly all' if share > 0.95 else f'About {share:.0%} of'} predictions{within} had one "
                f"value {when}, which they did not before.",
                "Check whether the model is returning a fallback.",
            )
        case found.OutcomesAsPredictions():
            return (
                f"Every prediction{within} equals its outcome {when}, so the errors look smaller than they are.",
                "Check whether the forecasts are overwritten with the actuals, or the wrong column is named.",
            )
        case found.ScoresJumped():
            return _jump(finding, model)
        case found.PurgedTooSoon():
            return (
                f"The source was purged of rows that belong to predictions {made(model)} {when}, before their outcomes "
                "were complete.",
                "Those days cannot mature. Restore the rows, and keep them for at least the horizon of "
                f"{model.horizon_days} days.",
            )
        case found.DaysHeld(model_name=name, immature_days=immature):
            effect = f", so {immature:,} of them cannot mature" if immature else ""
            return (
                f"The source has lost predictions or outcomes {when}: too many for a correction, and not "
                "as retention would.",
                f"The stored figures are held as they were{effect}. Restore the rows, or accept "
                f"what the source now holds with {_restating(name, finding.days)}.",
            )
        case found.HistoryLeftOut(model_name=name, rows=rows):
            return (
                f"An edit of the config changed what the figures mean, and the {rows:,} predictions {when} "
                "cannot be read again under it.",
                "They are left out of every figure and alarm. Undo the edit, or accept what the source holds of "
                f"them, if anything, with {_restating(name, finding.days)}.",
            )
        case found.OutcomesStalled(since=since, closed=resumed, expected=expected):
            silent = (
                f"was silent from {since} until {resumed}" if resumed else f"has been silent from {since}"
            )
            return (
                f"The outcome feed {silent}, when about {expected:,.0f} outcomes were due.",
                "The figures of the days concerned cannot be trusted until the missing outcomes are loaded.",
            )
        case found.OutcomesThinned(since=since, until=until, observed=observed, expected=expected):
            return (
                f"The outcome feed brought almost no {events if finding.of_events else 'outcomes'}{within} from "
                f"{since} to {until}: {observed:,}, where about {expected:,.0f} were due.",
                f"Suspect the feed before the model, and load what is missing. {_IF_REAL}",
            )
        case found.EventsMissing(observed=observed, expected=expected):
            what = events if kind_of(model).has_labels else "outcomes other than 0"
            return (
                f"Mature predictions{within} {made(model)} {when} had almost no {what}: {observed:,}, where about "
                f"{expected:,.0f} were due.",
                f"Check whether the feed has lost them, or its column is stuck. {_IF_REAL}",
            )
        case found.SalesMissing(observed=observed, expected=expected):
            return (
                f"The outcomes have {counted(observed, 'row') if observed else 'no row'}{within} {when}, where "
                f"about {expected:,.0f} were due. So the absent ones are not read as zeros, and there are no "
                "figures for that time.",
                "Load what the feed has lost, or if it is only late, raise `horizon_days`. "
                + (
                    _IF_REAL
                    if observed
                    else "If nothing could be sold, leave those forecasts out with `observed`."
                ),
            )
        case found.ZerosLeftOut(rows=rows, forecast=forecast, others=others):
            fact = (
                f"The outcomes{within} seem to leave out zeros {when}: hardly any is 0, and the {rows:,} mature "
                f"rows that have none were forecast at {number(forecast)} on average, against {number(others)} for "
                "the rest. Without them the forecast would look too low, so those days have no figures. If a row "
                'with no outcome is a zero, set missing = "zero" under `outcomes`.'
            )
            return fact, 'If it is truly unknown, set missing = "ignore".'
        case found.OutcomesMissing(observed=observed, expected=expected):
            return (
                f"Mature predictions{within} {made(model)} {when} had too few "
                f"{events if model.outcomes.is_events_only else 'outcomes'}: {observed:,}, where about "
                f"{expected:,.0f} were due.",
                "Check the feed, and that outcomes are not dated before their predictions. If they "
                f"take longer than the horizon of {model.horizon_days} days, raise `horizon_days`.",
            )
        case found.SliceNeverJudged(rows=rows):
            return (
                f"None of the {rows:,} mature predictions for {finding.slice} had an outcome, though other rows did.",
                "They are in no figure. Check their feed and their ids. If they can have no outcome, set `observed`.",
            )
        case found.NoneObserved():
            return (
                f"No prediction {made(model)} {when} met the `observed` condition.",
                "None of them can be judged. Check whether the values that it tests have changed.",
            )
        case found.EventsCutOff(observed=observed, expected=expected):
            return (
                f"Only {observed:,} {events} came within the horizon of {model.horizon_days} days, where "
                f"{expected:,.0f} were predicted, and later ones could make up the difference.",
                "If the model predicts over a longer time, raise `horizon_days`. If not, it predicts too many.",
            )
        case found.OutcomesOverrun(late_share=share, slowest_days=slowest):
            return (
                f"The horizon of {model.horizon_days} days looks too short: {share:.0%} of outcomes came later, "
                f"the slowest after {slowest} days.",
                "If so, the newest mature days are incomplete. Set `horizon_days` to the time that outcomes take.",
            )
        case found.DeclinedReadAsGood(threshold=threshold, observed=observed, expected=expected):
            return (
                f"Cases scored {number(threshold)} or more show {observed:,} {events} where "
                f"{expected:,.0f} were predicted, a lower rate than the cases just under them.",
                "Declined cases are probably being read as good ones. Set `observed` to the condition for a "
                "case that can have an outcome.",
            )
    raise NotImplementedError(f"There are no words for a {type(finding).__name__}.")


def _jump(jump: found.ScoresJumped, model: Model) -> tuple[str, str]:
    fact = (
        f"The {_scores(model)}{for_slice(jump.slice)} {'rose' if jump.mean > jump.usual else 'fell'} suddenly on "
        f"{jump.days[0]}. Their "
        f"{'root mean square' if jump.is_signed else 'mean'} {'was' if jump.closed else 'is now'} "
        f"{number(jump.mean)}, where {number(jump.usual)} was usual: {number(jump.mean / jump.usual, 2)} times as much."
    )
    outcomes = f"The first outcomes that can vouch for them are due on {jump.days[0] + timedelta(model.horizon_days)}."
    if isinstance(jump, found.ScoresUnvouched):
        outcomes = "The outcomes so far do not vouch for them."
    return fact, f"{outcomes} Check for a release, a change of units or a broken input."


def _scores(model: Model) -> str:
    """A scorecard's points fall as its probabilities rise."""
    return "predicted probabilities" if model.predictions.points else "scores"


def off_season(last: date) -> str:
    return f"There have been no predictions since {last}, as at this time last year."


def remarks(notes: DataNotes, model: Model) -> Iterator[str]:
    if notes.passed_over:
        yield f"Files that were not read, being hidden, empty or not data: {_listed(notes.passed_over)}."
    if notes.set_aside:
        reasons = (f"{reason} ({rows:,})" for reason, rows in notes.set_aside.items())
        yield f"Rows set aside: {'; '.join(reasons)}."
    if notes.unknown_labels and Reason.UNKNOWN_LABEL in notes.set_aside:
        yield f"Labels that are not known: {', '.join(map(repr, notes.unknown_labels))}."
    for version, days in notes.stand_ins:
        yield f"Only the shadow {version} scored {_span(days)}. Its rows are left out of the live model's figures."
    if notes.repeats:
        yield f"Rows that repeat or were replaced by a later one for the same id and day: {notes.repeats:,}."
    if notes.without_outcome:
        yield f"Mature rows left out for having no outcome: {notes.without_outcome:,}."
    if notes.read_as_zero:
        yield f"Mature rows with no outcome, read as 0: {notes.read_as_zero:,}."
    if notes.withheld:
        yield f"Figures are withheld {_span(notes.withheld)}, where too many rows were unusable."
    if notes.incomplete:
        lacking = "events" if kind_of(model).has_labels else "rows"
        yield f"Figures are withheld {_span(notes.incomplete)}, whose {lacking} the outcome feed does not hold."
    if notes.short_of_outcomes:
        yield f"More outcomes than usual are missing {_span(notes.short_of_outcomes)}: too briefly for an incident."
    if notes.assumed_negative:
        yield f"The label {notes.assumed_negative!r} is read as no event. Confirm it by setting `negative`."
    if notes.unused_outcomes:
        yield (
            f"Outcomes not used: {notes.unused_outcomes:,}. They match no prediction by id, repeat another, or "
            "are dated before their prediction"
            + (" or past its horizon." if model.outcomes.is_events_only else ".")
        )
    for before, after in notes.holes:
        yield f"There are no predictions between {before} and {after}."
    for ended, last in notes.ended:
        yield f"There are no predictions for {ended} after {last}."
    if notes.spellings:
        groups = (
            f"{group[0]} beside {' and '.join(str(each.value) for each in group[1:])}"
            for group in notes.spellings
        )
        yield f"These values differ only in case, and are separate slices: {_listed(tuple(groups))}."
    if notes.frozen:
        yield (
            f"The source has been purged of rows {_span(notes.frozen)}. Their figures are frozen as they were. "
            "Segments added since do not cover those days."
        )
    if notes.moved_reference:
        before, now = notes.moved_reference
        yield (
            f"The default reference period has moved: it began on {before}, and since an edit or a restatement "
            f"it begins on {now}. Set `drift.reference` to confirm a period."
        )


def _span(days: Days) -> str:
    return f"on {days[0]}" if len(days) == 1 else f"on {len(days):,} days from {days[0]} to {days[-1]}"


def _listed(names: tuple[str, ...]) -> str:
    more = len(names) - MOST_NAMED
    return "; ".join(names[:MOST_NAMED]) + (f"; and {more:,} more" if more > 0 else "")


def _restating(model_name: str, days: Days) -> str:
    return f"`calibrant run --model {model_name} --restate {days[0]} {days[-1]}`"
