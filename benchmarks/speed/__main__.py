"""Whole-process time and memory, beside baselines from the same run.

By default it gives the table of targets in docs/performance.md. The other parts run only when named.
"""

import argparse
import compileall
import subprocess
import sys
import tempfile
from collections import defaultdict
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import nights
import numpy as np
import targets
import workload
from baselines import BASELINES
from shapes import SHAPES
from sources import sources
from timing import CALIBRANT, Timing, check_agreement, first_run, prefect_server, show, timed
from workload import draw, write_files, write_other_layouts

SKETCHES = ("sketch_polars", "sketch_duckdb")
RIVALS = {
    "nannyml": (30, "nannyml==0.13.1", "statsmodels", "pandas<3", "pyarrow"),
    "evidently": (3, "evidently==0.7.23", "pandas<3", "pyarrow"),
}
LAYOUTS = {"files": "one file a side", "partitions": "day partitions", "duckdb": "DuckDB tables"}


def small(folder: Path) -> None:
    write_files(folder, 30, 100_000)
    ours = first_run(folder / "files.toml", 30, 3)
    show("30 x 100,000: calibrant run", ours)
    for name in ("floor", *SKETCHES, "polars", "pandas"):
        show(f"  {name}", timed([*BASELINES, name, folder], 1 if name == "pandas" else 3), ours)
    check_agreement(folder, "pandas")


def rivals(folder: Path) -> None:
    """Each in an environment of its own, which uv downloads once."""
    write_files(folder, 30, 100_000)
    ours = first_run(folder / "files.toml", 30, 3)
    show("30 x 100,000: calibrant run", ours)
    for name, (days, *packages) in RIVALS.items():
        uv, python = [sys.executable, "-m", "uv", "--quiet"], folder / name / "bin" / "python"
        subprocess.run([*uv, "venv", "--python", sys.executable, folder / name], check=True)
        subprocess.run(
            [*uv, "pip", "install", "--compile-bytecode", "--python", python, *packages], check=True
        )
        timing = timed([python, Path(__file__).with_name("rivals.py"), name, folder, days])
        show(f"  {packages[0]}, {days} of the days", timing, ours)
        check_agreement(folder, name, days * 47)


def large(folder: Path) -> None:
    write_files(folder, 30, 1_000_000)
    write_other_layouts(folder)
    timings = defaultdict(list)
    for is_first in (True, False, False):  # in turns, since a shared machine's speed drifts over minutes
        for name in ("floor", "polars", *(SKETCHES if is_first else ())):
            timings[name].append(timed([*BASELINES, name, folder]))
        for layout, words in LAYOUTS.items():
            timings[f"calibrant run, {words}"].append(first_run(folder / f"{layout}.toml", 30, 1))
            if is_first:
                check_agreement(folder, "polars")
    for words, found in timings.items():
        show(f"30 x 1M: {words}", min(found), min(timings["floor"]))


def huge(folder: Path) -> None:
    for days in (30, 100):
        write_files(folder / str(days), days, 1_000_000)
        write_other_layouts(folder / str(days))
    for layout, words in LAYOUTS.items():
        thirty, hundred = (first_run(folder / str(days) / f"{layout}.toml", days, 1) for days in (30, 100))
        show(f"100 x 1M, {words}; ratio per row to 30 x 1M", hundred, Timing(thirty.seconds * 100 / 30, 0))


def commands(folder: Path) -> None:
    folder.mkdir()
    imports = timed([sys.executable, "-c", "import polars"], 5)
    show("importing polars", imports)
    show("  calibrant --help", timed([*CALIBRANT, "--help"], 5), imports)
    for rows, kind in product((1_000, 3_000_000), ("probability", "numeric")):
        table, file = draw(np.arange(rows), rows, 0), folder / "scored.parquet"
        noise = np.random.default_rng(1).lognormal(0, 0.3, rows)
        (table.with_columns(y=table["p"] * noise) if kind == "numeric" else table).write_parquet(file)
        scoring = [sys.executable, Path(__file__).with_name("scoring.py")]
        theirs, ours = (
            Timing(float(subprocess.check_output([*scoring, name, file, kind], stderr=subprocess.DEVNULL)), 0)
            for name in ("sklearn", "calibrant")
        )
        show(f"{rows:,} rows, {kind}: pandas and scikit-learn", theirs)
        show("  evaluate() on a frame", ours, theirs)
        options = f"--prediction p --outcome y --segment region --kind {kind}".split()
        whole = timed([*CALIBRANT, "evaluate", file, *options], 2)
        show("  calibrant evaluate; ratio to importing polars", whole, imports)


def shapes(folder: Path) -> None:
    usual = None
    for number, (words, write) in enumerate(SHAPES.items()):
        config, days = write(folder / str(number))
        timing = first_run(config, days, 1)
        show(words, timing, usual)
        usual = usual or timing


def prefect(folder: Path) -> None:
    write_files(folder, 30, 100_000)
    plain = first_run(folder / "files.toml", 30, 3)
    show("30 x 100,000 in process", plain)
    with prefect_server(folder / "home"):
        show("  as a flow on a running server", first_run(folder / "files.toml", 30, 3), plain)


TARGETS = (
    *nights.PARTS.values(),
    *(targets.fleet, targets.backfill, targets.csv, targets.daily_json, targets.s3),
)
PARTS = {
    part.__name__: part for part in (*TARGETS, small, rivals, large, huge, commands, shapes, sources, prefect)
}

parser = argparse.ArgumentParser(prog="benchmarks/speed", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
parser.add_argument("--data", type=Path, help="keep the generated inputs in this folder, for later runs")
parser.add_argument("--seed", type=int, default=workload.SEED, help="draw other inputs")
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"{min(unknown)} is not a part. Choose from {', '.join(PARTS)}.")
workload.CACHE, workload.SEED = options.data, options.seed

# An installed package comes compiled. A checkout under PYTHONDONTWRITEBYTECODE would be compiled in each timed run.
for layer in ("cli", "flows", "monitor", "reports", "sql"):
    compileall.compile_dir(Path(find_spec(f"calibrant.{layer}").origin).parent, quiet=1)

for part in [PARTS[name] for name in options.parts] or TARGETS:
    with tempfile.TemporaryDirectory() as scratch:
        part(Path(scratch, part.__name__))
