"""Which labels mean an event, and which its absence."""

from collections.abc import Mapping
from dataclasses import dataclass

from calibrant.monitor.errors import DataError

USUAL_POSITIVE = ("1", "true")
USUAL_NEGATIVE = ("0", "false")


@dataclass(frozen=True)
class Labels:
    positive: tuple[str, ...] = USUAL_POSITIVE
    negative: tuple[str, ...] = USUAL_NEGATIVE
    are_classes: bool = False
    """Each of the `positive` is then the event of one output."""

    @staticmethod
    def of_classes(classes: tuple[str, ...]) -> "Labels":
        return Labels(classes, (), are_classes=True)

    @property
    def are_custom(self) -> bool:
        return self != Labels()


def settle_labels(counts: Mapping[str, int], positive: tuple[str, ...], negative: tuple[str, ...]) -> Labels:
    """Unless it is given, the negative label is the commonest other one. Any further label is unknown.

    Rows with an unknown label are set aside. Where that would leave no events, or only events, the unknown
    label is most likely the missing class, however rare it is.
    """
    others = sorted(set(counts) - set(positive), key=lambda label: (-counts[label], label))
    labels = Labels(positive, negative or tuple(others[:1])) if positive else Labels()
    has_events, has_others = (bool(counts.keys() & set(side)) for side in (labels.positive, labels.negative))
    if counts.keys() <= {*labels.positive, *labels.negative} or (has_events and has_others):
        return labels
    if has_events:
        fault = (
            f"No outcome has the negative label {negative[0]!r}"
            if negative
            else "The outcomes have a 1 but no 0"
        )
    elif positive:
        fault = f"No outcome has the positive label {positive[0]!r}"
    else:
        fault = "The outcomes have a 0 but no 1" if has_others else "The outcomes are not 0 and 1"
    raise DataError(f"{fault}. {describe_labels(counts)}")


def listed_labels(counts: Mapping[str, int]) -> str:
    commonest = sorted(counts, key=lambda label: (-counts[label], label))
    listed = ", ".join(f"{label!r} ({counts[label]:,})" for label in commonest[:8])
    return f"The labels are {listed}{', …' if len(counts) > 8 else ''}."


def describe_labels(counts: Mapping[str, int]) -> str:
    return (
        f"{listed_labels(counts)} Set `positive` (or --positive) "
        "to the label of an event, and `negative` if several labels mean no event. "
        "If the outcomes are amounts, the kind is numeric."
    )
