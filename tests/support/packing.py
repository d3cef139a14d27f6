"""Packs and unpacks totals in a database."""

from sqlsd.sqlgen.expressions import render_values_table


def fetch_round_trip_totals(backend, packing, totals):
    """Return `totals`, a mapping from sum names to integers, after packing and unpacking them on `backend`."""
    packed = packing.render_packed_columns(totals)
    packed_columns = ", ".join(f"{packed.get(name, name)} AS {name}" for name in packing.get_columns(totals))
    rows = render_values_table({name: [total] for name, total in totals.items()})
    unpacked_columns = ", ".join(map(packing.render_total, totals))
    (row,) = backend.fetch(f"SELECT {unpacked_columns} FROM (SELECT {packed_columns} FROM {rows} AS totals) AS packed")
    return dict(zip(totals, row, strict=True))
