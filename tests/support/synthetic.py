"""Writes synthetic tables of any size to Parquet, without holding them in memory."""

import duckdb

MIXED_KINDS = ("continuous", "skewed", "count", "continuous", "label")


def _render_uniform(seed):
    return f"((hash(hash(i, {seed})) % 1000003 + 0.5) / 1000003)"


def _render_normal(seed):
    return f"(sqrt(-2 * ln({_render_uniform(seed)})) * cos(2 * pi() * {_render_uniform(-seed - 1)}))"


def _render_descriptor(index, kinds):
    uniform = _render_uniform(index)
    return {
        "continuous": f"ln({uniform} / (1 - {uniform}))",
        "skewed": f"round(-100 * ln({uniform}), 1)",
        "count": f"CAST(floor(-4 * ln({uniform})) AS INTEGER)",
        "label": f"'v' || CAST(floor(12 * {uniform} * {uniform}) AS INTEGER)",
    }[kinds[index % len(kinds)]]


def write_synthetic_table(path, row_count, column_count, kinds=MIXED_KINDS, targets=("y",)):
    """Write descriptors c0, c1, ... that cycle through `kinds`, and `targets`, which depend on c0 to c2 at most."""
    descriptors = ", ".join(f"{_render_descriptor(index, kinds)} AS c{index}" for index in range(column_count))
    planted = f"CAST({_render_uniform(0)} < 0.4 AND {_render_uniform(1)} < 0.6 AS INTEGER)"
    effect = f"({planted} + 0.6 * {_render_uniform(2)})"
    formulas = {
        "y": f"{_render_normal(9001)} + {effect}",
        "hit": f"{_render_uniform(9002)} < 0.1 + 0.3 * {effect}",
        "x": _render_normal(9003),
        "response": f"{_render_normal(9004)} + {_render_normal(9003)} * (1 - {planted})",
        "class": f"'k' || CAST(floor(5 * pow({_render_uniform(9005)}, 1 + {planted})) AS INTEGER)",
        "arm": f"{_render_uniform(9006)} < 0.5",
        "metric": f"{_render_normal(9007)} + {planted} * CAST({_render_uniform(9006)} < 0.5 AS INTEGER)",
    }
    target_columns = ", ".join(f"{formulas[name]} AS {name}" for name in targets)
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.sql(f"SELECT {descriptors}, {target_columns} FROM range({row_count}) AS r(i)").to_parquet(str(path))
    return str(path)
