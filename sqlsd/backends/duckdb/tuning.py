"""The settings with which DuckDB runs a workload."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlsd.backends.base import Backend, ExecutionProfile, Workload
from sqlsd.language.quoting import quote_string

_VECTOR_SIZE, _ROW_GROUP_SIZE = 2048, 122_880
# An encoded value with its block id, and as much again for the queries to work in.
_BYTES_PER_VALUE = 32
_MIN_PERFECT_HASH_BYTES = 8 * 2**20
_BYTES_PER_WORKER = 2**30
# The driver's own work, in Python, leaves no use for more.
_MAX_WORKER_COUNT = 6
# These find nothing in our queries, and take long to look through hundreds of columns or scans.
_IDLE_OPTIMIZERS = "projection_pullup projection_placement common_subplan duplicate_groups join_elimination"
# The queries of a search stream the large side of each join and build on the small one, as written.
_JOIN_OPTIMIZERS = "join_order build_side_probe_side compressed_materialization join_filter_pushdown"


@dataclass(frozen=True)
class Tuning:
    profile: ExecutionProfile = ExecutionProfile(has_cheap_scans=True, rows_per_task=_VECTOR_SIZE)
    settings: Mapping[str, object] = field(default_factory=dict)
    # Whether tables go to a database file, which is compressed and so scanned faster than spilled memory.
    uses_disk: bool = False
    # Whether threads share a table by vector. By default each scans a whole row group.
    scans_by_vector: bool = False


def choose_tuning(backend: Backend, workload: Workload) -> Tuning:
    ((memory, thread_count, optimizers),) = backend.fetch("""
        SELECT parse_formatted_bytes(current_setting('memory_limit')), current_setting('threads'), list(name)
        FROM duckdb_optimizers()""")
    byte_count, is_search = workload.value_count * _BYTES_PER_VALUE, workload.search_sum_count is not None
    uses_disk, is_short = byte_count > memory, workload.row_count < _ROW_GROUP_SIZE * thread_count
    # DuckDB rejects a name that its release lacks.
    disabled = [name for name in f"{_IDLE_OPTIMIZERS} {_JOIN_OPTIMIZERS * is_search}".split() if name in optimizers]
    settings: dict[str, object] = {
        "disabled_optimizers": quote_string(", ".join(disabled)),
        "preserve_insertion_order": not (uses_disk or is_search),
    }
    if workload.search_sum_count:
        # A perfect hash table groups three times as fast as a general one, but is allocated whole.
        hash_bytes = max(_MIN_PERFECT_HASH_BYTES, min(byte_count, memory // 32))
        settings["perfect_ht_threshold"] = (hash_bytes // (24 * workload.search_sum_count)).bit_length()
    worker_count = min(thread_count, memory // _BYTES_PER_WORKER, _MAX_WORKER_COUNT)
    profile = ExecutionProfile(True, _VECTOR_SIZE, max(1, worker_count) if is_short and not uses_disk else 1)
    return Tuning(profile, settings, uses_disk, is_short and thread_count > 1 and workload.row_count > _VECTOR_SIZE)
