"""Packs several small sums into the bits of one BIGINT, so that one aggregate or window adds them all up."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from string import digits
from typing import NamedTuple

# Leaves room for the partial totals of a signed sum.
TOTAL_BITS = 61


class BitField(NamedTuple):
    column: str
    lowest_bit: int
    # Including the sign.
    bit_count: int
    # Half the range of this field and of each one below it. With that added, none borrows from the next.
    bias: int


@dataclass(frozen=True)
class Packing:
    fields: Mapping[str, BitField]

    @classmethod
    def from_limits(cls, max_abs_terms: Mapping[str, int], size: int) -> Packing:
        """Pack the sums to which a unit of weight adds at most `max_abs_terms` in magnitude."""
        columns: list[dict[str, BitField]] = []
        used_bits = bias = TOTAL_BITS
        # Sums with the same prefix are needed together, and the size always.
        for name in sorted(
            max_abs_terms, key=lambda name: (name != "size", max_abs_terms[name], name.rstrip(f"{digits}_"))
        ):
            bit_count = (max_abs_terms[name] * size).bit_length() + 1
            if used_bits + bit_count > TOTAL_BITS:
                columns.append({})
                used_bits = bias = 0
            bias += 1 << used_bits + bit_count - 1
            columns[-1][name] = BitField(f"packed_{len(columns)}", used_bits, bit_count, bias)
            used_bits += bit_count
        return cls({name: field for column in columns if len(column) > 1 for name, field in column.items()})

    def get_columns(self, sums: Iterable[str]) -> list[str]:
        """Return the columns that hold these sums, packed or not."""
        return list(dict.fromkeys(self.fields[name].column if name in self.fields else name for name in sums))

    def render_packed_columns(self, sums: Iterable[str]) -> dict[str, str]:
        terms: dict[str, list[str]] = {}
        for name in sums:
            if field := self.fields.get(name):
                terms.setdefault(field.column, []).append(f"{name} * {1 << field.lowest_bit}")
        return {column: " + ".join(column_terms) for column, column_terms in terms.items()}

    def render_unpacked_columns(self, sums: Iterable[str], *prefixes: str) -> dict[str, str]:
        """Return a column per packed sum and prefix, except for the size, which queries unpack first."""
        names = [name for name in sums if name in self.fields and name != "size"]
        return {prefix + name: self.render_total(name, prefix) for name in names for prefix in prefixes}

    def render_total(self, name: str, prefix: str = "") -> str:
        """Return a sum's total, from the total of its column, whose name has this prefix."""
        if name not in self.fields:
            return prefix + name
        column, lowest_bit, bit_count, bias = self.fields[name]
        return f"((({prefix}{column} + {bias}) >> {lowest_bit}) & {2**bit_count - 1}) - {2 ** (bit_count - 1)}"
