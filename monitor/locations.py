"""Paths on this machine, and on S3."""

from pathlib import Path
from typing import cast

from calibrant.monitor.errors import UsageError

S3 = "s3://"


def is_remote(path: Path | str) -> bool:
    return str(path).startswith(S3)


def location(text: str) -> Path:
    """A path on S3 stands in for a `Path`. Its credentials are found as the AWS tools find them."""
    if not is_remote(text):
        return Path(text)
    try:
        from upath import UPath

        path = UPath(text, use_listings_cache=False)  # another machine may be writing
        path.fs  # noqa: B018 - loads the driver now, so that its absence is explained
    except ImportError:
        raise UsageError(
            f"{text} needs the S3 extra. Install it from the checkout: pip install '.[s3]'"
        ) from None
    return cast(Path, path)
