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

    @property
    def are_custom(self) -> bool:
        return self != Labels()


def settle_labels(counts: Mapping[str, int], positive: tuple[str, ...], negative: tuple[str, ...]) -> Labels:
    """Unless it is given, the negative label is the commonest other one. Any further label is unknown."""
    others = sorted(set(counts) - set(positive), key=lambda label: (-counts[label], label))
    if not positive:
        if counts and not set(counts) & {*USUAL_POSITIVE, *USUAL_NEGATIVE}:
            raise DataError(f"The outcomes are not 0 and 1. {describe_labels(counts)}")
        if "1" in counts and not set(counts) & set(USUAL_NEGATIVE) and set(counts) - set(USUAL_POSITIVE):
            raise DataError(f"The outcomes have a 1 but no 0. {describe_labels(counts)}")
        return Labels()
    if len(others) == len(counts) > max(len(negative), 1):
        raise DataError(f"No outcome has the positive label {positive[0]!r}. {describe_labels(counts)}")
    return Labels(positive, negative or tuple(others[:1]))


def describe_labels(counts: Mapping[str, int]) -> str:
    commonest = sorted(counts, key=lambda label: (-counts[label], label))
    listed = ", ".join(f"{label!r} ({counts[label]:,})" for label in commonest[:8])
    return (
        f"The labels are {listed}{', …' if len(counts) > 8 else ''}. Set `positive` (or --positive) "
        "to the label of an event, and `negative` if several labels mean no event. "
        "If the outcomes are amounts, the kind is numeric."
    )
