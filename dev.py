"""Run a command in this checkout's own environment, setting it up first: `python dev.py pytest`."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
TOOLS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")


def main(command: str = "calibrant", *arguments: str) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Calibrant needs Python 3.11 or later.")
    if not any(TOOLS.glob("uv*")):
        print("Setting up .venv. This happens once.", file=sys.stderr)
        venv.create(TOOLS.parent, with_pip=True)
        subprocess.run([TOOLS / "python", "-m", "pip", "install", "--quiet", "uv>=0.14,<1"], check=True)
    package = "." if command == "calibrant" else ".[dev]"
    install = ["pip", "install", "--quiet", "--python", TOOLS.parent, "-c", "constraints.txt", "-e", package]
    subprocess.run([TOOLS / "uv", *install], cwd=ROOT, check=True)
    return subprocess.run([TOOLS / command, *arguments]).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
