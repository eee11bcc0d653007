import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from worlds import World

from calibrant.cli import main

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture(autouse=True)
def no_outside_prefect(tmp_path, monkeypatch):
    """Keep the tests away from the developer's own Prefect server and profiles."""
    for name in [name for name in os.environ if name.startswith(("PREFECT_API", "PREFECT_PROFILE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect-home"))


@pytest.fixture
def calibrant(capsys):
    """The command line, in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Finished(status, *capsys.readouterr())

    return run


@pytest.fixture
def world(tmp_path):
    return World(tmp_path / "world")


@pytest.fixture
def shared_data(tmp_path):
    """A writable copy of the published forecasts."""
    if not SHARED_DATA.is_dir():
        pytest.skip(f"the published forecasts are not at {SHARED_DATA}")
    copy = shutil.copytree(SHARED_DATA, tmp_path / "data", copy_function=shutil.copyfile)
    copy.chmod(0o755)
    return copy
