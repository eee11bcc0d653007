"""The project as a whole: its layers, its package and its docs."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from calibrant.monitor import config

ROOT = Path(__file__).resolve().parents[1]
LAYERS = ["cli", "flows", "reports", "monitor", "sql"]
# Each part of `monitor/` may import only those before it.
MONITOR = """
    errors text arrays scratch locations edges slices findings stats cells kinds settings policy config_sources
    config config_mistakes config_file summary history joint sources store incidents inputs metrics explain
    drift checks decisions evaluation limits releases figures assessment pack onboarding
""".split()  # noqa: SIM905
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    barred = tuple(f"calibrant.{above}." for above in LAYERS[: LAYERS.index(layer)])
    barred += () if layer == "flows" else ("prefect",)
    found = [(file.name, name) for file in (ROOT / layer).rglob("*.py") for name in imports_of(file)]
    assert found
    assert [(file, name) for file, name in found if f"{name}.".startswith(barred)] == []


def test_imports_run_one_way_inside_the_monitor():
    backward = []
    for file in set((ROOT / "monitor").rglob("*.py")) - {ROOT / "monitor" / "__init__.py"}:
        place = MONITOR.index(file.relative_to(ROOT / "monitor").parts[0].removesuffix(".py"))
        ours = (name for name in imports_of(file) if name.startswith("calibrant.monitor."))
        backward += [(file, name) for name in ours if MONITOR.index(name.split(".")[2]) > place]
    assert backward == []


def test_only_the_kinds_and_the_guesses_of_init_test_a_kind_by_its_name():
    files = [file for layer in LAYERS for file in (ROOT / layer).rglob("*.py")]
    testing = {
        file.parent.name
        for file in files
        if re.search(r'kind\S* [!=]= "(prob|num|multi|quant)', file.read_text("utf-8"))
    }
    assert testing <= {"kinds", "onboarding"}


def test_help_imports_no_heavy_library():
    program = "import sys; from calibrant.cli import main; main(['--help']); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "evaluate" in printed
    assert not {"polars", "duckdb", "numpy", "pydantic", "prefect"} & set(printed.split())


def test_reading_the_store_imports_nothing_that_only_a_run_needs():
    program = "import sys, calibrant.cli.metrics; print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "polars" in printed
    assert not {"duckdb", "pyarrow", "scipy", "jinja2", "prefect"} & set(printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_config_reference_lists_every_key():
    text = (ROOT / "docs" / "config.md").read_text(encoding="utf-8")
    sections = (config.Config, config.Model, config.Predictions, config.Outcomes, config.Costs, config.Drift)
    keys = {key for section in sections for key in section.model_fields} - {"models", "notify"}
    assert {key for key in keys if f"`{key}`" not in text} == set()
