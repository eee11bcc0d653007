from dataclasses import replace
from datetime import date

import pytest

from calibrant.reports import write_index, write_report


@pytest.fixture
def night(assessed, tmp_path):
    """Writes one of the simulated assessments as a model's report for a day of June."""

    def write(name, like, day):
        assessment = assessed(like)
        history = replace(assessment.history, name=name, as_of=date(2026, 6, day))
        write_report(replace(assessment, history=history), tmp_path)

    return write


def links(page):
    return [tag["href"] for name, tag in page.tags if name == "a"]


def test_models_are_listed_worst_first_even_those_that_did_not_run_tonight(night, tmp_path, read):
    night("calm", "healthy", 1)
    night("loans", "drifting", 2)
    night("young", "nothing mature", 2)
    page = read(
        write_index(tmp_path, ["calm", "loans", "new", "wrecked", "young"], {"wrecked": "No <file>."})
    )
    order = [
        "Run failed wrecked No <file>.",
        "Needs attention loans",
        "Not run yet new",
        "Not judged yet young",
    ]
    places = [page.text.index(words) for words in (*order, "No alarm calm")]
    assert places == sorted(places)
    assert "2 of 5 models need attention" in page.text
    assert "Not checked since 1 Jun 2026" in page.text
    assert all((tmp_path / link).is_file() for link in links(page))


def test_a_failure_replaces_the_last_verdict_until_the_model_runs_again(night, tmp_path, read):
    night("calm", "healthy", 1)
    write_index(tmp_path, ["calm"], {"calm": "The source is locked."})
    after_another_models_run = read(write_index(tmp_path, ["calm"], {}))
    assert "The source is locked." in after_another_models_run.text
    assert "No alarm" not in after_another_models_run.text
    night("calm", "healthy", 3)
    mended = read(write_index(tmp_path, ["calm"], {}))
    assert "No model needs attention" in mended.text
    assert links(mended) == ["calm/2026-06-03.html", "calm/2026-06-01.html", "calm/2026-06-03.html"]


@pytest.mark.parametrize("damage", ["", "[]", '{"tone": "good"}'])
def test_a_damaged_note_is_no_verdict(damage, night, tmp_path, read):
    night("young", "nothing mature", 1)
    (tmp_path / "young" / "verdict.json").write_text(damage)
    page = read(write_index(tmp_path, ["young"], {}))
    assert "1 of 1 model cannot be judged yet" in page.text
    assert links(page) == ["young/2026-06-01.html"]
