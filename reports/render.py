"""A description of a page becomes one HTML file that needs nothing else."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from calibrant.monitor.store import replace_file

TEMPLATES = Path(__file__).parent / "templates"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = ((TEMPLATES / name).read_text(encoding="utf-8") for name in ("style.css", "script.js"))
    # The browser is told to run this script and no other, and to fetch nothing.
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    environment.globals |= {"style": Markup(style), "script": Markup(script), "script_hash": script_hash}
    return environment


def write_page(path: Path, template: str, **values: object) -> Path:
    replace_file(path, _environment().get_template(template).render(values).encode())
    return path
