"""Rejects URIs and connection strings. No message quotes them, since they may contain credentials."""

import os
import re

from sqlsd.errors import SourceError

# pathlib reduces :// to :/, and a single letter is a Windows drive.
_SCHEME = re.compile(r"\s*(jdbc(?=:)|[a-z][a-z0-9+.-]+(?=:/))", re.IGNORECASE)
_DATABASE_SCHEME = re.compile(r"jdbc|postgres|mysql|mariadb|mssql|sqlserver|oracle|redshift|snowflake|mongodb")
_CREDENTIALS = re.compile(
    r"^\s*([\w+.:-]+:/+[^/:]*|[^/\\:]+):.*@"
    r"|(^|[\s?&;:])[\w-]*(password|passwd|pwd|secret|token|key|sig|signature|credential)\s*=",
    re.IGNORECASE,
)


def reject_uri(source: str, allow_file_systems: bool = False) -> None:
    """Raise a SourceError for a URI. `allow_file_systems` allows those such as s3a:// without credentials."""
    if os.path.exists(source):
        return
    scheme = match[1].lower() if (match := _SCHEME.match(source)) else ""
    if scheme and (not allow_file_systems or _DATABASE_SCHEME.match(scheme)):
        raise SourceError(
            f"A {scheme}: URI is not supported as a source. Export the table to a local file, or pass a DataFrame."
        )
    if _CREDENTIALS.search(source):
        raise SourceError(
            "A connection string, or a path with credentials, is not supported as a source. "
            "Give a path without credentials, or pass a DataFrame."
        )
