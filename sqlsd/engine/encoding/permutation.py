"""Replicates of the encoded table in which the target is permuted against the descriptors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlsd.backends.base import Backend
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.sqlgen.expressions import render_values_table
from sqlsd.sqlgen.templates import Cte, build_query, load_cte, render_template


class Permuter:
    """Holds a row per unit of weight in `numbered_rows`, in an order that depends on the values alone.

    The rows of one unit stay together. A unit trades places with units of its size, or if it is a range of times,
    with any other.
    """

    def __init__(
        self, table: EncodedTable, sums: Sequence[str], size: int, unit_key: str | None, unit_order: str | None
    ) -> None:
        """`unit_key` is SQL over the table that identifies a unit, and `unit_order` is the time of a row."""
        self.table, self.sums, self.size, self._has_units = table, sums, size, unit_key is not None
        keys = [f"v{index}" for index in range(len(table.encoders))]
        self._descriptors = [*keys, *(f"b{index}" for index in range(len(keys)))]
        unit_columns = {"unit_key": unit_key, "unit_order": unit_order or "0"} if unit_key else {}
        rows = load_cte(
            "permutation/unit_weight_rows",
            encoded=table.relation,
            descriptors=self._descriptors,
            sums=sums,
            is_weighted=table.is_weighted,
            unit_columns=unit_columns,
        )
        ctes = [rows, load_cte("permutation/unit_strata", is_ordered=bool(unit_order))] if unit_key else [rows]
        columns = [*self._descriptors, *sums, *(["stratum", "unit_key"] if unit_key else [])]
        ctes.append(self._build_row_numbers(ctes[-1], [*unit_columns, *keys, *sums]))
        query = build_query(ctes, f"SELECT row_id, {', '.join(columns)} FROM row_numbers")
        self.numbered_rows = table.backend.materialize("numbered_rows", query)

    def _build_row_numbers(self, rows: Cte, sort_keys: Sequence[str]) -> Cte:
        bucket_count = self.table.backend.profile.get_sort_bucket_count(self.size)
        strata = ["stratum"] if self._has_units else []
        keys: dict[str, Any] = {"sort_keys": [*strata, *sort_keys], "bucket_keys": strata or sort_keys}
        return load_cte("permutation/row_numbers", rows=rows, bucket_count=bucket_count, **keys)

    def materialize_replicates(self, session: Backend, seeds: Sequence[int]) -> EncodedTable:
        """Return a table in `session` with a replicate per seed. It keeps the keys and the blocks."""
        replicates = render_values_table({"replicate_id": range(len(seeds)), "replicate_seed": seeds})
        random_keys = load_cte(
            "permutation/random_keys",
            numbered_rows=self.numbered_rows,
            replicates=replicates,
            sums=self.sums,
            has_units=self._has_units,
        )
        select = render_template(
            "permutation/permuted_replicates",
            numbered_rows=self.numbered_rows,
            descriptors=self._descriptors,
            sums=self.sums,
            packed_sums=self.table.packing.render_packed_columns(self.sums),
        )
        row_numbers = self._build_row_numbers(random_keys, ["random_key", "original_row_id"])
        return replace(
            self.table,
            backend=session,
            relation=session.materialize("replicates", build_query([random_keys, row_numbers], select)),
            row_count=self.size,
            is_weighted=False,
            has_replicates=len(seeds) > 1,
        )
