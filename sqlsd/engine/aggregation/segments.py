"""Splits one column into segments at the cut points of several descriptions."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, pairwise

from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.language.descriptions import KeyRange, build_interval_edges, get_next_key

# By member index: a sign and segments, which the member adds (1) or subtracts from the base (-1).
type SignedSegments = Mapping[int, tuple[int, Sequence[int]]]


def get_scanned_segments(signed_segments: SignedSegments) -> list[int]:
    return sorted({segment for _, segments in signed_segments.values() for segment in segments})


def align_to_codes(ranges: Sequence[KeyRange]) -> list[KeyRange]:
    """Extend each code of a nominal column down to the one before, so that no segment lies between codes."""
    return [
        (
            get_next_key(math.ceil(low) - 1) if math.isfinite(low) else low,
            float(math.floor(high)) if math.isfinite(high) else high,
        )
        for low, high in ranges
    ]


class SplitColumn:
    def __init__(self, table: EncodedTable, column_index: int, member_ranges: Mapping[int, Sequence[KeyRange]]) -> None:
        self.column_index = column_index
        # The largest key of each segment. The last segment holds the NULLs.
        self.edges = build_interval_edges(chain.from_iterable(member_ranges.values()))
        cumulative_shares = (table.blocks.estimate_cumulative_share(column_index, key) for key in self.edges)
        self.shares = [end - start for start, end in pairwise([0, *cumulative_shares])]
        self.member_segments = {
            member_index: {
                segment
                for low, high in ranges
                for segment in range(bisect_left(self.edges, low), bisect_left(self.edges, high) + 1)
            }
            for member_index, ranges in member_ranges.items()
        }

    def choose_derived_segment(self) -> int:
        """Return a segment of the class with the most rows. A class is covered by the same members."""
        classes: dict[tuple[bool, ...], list[int]] = defaultdict(list)
        for segment in range(len(self.edges)):
            classes[tuple(segment in segments for segments in self.member_segments.values())].append(segment)
        return max(classes.values(), key=lambda segments: sum(self.shares[index] for index in segments))[0]

    def build_signed_segments(self, derived_segment: int | None) -> SignedSegments:
        """Write each member that covers `derived_segment` as the base less the segments that it lacks."""
        return {
            member_index: (-1, [segment for segment in range(len(self.edges)) if segment not in segments])
            if derived_segment in segments
            else (1, sorted(segments))
            for member_index, segments in self.member_segments.items()
        }

    def get_key_range(self, first_segment: int, last_segment: int) -> KeyRange:
        if first_segment == len(self.edges) - 1:
            return math.nan, math.nan
        low = get_next_key(self.edges[first_segment - 1]) if first_segment else -math.inf
        return low, self.edges[last_segment]
