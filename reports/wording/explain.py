"""Where a model is off, in sentences."""

from collections.abc import Iterator

from calibrant.monitor.config import Model
from calibrant.monitor.explain.conditions import Condition
from calibrant.monitor.explain.rules import LEAST_ROWS, Explanation, Rule, Tally
from calibrant.monitor.kinds import Declared, kind_of
from calibrant.monitor.text import counted, number, printable
from calibrant.reports.wording.inputs import share_text, value_text

_OPERATORS = {"=": "=", "!=": "other than", ">": "over", "<=": "at most"}


def rule_text(rule: Rule) -> str:
    return " and ".join(map(_condition, rule.conditions))


def _condition(condition: Condition) -> str:
    column, value = printable(condition.column), condition.value
    if value is None:
        return f"{column} {condition.operator}"
    shown = printable(value) if isinstance(value, str) else value_text(value, condition.is_days)
    if condition.leaves_nulls:
        return f"{column} neither {shown} nor null"
    return f"{column} {_OPERATORS[condition.operator]} {shown}"


def describe_rule(rule: Rule, found: Explanation, model: Declared) -> str:
    model = _explained(found, model)
    parts = [f"{share_text(rule.now.n / found.now.n)} of cases", _against(rule.now, model)]
    parts += _share_of_gap(rule, found)
    then = ""
    if rule.then:
        had = _against(rule.then, model) if rule.then.weight else "no cases"
        then = f" The reference had {had}."
    return f"{rule_text(rule)}: {', '.join(parts)}.{then}"


def _share_of_gap(rule: Rule, found: Explanation) -> Iterator[str]:
    if (share := rule.share_of_excess) is not None:
        gap = "change" if found.then else "excess" if found.now.observed > found.now.expected else "shortfall"
        yield f"{share_text(share) if share < 0.995 else 'all'} of the {gap}"


def _explained(found: Explanation, model: Declared) -> Declared:
    return model.of_output(found.output) if found.output and isinstance(model, Model) else model


def _against(tally: Tally, model: Declared) -> str:
    kind = kind_of(model)
    if not (kind.has_labels or kind.is_biased_by_design):
        means = (number(total / tally.weight, 4) for total in (tally.observed, tally.expected))
        return "a mean outcome of {} where {} was predicted".format(*means)
    what = getattr(model, "event_name", "events") if kind.has_labels else "outcomes above the forecast"
    if tally.weight != tally.n:
        rates = (f"{number(100 * total / tally.weight)}%" for total in (tally.observed, tally.expected))
        return "{} at a weighted rate of {} where {} was expected".format(what, *rates)
    return f"{tally.observed:,.0f} {what} where {number(tally.expected, 2)} were expected"


def in_full(found: Explanation, model: Declared) -> Iterator[str]:
    """A paragraph for each rule, or one that says why there is none."""
    yield from (describe_rule(rule, found, model) for rule in found.rules)
    if not found.rules:
        yield _no_rule(found)


def scope(found: Explanation, model: Declared) -> str:
    """What was searched."""
    days = " from {} to {}".format(*found.days) if found.days else ""
    sample = f", a random {share_text(found.sampled_share)} of all," if found.sampled_share < 1 else ""
    against = f", against {found.then.n:,} of the reference" if found.then else ""
    whole = f" In all: {_against(found.now, _explained(found, model))}." if found.now.weight else ""
    cases, columns = counted(found.now.n, "case"), counted(found.columns, "column")
    return f"Searched {cases}{sample}{days}{against}, on {columns}.{whole}"


def in_brief(found: Explanation, model: Declared) -> str:
    """For an incident's message."""
    up_to = f"Where, in the cases up to {found.days[1]}" if found.days else "Where"
    if found.rules:
        return f"{up_to}: {describe_rule(found.rules[0], found, model)}"
    return "No rule on the segments and inputs narrows it down further."


def at_a_glance(found: Explanation) -> str:
    """For the report's first screen. The counts are further down."""
    if not found.rules:
        return ""
    rule = found.rules[0]
    shares = [f"{share_text(rule.now.n / found.now.n)} of cases", *_share_of_gap(rule, found)]
    return f"Where: {rule_text(rule)}, with {' and '.join(shares)}."


def _no_rule(found: Explanation) -> str:
    if found.now.n < LEAST_ROWS or not found.columns:
        return f"Nothing was searched: that takes {LEAST_ROWS} cases, and a column whose values differ."
    if found.is_off:
        what = "change" if found.then else "fault"
        return f"No rule is confirmed. As far as these cases can show, the {what} is spread evenly."
    return "No rule is confirmed, and the cases as a whole are within chance."
