"""One model's pages."""

from dataclasses import replace

from polars import col

from calibrant.monitor.kinds import Analysis, kind_of
from calibrant.monitor.metrics.vintages import months_in_horizon
from calibrant.monitor.pack import Missing, ModelPack
from calibrant.monitor.pack.approval import LEAST_BASE
from calibrant.monitor.pack.figures import steady
from calibrant.monitor.slices import ALL_ROWS
from calibrant.reports import formats
from calibrant.reports.pack import exhibit
from calibrant.reports.pack.exhibit import (
    AMOUNT,
    COUNT,
    P_VALUE,
    RATE,
    ROWS,
    SCORE,
    SLICE,
    Exhibit,
    Notation,
    Part,
    number,
    tabled,
    text,
)
from calibrant.reports.pack.migration import migration_exhibits
from calibrant.reports.terms import terms_of
from calibrant.reports.vintages import cohort_name, month_step, vintage_chart
from calibrant.reports.wording import decision as words
from calibrant.reports.wording.amounts import cutoff_text

_P = number("p-value", "p_value", P_VALUE)
_TESTS = "Jeffreys", "Binomial", "z test", "Hosmer-Lemeshow", "Spiegelhalter"


def model_parts(pack: ModelPack) -> list[Part]:
    if pack.scope.model.outputs:
        parts = [Part("The model as a whole", _of_the_whole(pack))]
    else:
        parts = [Part("Calibration", [_backtests(pack)]), Part("Ranking", _ranking(pack))]
    parts.append(Part("Stability", _stability(pack)))
    if pack.migration:
        parts.append(Part("Migration", migration_exhibits(pack)))
    if "vintages" in pack.tables:
        parts.append(Part("Vintages", [_vintages(pack)]))
    return [*parts, *_cutoff(pack)]


def _of_the_whole(pack: ModelPack) -> list[Exhibit]:
    kind, tables = kind_of(pack.scope.model), pack.tables
    scores = [SLICE, ROWS, *(number(kind.metrics[name].label, name) for name in kind.per_slice)]
    if "confusion" in tables:
        fields = [
            text("Came true", "label"),
            text("Predicted", "predicted"),
            ROWS,
            number("Share", "share", RATE),
        ]
        detail = Exhibit("Confusion", tables["confusion"], fields, "Shares are of the class that came true.")
    else:
        fields = [text("From quantile", "lower", "words"), text("Up to quantile", "upper", "words")]
        fields += [number("Claimed", "claimed", RATE), number("Observed", "observed", RATE)]
        detail = Exhibit("Coverage", tables["coverage"], fields)
    return [Exhibit("Scores", tables["scores"], scores), detail]


def _backtests(pack: ModelPack) -> Exhibit:
    model, rows = pack.scope.model, pack.tables["backtests"]
    if kind_of(model).offers(Analysis.BACKTESTS):
        sheet = "Back-tests"
        fields = [ROWS, number("Events", "events", COUNT), number("Predicted", "mean_prediction", RATE)]
        fields += [
            number("Observed", "event_rate", RATE),
            number("Plain Jeffreys", "jeffreys_plain", P_VALUE),
        ]
        fields += [number("Design effect", "design_effect", Notation(formats.ratio, "0.00"))]
        fields += [number(name, name.lower().replace("-", "_").replace(" ", "_"), P_VALUE) for name in _TESTS]
        note = (
            f"Events are {model.event_name}. The tests are p-values. Jeffreys, binomial and z are small when "
            "predictions are too low, and the other two when they are off either way. They count cases. The plain "
            "test takes cases to be independent, as supervisors prescribe. The others allow for good and bad spells "
            "and for rescoring, by dividing the counts by the design effect."
        )
    else:
        sheet = "Paired t-tests"
        fields = [
            ROWS,
            number("Predicted", "mean_prediction", AMOUNT),
            number("Realised", "mean_outcome", AMOUNT),
        ]
        fields += [number("t", "t"), _P]
        note = (
            "The p-value is small when predictions are too low, and near 1 when they are too high. The test counts "
            "cases, and takes them to be independent."
        )
    band = exhibit.band(terms_of(pack.scope.model).tick)
    whole = Exhibit(sheet, rows, [SLICE, band, *fields], note)
    if isinstance(rows, Missing):
        return whole
    name = pack.scope.history.title
    shown = [tabled(f"{sheet} by band", rows.filter(ALL_ROWS), [band, *fields], whole.remark, name)]
    if len(slices := rows.filter(~ALL_ROWS, col("band").is_null())):
        note = "The workbook also has each slice by band."
        shown.append(tabled(f"{sheet} by slice", slices, [SLICE, *fields], note, name))
    return replace(whole, shown=shown)


def _ranking(pack: ModelPack) -> list[Exhibit]:
    fields = [ROWS, number("AUC", "auc"), number("Gini", "gini"), number("Standard error", "standard_error")]
    fields += [
        number("Initial AUC", "initial"),
        text("Taken from", "initial_from", "words"),
        number("z", "z"),
        _P,
    ]
    note = "The p-value is small when AUC is under its initial value, which is taken as exact. Cases count alike."
    if kind_of(pack.scope.model).offers(Analysis.BACKTESTS):
        return [Exhibit("AUC", pack.tables["ranking"], fields, note)]
    sheets = {"ranking": "Generalised AUC", "ranking_in_segments": "Generalised AUC in 12 segments"}
    return [
        Exhibit(sheet, pack.tables[key], fields, note) for key, sheet in sheets.items() if key in pack.tables
    ]


