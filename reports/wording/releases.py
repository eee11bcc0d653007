"""Sentences on shadows and releases. A record is a row of `compare_shadows`."""

from calibrant.monitor.config import Model
from calibrant.monitor.releases import compared
from calibrant.monitor.summary.takeovers import Release
from calibrant.monitor.text import counted, number, printable
from calibrant.reports.formats import Record, listed, percent

HOW_TO_ADD = (
    "A shadow is a column in `predictions.challengers`, or a `predictions.version` that scores the same ids."
)
METHOD = (
    "Differences are the shadow's figure less the live model's. Intervals and verdicts allow for being read "
    "every night, so they are wider than those of a single test."
)


def verdict(record: Record, model: Model) -> str:
    if not record["n"]:
        return "No outcome is mature yet, so there is no verdict."
    found = []
    for word in ("better", "worse"):
        labels = (label for name, label in compared(model).items() if record[f"{name}_verdict"] == word)
        if named := list(map(_in_prose, labels)):
            found.append(f"{word} on {listed(named)}")
    finding = ", and ".join(found) or "not clearly better or worse"
    return f"Over {counted(record['n'], 'case')} with outcomes, the shadow is {finding}."


def agreement(record: Record, model: Model) -> str:
    text = f"Its predictions for {counted(record['scored'], 'case')} differ by {number(record['mean_gap'])} on average"
    if model.predictions.points:
        text += ", as probabilities"
    text += "." if record["correlation"] is None else f", with a correlation of {record['correlation']:.3f}."
    if record.get("same_side") is None:
        return text
    points = model.predictions.points
    cutoff = f"{points.of(record['cutoff']):g} points" if points else number(record["cutoff"])
    return (
        f"{text} At the cutoff of {cutoff}, {percent(1 - record['same_side'])} would change sides: "
        f"{record['newly_flagged']:,} newly flagged, and {record['newly_cleared']:,} cleared."
    )


def version_name(version: str | None) -> str:
    return "no version" if version is None else printable(version)


def takeover(release: Release) -> str:
    return (
        f"On {release.day}, {version_name(release.version)} took over from {version_name(release.replaces)}."
    )


def _in_prose(label: str) -> str:
    return label if label.isupper() or label.startswith("Brier") else label.lower()
