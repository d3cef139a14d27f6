"""Reads a ranking from several columns: a column of ranks per label, or of labels per position."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.errors import TargetError
from sqlsd.language.quoting import quote_string
from sqlsd.language.types import get_type_kind
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.targets.ranking.ordinals import parse_rank
from sqlsd.targets.ranking.rank_lists import build_tie_groups_sql, read_tie_groups
from sqlsd.targets.ranking.ranks import SAMPLE_SIZE, Ranks
from sqlsd.utils.names import format_names

_MAX_TEXT_VALUES = 1000
# Below 1, so that a few incorrectly numbered rows do not disable the check for a sentinel value.
_MIN_ONE_BASED_FRACTION = 0.9


def read_columns(table: InputTable, names: Sequence[str], best: str, unranked: float | None) -> Ranks:
    """The columns are positions if they hold text that is not a rank, and labels otherwise."""
    text_values = _fetch_text_values(table, names)
    parsed = {text: rank for text in text_values if (rank := parse_rank(text)) is not None}
    positions = _parse_positions(names)
    if labels := [text for text in text_values if text not in parsed]:
        has_ranks = parsed or any(
            get_type_kind(data_type) == "number" and _fetch_values(table, index)
            for index, data_type in enumerate(table.target_types)
        )
        if (has_ranks and not positions) or best == "high" or unranked is not None:
            raise TargetError(
                f'The ranks in {text_values[labels[0]]} must be numbers or ordinals such as "1st", '
                f'but one is "{labels[0]}". If it means unranked, replace it with NULL. '
                "A column per position holds labels only, and takes neither `best` nor `unranked`."
            )
        return _read_position_columns(table, names, positions or range(len(names)))

    ambiguity = (
        f"The columns {format_names(names)} are named like positions, but their values look like ranks. "
        f"If the values are labels, use the one expression concat_ws('>', {names[0]}, {names[1]}, ...)."
    )
    if positions and parsed:
        raise TargetError(f"{ambiguity} If they are ranks, name each column after its label.")
    if best == "high" and (ordinals := [text for text in parsed if any(map(str.isalpha, text))]):
        raise TargetError(f'best="high" is for scores, but "{ordinals[0]}" is a rank, where low is best.')
    ranks = _read_label_columns(table, names, parsed, best, unranked)
    sentinel = _find_sentinel(table, ranks) if best == "low" else None
    # Another value for `unranked` declares that 0 is a rank.
    if sentinel is not None and (sentinel < 0 or unranked is None):
        raise TargetError(
            f"In {format_names(names)}, {sentinel:g} would be the best rank, but the other ranks count from 1. "
            f"If it marks an unranked label, pass unranked={sentinel:g} (--unranked {sentinel:g}). "
            + ("If it is a rank, pass unranked=-1." if sentinel == 0 else "Or replace it with NULL.")
        )
    return replace(ranks, notes=[f"{ambiguity} They were read as ranks."]) if positions else ranks


def _parse_positions(names: Sequence[str]) -> list[float]:
    """Return the position that each name states, as "Rank1" does, or [] unless all of them state one."""
    positions = [rank for name in names if any(map(str.isalpha, name)) and (rank := parse_rank(name))]
    return positions if len(set(positions)) == len(names) else []


def _build_text_sql(index: int) -> str:
    return f"trim(CAST(t{index} AS VARCHAR))"


def _fetch_values(table: InputTable, index: int) -> list[str]:
    values = table.backend.fetch(f"""
        SELECT DISTINCT {_build_text_sql(index)} AS value FROM {table.relation} WHERE {_build_text_sql(index)} <> ''
        ORDER BY 1 LIMIT {_MAX_TEXT_VALUES + 1}""")
    return [value for (value,) in values]


def _fetch_text_values(table: InputTable, names: Sequence[str]) -> dict[str, str]:
    """Map each distinct value of the non-numeric columns to the name of a column that has it."""
    text_values: dict[str, str] = {}
    for index, (name, data_type) in enumerate(zip(names, table.target_types, strict=True)):
        values = [] if get_type_kind(data_type) == "number" else _fetch_values(table, index)
        if values and (get_type_kind(data_type) != "text" or len(values) > _MAX_TEXT_VALUES):
            raise TargetError(
                f"The ranks in {name} must be numbers, or text with at most {_MAX_TEXT_VALUES:,} distinct "
                f'values, but one is the {data_type.sql("duckdb")} value "{values[0]}".'
            )
        text_values |= dict.fromkeys(values, name)
    return text_values


def _read_position_columns(table: InputTable, names: Sequence[str], positions: Sequence[float]) -> Ranks:
    indexes = sorted(range(len(names)), key=positions.__getitem__)
    labels_sql = f"[{', '.join(map(_build_text_sql, indexes))}]"
    name = ", ".join(names[index] for index in indexes)
    ranks = read_tie_groups(
        table,
        build_tie_groups_sql(labels_sql),
        name,
        display_sql=f"array_to_string({labels_sql}, ', ')",
        hint="A column per position names each label once per row. A column per label holds ranks or scores.",
    )
    return replace(ranks, notes=[f"Read {name} as positions that hold labels, best first."])


def _read_label_columns(
    table: InputTable, labels: Sequence[str], parsed: Mapping[str, float], best: str, unranked: float | None
) -> Ranks:
    cases = " ".join(f"WHEN {quote_string(text)} THEN {render_double_literal(rank)}" for text, rank in parsed.items())
    expressions = []
    for index, data_type in enumerate(table.target_types):
        if get_type_kind(data_type) == "number":
            value = f"CAST(t{index} AS DOUBLE)"
        else:
            value = f"CAST({f'CASE {_build_text_sql(index)} {cases} END' if cases else 'NULL'} AS DOUBLE)"
        absent = f"isnan({value})" + ("" if unranked is None else f" OR {value} = {render_double_literal(unranked)}")
        expressions.append(f"CASE WHEN NOT ({absent}) THEN {'-' if best == 'high' else ''}{value} END")
    return Ranks.from_expressions(labels, expressions, table.relation)


def _find_sentinel(table: InputTable, ranks: Ranks) -> float | None:
    """Return a value below 1 that appears to mean "unranked" in rows that otherwise count from 1."""
    columns = ranks.columns_sql
    ((minimum, max_row_minimum, maximum),) = table.backend.fetch(f"""
        SELECT min(least({columns})), max(least({columns})), max(greatest({columns})) FROM {ranks.rows} AS ranked""")
    if minimum is None or minimum >= 1:
        return None
    sample = np.array(
        table.backend.fetch(f"""
            SELECT * FROM (SELECT DISTINCT {columns} FROM {ranks.rows} AS ranked WHERE least({columns}) < 1) AS low
            ORDER BY hash({columns}) LIMIT {SAMPLE_SIZE}"""),
        dtype=float,
    )
    candidates = np.unique(sample[sample < 1])
    one_based = np.sort(np.where(sample >= 1, sample, np.nan))
    has_ties = (one_based[:, 1:] == one_based[:, :-1]).any()
    # Ties at every level indicate a rating scale, or dense ranks that start from 0 in every row.
    if has_ties and (len(candidates) > 1 or minimum == max_row_minimum == 0):
        return None
    for candidate in candidates[candidates == candidates.round()]:
        counts = (sample == candidate).sum(axis=1)
        # Ranks from 0 have no negative value, and stay below the number of labels.
        is_out_of_range = len(candidates) == 1 and (candidate < 0 or maximum == len(ranks.labels))
        first_ranks = one_based[counts >= (1 if is_out_of_range else 2), 0]
        first_ranks = first_ranks[~np.isnan(first_ranks)]
        if len(first_ranks) and (first_ranks == 1).mean() >= _MIN_ONE_BASED_FRACTION:
            return float(candidate)
    return None
