"""Whether the user has a Prefect API."""

import os
import re
from pathlib import Path


def is_api_configured() -> bool:
    """Importing Prefect takes a second, so it is asked only if one of its settings files names a URL."""
    if os.environ.get("PREFECT_API_URL"):
        return True
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    profiles = os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml")
    files = map(Path, (profiles, ".env", "prefect.toml", "pyproject.toml"))
    pattern = rb"(?is)PREFECT_API_URL|profiles_path|\bapi\b.*\burl\b"
    if not any(file.is_file() and re.search(pattern, file.read_bytes()) for file in files):
        return False
    from prefect.settings import get_current_settings

    return get_current_settings().api.url is not None
