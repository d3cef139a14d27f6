"""Detects the table formats whose Parquet files may include deleted rows."""

from collections.abc import Callable, Iterable

from sqlsd.errors import SourceError

DELTA = "Delta Lake"
# A glob pattern, relative to a table's directory, that matches its metadata.
METADATA_PATTERNS = {DELTA: "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}


def reject_table_roots[Directory](
    raw_path: str,
    directories: Iterable[Directory],
    has_match: Callable[[Directory, str], bool],
    format_advice: Callable[[str], str],
) -> None:
    """Raise a SourceError if one of `directories` is the root of a table. `format_advice` takes the format."""
    for directory in directories:
        for table_format, pattern in METADATA_PATTERNS.items():
            if has_match(directory, pattern):
                raise SourceError(
                    f'"{raw_path}" names files of the {table_format} table "{directory}", which may include '
                    f"deleted and replaced rows. {format_advice(table_format)}"
                )
