"""What every kind of source is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlsd.backends.base import Relation
from sqlsd.language.types import ColumnMetadata


@dataclass(frozen=True)
class TypedTable:
    relation: Relation
    notes: Sequence[str] = ()
    column_metadata: Mapping[str, ColumnMetadata] = field(default_factory=dict)
