"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

DEFAULT_CONFIG = Path("calibrant.toml")

ConfigFile = Annotated[Path, Parameter(help="The config file.")]
ModelName = Annotated[
    list[str] | None,
    Parameter(negative=(), help="Only this model. It may be repeated. The default is every model."),
]
Flag = Annotated[bool, Parameter(negative=())]
Repeated = Annotated[list[str] | None, Parameter(negative=())]
Format = Literal["table", "json", "csv"]
OutputFormat = Annotated[Format, Parameter(name="--format", help="How to print the data.")]
Output = Annotated[str | None, Parameter(help="Only this class or quantile.")]
