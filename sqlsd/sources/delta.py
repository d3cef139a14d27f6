"""Delta Lake tables."""

from pathlib import Path

from sqlsd.backends.base import Backend
from sqlsd.errors import SourceError
from sqlsd.sources.typed_table import TypedTable
from sqlsd.utils.optional import require_extra


def read_table(backend: Backend, directory: Path) -> TypedTable:
    """Copy the table's current version. Unlike the PyArrow reader, `scan` applies deletion vectors."""
    with require_extra("delta", "Reading Delta Lake"):
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    try:
        batches = DeltaTable(directory).scan()
    except (DeltaError, OSError) as error:
        raise SourceError(f'Cannot read "{directory.name}" as a Delta Lake table: {error}') from error
    with backend.register("delta_batches", batches) as stream:
        return TypedTable(backend.materialize("source", f"FROM {stream}"))
