"""Open a model's store as its history."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from calibrant.monitor.config import Config
from calibrant.monitor.config_file import select_models
from calibrant.monitor.errors import DataError
from calibrant.monitor.history import DAYS, DayStatus, History
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.store.cache import Cache
from calibrant.monitor.store.input_files import read_days
from calibrant.monitor.store.settings import MadeUnder
from calibrant.monitor.store.state import OUTLINE, OUTPUT_OUTLINE, read_state, scan_summary, scan_table
from calibrant.monitor.summary import ExtraEdges, Summary
from calibrant.monitor.summary.tables import PAIRS, SHADOW_KEYS
from calibrant.monitor.summary.takeovers import find_lone_issuer, find_releases, find_stand_ins

if TYPE_CHECKING:  # it brings DuckDB, which no reader of the store needs
    from calibrant.monitor.store.plan import Plan


def read_history(
    config: Config, name: str, folder: Path | None = None, *, is_locked: bool = False
) -> History:
    """`folder` is for a store other than the configured one. If the store `is_locked`, its cache is kept up."""
    folder, model = folder or config.store_folder(name), config.models[name]
    state = read_state(folder)
    if state is None:
        raise DataError(f"Nothing is stored for {name} in {folder}. Run `calibrant run` first.")
    wanted = MadeUnder.of(model, config.timezone)
    is_split_alike = (wanted.segments, wanted.bands) == (state.settings.segments, state.settings.bands)
    if not (wanted.means_the_same(state.settings) and is_split_alike):
        raise DataError(f"The settings of {name} have changed since its last run. Run `calibrant run` first.")
    pooled = state.days.filter(pl.col("status") != DayStatus.OUTDATED)
    made_under = {text: MadeUnder.from_json(text) for text in pooled["settings"].unique()}
    # Frozen days may hold segments that were since dropped.
    is_wanted = ALL_ROWS | pl.col("segment").is_in(model.segments) if len(made_under) > 1 else pl.lit(True)

    def outlined(table: str) -> pl.LazyFrame:
        return scan_table(folder, model.kind, table, pooled).drop("part").filter(is_wanted)

    summary = scan_summary(folder, model.kind, pooled).map(lambda cells: cells.drop("part").filter(is_wanted))
    outline, output_outline = outlined(OUTLINE), outlined(OUTPUT_OUTLINE) if model.outputs else None
    shadows = {name: cells for name, cells in summary.others.items() if name in SHADOW_KEYS}
    summary = Summary.of(
        model.kind, {name: cells for name, cells in summary.tables.items() if name not in shadows}
    )
    edges = {day: made_under[text].edges for day, text in pooled.select("day", "settings").rows()}
    history = History(
        name,
        model,
        state.as_of,
        state.days.select(DAYS.names()),
        replace(summary, extra_edges=ExtraEdges(model.exact_edges, edges), outputs=model.outputs),
        undated=(("no date", state.undated_rows),) if state.undated_rows else (),
        timezone=config.timezone,
        unused_outcomes=state.unused_outcomes,
        assumed_negative=state.assumed_negative,
        unknown_labels=state.unknown_labels,
        outline=outline,
        output_outline=output_outline,
        held_days=tuple(pooled.filter("held")["day"]),
        passed_over=state.passed_over,
        earlier_start=state.earlier_start,
        input_cells=partial(read_days, folder),
        daily_sums=Cache(folder, pooled.select("day", "part"), model.segments, is_locked),
        shadows=shadows,
        issues=state.issues,
    )
    if not (version := model.version_segment):
        return history
    is_pooled = pl.col("day").is_in(pooled["day"].implode())
    if PAIRS in shadows:
        history = _without_stand_ins(history, is_pooled, version, state.last_issues)
    return replace(
        history, releases=find_releases(history.in_outline.summary.bins.filter(is_pooled), version)
    )


def _without_stand_ins(
    history: History, is_pooled: pl.Expr, version: str, last_issues: Mapping[str, date]
) -> History:
    """A shadow's rows must not pass for the live model's, while that is silent."""
    reference, pairs = history.model.drift.reference, history.shadows[PAIRS]
    cells, confirmed = history.in_outline.summary.bins, reference[0] if reference else date.min
    if stand_ins := tuple(find_stand_ins(cells.filter(is_pooled), pairs, version, confirmed)):
        is_live = ~pl.col("day").is_in([day for each in stand_ins for day in each.days])
        history = replace(
            history,
            days=history.days.filter(is_live),
            summary=history.summary.filter(is_live),
            outline=cells.filter(is_live),
            output_outline=None if history.output_outline is None else history.output_outline.filter(is_live),
            shadows={name: table.filter(is_live) for name, table in history.shadows.items()},
            stand_ins=stand_ins,
        )
    if not history.issues:
        return history
    shadows = pairs.filter(day=history.days["day"][-1]).select("challenger").collect().to_series()
    if issuer := find_lone_issuer(history.issues, last_issues, set(shadows), confirmed):
        issues = {day: rows for day, rows in history.issues.items() if day not in issuer.days}
        return replace(history, issues=issues, lone_issuer=issuer)
    return history


def staged_history(plan: "Plan", days: pl.DataFrame) -> History:
    """Days that are yet to be committed, in outline alone."""
    model = plan.model
    cells = scan_table(plan.folder, model.kind, OUTLINE, days).join(days.lazy(), ["day", "part"], "semi")
    outline = cells.drop("part").filter(ALL_ROWS | pl.col("segment").is_in(model.segments))
    summary = Summary(model.kind, outline, pl.LazyFrame())
    return History(plan.name, model, plan.as_of, days.select(DAYS.names()), summary)


def stored_histories(config: Config, model: str | list[str] | None = None) -> list[History]:
    return [read_history(config, name) for name in select_models(config, model)]
