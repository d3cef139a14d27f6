"""The two arms of a Change, which are the inputs t1 and t2."""

from collections.abc import Sequence

from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.errors import TargetError

ARM_COLUMNS = {"test": "t1", "control": "t2"}


def fetch_arm_sizes(table: InputTable, conditions: Sequence[str], min_size: int) -> list[int]:
    sums = (f"sum(CASE WHEN {condition} THEN weight ELSE 0 END)" for condition in ("t1", "t2", "t1 AND t2"))
    ((*sizes, overlap_size),) = table.backend.fetch(f"SELECT {', '.join(sums)} FROM {table.relation}")
    if overlap_size:
        raise TargetError(f"{overlap_size:,} rows meet both test and control. The conditions must be disjoint.")
    for arm, condition, size in zip(ARM_COLUMNS, conditions, sizes, strict=True):
        if size < min_size:
            subject = "Fewer than two rows with a metric meet" if min_size == 2 else "No row with a metric meets"
            raise TargetError(f"{subject} {arm}: {condition}")
    return sizes
