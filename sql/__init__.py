"""The DuckDB queries, as Jinja templates. Users' names and values enter only through the two filters."""

from datetime import date
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    text = "'" + str(value).replace("'", "''") + "'"
    return f"DATE {text}" if isinstance(value, date) else text


_templates = Environment(loader=FileSystemLoader(Path(__file__).parent), undefined=StrictUndefined)
_templates.filters |= {"identifier": identifier, "literal": literal}


def query(name: str, /, **values: object) -> str:
    return _templates.get_template(f"{name}.sql").render(values)