def _stability(pack: ModelPack) -> list[Exhibit]:
    fields = [SLICE, ROWS, number("PSI", "psi"), number("From noise alone", "psi_noise")]
    note = "Against the reference period, on its deciles. Young days count too."
    note += " Cases count by their weights." * bool(pack.scope.model.predictions.weight)
    exhibits = [Exhibit("PSI of the score", pack.tables["psi"], fields, note)]
    if "inputs" in pack.tables:
        fields = [text("Input", "feature"), *fields[1:], number("Missing", "null_share", RATE)]
        fields += [number("Missing in the reference", "reference_null_share", RATE)]
        exhibits.append(
            Exhibit("PSI of the inputs", pack.tables["inputs"], fields, "The largest shift first.")
        )
    if "distribution" not in pack.tables:
        return exhibits
    fields = [exhibit.band(terms_of(pack.scope.model).tick), ROWS, number("Share", "n_share", RATE)]
    fields += [number("In the reference", "reference_n_share", RATE), number("Exposure", "exposure", COUNT)]
    fields += [number("Share of exposure", "exposure_share", RATE)]
    fields += [number("Of exposure in the reference", "reference_exposure_share", RATE)]
    exhibits.append(Exhibit("Cases by band", pack.tables["distribution"], fields))
    fields = [text("By", "by", "words"), number("Herfindahl index", "herfindahl")]
    fields += [number("Initial index", "initial_herfindahl"), number("Coefficient of variation", "cv")]
    fields += [number("Initial coefficient", "initial_cv"), _P]
    note = (
        "The index is 0 for an even spread, and 1 when one band holds all. The p-value is small when it has grown "
        "since the reference period. With few bands the test can hardly fail, so read the index too."
    )
    if pack.scope.model.bands is None:
        note += " These bands were chosen to suit the scores: set “bands” to measure a rating scale."
    return [*exhibits, Exhibit("Concentration", pack.tables["concentration"], fields, note)]


def _vintages(pack: ModelPack) -> Exhibit:
    scope, rows = pack.scope, pack.tables["vintages"]
    cohort, predicted = exhibit.day("Cohort", "cohort", cohort_name), number("Predicted", "predicted", RATE)
    fields = [
        cohort,
        number("Months on book", "month", COUNT),
        ROWS,
        number("Events so far", "events", COUNT),
    ]
    note = "Months run from the prediction, which is for the whole horizon."
    whole = Exhibit("Vintages", rows, [*fields, number("Rate so far", "event_rate", RATE), predicted], note)
    if isinstance(rows, Missing):
        return whole
    wide = rows.pivot("month", index=["cohort", "n", "predicted"], values="event_rate").sort("cohort")
    last = months_in_horizon(scope.model)
    step = month_step(last)
    months = [number(f"Month {m}", str(m), RATE) for m in sorted({*range(step, last, step), last})]
    title = "Rate so far, by cohort"
    shown = [tabled(title, wide, [cohort, ROWS, *months, predicted], note, scope.history.title)]
    return replace(whole, shown=[vintage_chart(rows, scope.model), *shown])


def _cutoff(pack: ModelPack) -> list[Part]:
    model, decision, exhibits = pack.scope.model, pack.decision, []
    if decision.is_by_output:
        return []
    at = number("Cutoff", "cutoff", SCORE._replace(show=cutoff_text))
    label = text("At", "label", "words")
    if decision.points is not None:
        priced = decision.points.filter(ALL_ROWS, col("label") != "half").with_columns(
            col("label").replace("recommended", "advised"), cutoff="cutoff_used"
        )
        priced = priced.unique("cutoff", keep="first", maintain_order=True)
        fields = [label, at, number("Flagged", "flag_rate", RATE), number("Caught", "true_positives", COUNT)]
        fields += [
            number("Missed", "false_negatives", COUNT),
            number("False alarms", "false_positives", COUNT),
        ]
        if len(priced):
            note = f"On the period's mature days. {words.points_advice(priced)}"
            exhibits.append(
                Exhibit("Cutoffs", steady(priced), [*fields, number("Cost", "cost", COUNT)], note)
            )
    if "approval" in pack.tables:
        fields = [SLICE, label, at, ROWS, number("Approved", "approval_rate", RATE), number("Ratio", "ratio")]
        note = (
            "Each group's share of cases not flagged, over that of its column's most approved group, with a 95% "
            f"interval that takes cases to be independent. A group of under {LEAST_BASE} cases is not taken as the "
            "most approved. One cutoff is applied to all, so advice for a slice alone is not shown."
        )
        exhibits.append(Exhibit("Approval of protected groups", pack.tables["approval"], fields, note))
    if not exhibits and decision.service is None:
        return []
    title = "Cutoff" if kind_of(model).has_cutoff else "Service level"
    return [Part(title, exhibits, advice_text(pack))]


def advice_text(pack: ModelPack) -> str:
    return str(words.advice(pack.decision, pack.scope.model))
