"""Tell the live model's rows from a shadow's, where several versions score the same cases."""

import re
from collections.abc import Collection, Mapping
from datetime import date
from itertools import pairwise

import polars as pl

from calibrant.monitor.errors import DataError
from calibrant.monitor.sources.repeats import CASE, IDS
from calibrant.monitor.summary.shadows import shadow_column
from calibrant.monitor.summary.takeovers import TAKEOVER_SHARE

NO_VERSION = "(missing)"
SHADOW_SHARE = 0.5  # of a version's cases on a day

_NAMED_LIKE_A_VERSION = re.compile(
    r"((ml|model|scorecard|score|pd|forecast|prediction)_?)?(version|ver|variant|release)(_?(id|name|no|number))?"
    r"|model(_?(id|name))?"
)
_NAMED_AS_A_RIVAL = re.compile(r"shadow|challenger|candidate|canary|(pre|non).?prod(uction)?(?![a-z])")
# The short ones only as whole words: `delivery` is not live, nor is `product` in production.
_NAMED_AS_LIVE = re.compile(r"champion|incumbent|(?<![a-z])(live|prod|production|current)(?![a-z])")


def is_named_like_a_version(column: str) -> bool:
    """Of the model: a `row_version` or an `app_version` is not one."""
    return bool(_NAMED_LIKE_A_VERSION.fullmatch(re.sub(r"\W+", "_", column.strip().casefold())))


def oldest_first(first_days: Mapping[str, date]) -> list[str]:
    """Of versions that began on one day, one that is named as a rival is the newer, and v10 is newer than v9."""

    def seniority(version: str) -> tuple[date, int, str, str]:
        padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), version.casefold())
        return first_days[version], _standing(version), padded, version

    return sorted(first_days, key=seniority)


def refuse_if_unordered(first_days: Mapping[str, date], shadowed_days: Collection[date]) -> None:
    """Names tell which is the older only where one is a rival's, or they differ in numbers and single letters."""
    for (one, day), (other, other_day) in pairwise(first_days.items()):
        words = {tuple(re.findall(r"[^\W\d_]{2,}", name.casefold())) for name in (one, other)}
        if (
            day == other_day
            and day in shadowed_days
            and _standing(one) == _standing(other)
            and len(words) > 1
        ):
            raise DataError(
                f"The versions {one!r} and {other!r} both begin on {day}, and nothing says which is live and which "
                "is the shadow. Leave out the shadow's rows of that day with `where`, so that it is the newer."
            )


def _standing(version: str) -> int:
    name = version.casefold()
    if _NAMED_AS_A_RIVAL.search(name):
        return 2
    return 0 if version == NO_VERSION or _NAMED_AS_LIVE.search(name) else 1


def fold_shadows(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The live rows, with each shadow's prediction as a column, and the shadows' own rows.

    `rows` has one for each day, id and `version`, which is an enum of the oldest first. A case is its oldest
    version's. A version that mostly scores the cases of older ones is a shadow on its other cases too. So is one
    that scores most of theirs, unless they are so few that it has taken over.
    """
    case, age = rows.select(CASE).columns, pl.col("version").to_physical()
    rows = rows.with_columns(is_shadow=(age > age.min().over(case)) & pl.all_horizontal(IDS.is_not_null()))
    counts = rows.group_by("day", "version").agg(cases=pl.len(), shared=pl.sum("is_shadow")).sort("version")
    alone, shared = pl.col("cases") - pl.col("shared"), pl.col("shared")
    older = alone.cum_sum().over("day") - alone
    is_beside = (shared > SHADOW_SHARE * older) & (alone < TAKEOVER_SHARE * (alone + older))
    roles = counts.select("day", "version", shadows=(shared > SHADOW_SHARE * pl.col("cases")) | is_beside)
    rows = rows.join(roles, ["day", "version"], nulls_equal=True, maintain_order="left")
    rows = rows.with_columns(is_shadow=pl.col("is_shadow") | pl.col("shadows")).drop("shadows")
    live, shadows = rows.filter(~pl.col("is_shadow")), rows.filter("is_shadow")
    for (version,), own in shadows.filter(~pl.col("ambiguous")).partition_by("version", as_dict=True).items():
        live = live.join(own.select(*case, pl.col("prediction").alias(shadow_column(version))), case, "left")
    return live.drop("is_shadow"), shadows
