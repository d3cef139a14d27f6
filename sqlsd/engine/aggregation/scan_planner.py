"""Groups descriptions so that they share scans, and a row is not visited once for each.

The members of a scan group differ only in their conditions on the split column, and their other conditions
are the group's base. Given the totals of the base, the largest segment of the split column needs no scan.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import batched

from sqlsd.engine.aggregation.segments import SignedSegments, SplitColumn, align_to_codes, get_scanned_segments
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.language.descriptions import DescriptionId, KeyRange, build_key_filter


@dataclass
class ScanGroup:
    base: DescriptionId
    # None if the only member is the base.
    split_column: SplitColumn | None
    signed_segments: SignedSegments
    # The member index of the base, if any member is subtracted from it.
    base_member_index: int | None = None


class ScanPlanner:
    """A description's member index is its index in `ids`. The bases that the plan adds follow those."""

    def __init__(self, table: EncodedTable, ids: Sequence[DescriptionId], sizes: Mapping[DescriptionId, float]) -> None:
        """`sizes` must have a size or an estimate for all `ids`, and may have those of their bases."""
        self._table, self._cost_model, self._ids, self._sizes = table, table.cost_model, [*ids], {**sizes}
        self._member_indexes = {description_id: index for index, description_id in enumerate(ids)}
        self._filter_cost = table.cost_model.filter_cost * max(map(sizes.__getitem__, ids))
        # A larger group saves scans, but each member has more segments to add up.
        self._max_member_count = max(1, int(math.sqrt(table.row_count / table.blocks_per_column)))

    def plan_groups(self) -> list[ScanGroup]:
        """Return the groups, each base before the groups that are subtracted from it."""
        by_column_count: dict[int, list[int]] = defaultdict(list)
        for index, (_, description) in enumerate(self._ids):
            by_column_count[len({condition.column_index for condition in description})].append(index)
        groups: list[ScanGroup] = []
        # A base has one column fewer than its members, and may need a base itself.
        for column_count in range(max(by_column_count), -1, -1):
            member_count, new_groups = len(self._ids), self._group_members(by_column_count[column_count])
            self._subtract_from_bases(new_groups)
            by_column_count[column_count - 1] += range(member_count, len(self._ids))
            groups = new_groups + groups
        return groups

    def _group_members(self, member_indexes: Sequence[int]) -> list[ScanGroup]:
        """Greedily take the group that visits the fewest rows per member."""
        sizes = {index: self._sizes[self._ids[index]] for index in member_indexes}
        options: dict[tuple[DescriptionId, int], dict[int, list[KeyRange]]] = defaultdict(dict)
        for index in member_indexes:
            replicate_id, description = self._ids[index]
            for column_index, ranges in build_key_filter(description).items():
                if not self._table.encoders[column_index].descriptor.is_ordered:
                    ranges = align_to_codes(ranges)
                if ranges := [(low, high) for low, high in ranges if low <= high]:
                    base = tuple(other for other in description if other.column_index != column_index)
                    options[(replicate_id, base), column_index][index] = ranges

        def estimate_cost(option: tuple[DescriptionId, int]) -> float:
            member_sizes = [sizes[index] for index in options[option]]
            complement_size = self._sizes.get(option[0], math.inf) - min(member_sizes)
            return (min(max(member_sizes), complement_size) + self._filter_cost) / len(member_sizes)

        groups, ungrouped = [], set(member_indexes)
        queue = sorted((estimate_cost(option), option) for option in options)
        while queue:
            _, option = heappop(queue)
            members = {index: ranges for index, ranges in options[option].items() if index in ungrouped}
            if len(members) == len(options[option]):
                ungrouped.difference_update(members)
                member_count = math.ceil(len(members) / math.ceil(len(members) / self._max_member_count))
                for part in batched(sorted(members, key=members.__getitem__), member_count, strict=False):
                    column = SplitColumn(self._table, option[1], {index: members[index] for index in part})
                    groups.append(ScanGroup(option[0], column, column.build_signed_segments(None)))
            elif members:
                options[option] = members
                heappush(queue, (estimate_cost(option), option))
        return groups + [ScanGroup(self._ids[index], None, {index: (1, [0])}) for index in sorted(ungrouped)]

    def _estimate_base_size(self, group: ScanGroup, column: SplitColumn) -> float:
        if group.base not in self._sizes:
            share = sum(column.shares[index] for indexes in column.member_segments.values() for index in indexes)
            size = sum(self._sizes[self._ids[index]] for index in group.signed_segments)
            self._sizes[group.base] = size / max(share, 1e-9)
        return self._sizes[group.base]

    def _estimate_scan_cost(self, signed_segments: SignedSegments, column: SplitColumn, size: float) -> float:
        share = sum(column.shares[segment] for segment in get_scanned_segments(signed_segments))
        term_count = sum(
            len(segments) + self._cost_model.segments_per_base * (sign < 0)
            for sign, segments in signed_segments.values()
        )
        return share * size + self._cost_model.segment_cost * term_count * self._table.blocks_per_column

    def _subtract_from_bases(self, groups: Sequence[ScanGroup]) -> None:
        """Let the groups subtract from their base where that saves more than the scan of the base costs."""
        savings = defaultdict(list)
        for group in groups:
            if column := group.split_column:
                size = self._estimate_base_size(group, column)
                subtracted = column.build_signed_segments(column.choose_derived_segment())
                cost = self._estimate_scan_cost(group.signed_segments, column, size)
                if (saving := cost - self._estimate_scan_cost(subtracted, column, size)) > 0:
                    savings[group.base].append((saving, group, subtracted))
        for base, changes in savings.items():
            if base not in self._member_indexes and sum(saving for saving, *_ in changes) > self._sizes[base]:
                self._member_indexes[base] = len(self._ids)
                self._ids.append(base)
            if base in self._member_indexes:
                for _, group, subtracted in changes:
                    group.signed_segments, group.base_member_index = subtracted, self._member_indexes[base]
