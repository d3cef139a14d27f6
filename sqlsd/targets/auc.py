"""The area under the ROC curve: from counts per score bin in the search, and exact in the result."""

from collections.abc import Sequence

import numpy as np

from sqlsd.engine.aggregation.subgroup_totals import run_per_subgroup_query
from sqlsd.engine.encoding.input_table import InputTable, Lookup, render_with_lookups
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.errors import TargetError
from sqlsd.language.descriptions import Candidate
from sqlsd.sqlgen.expressions import render_balanced_sum, render_double_literal
from sqlsd.sqlgen.templates import render_template
from sqlsd.targets.base import STORED_ROW_SCORE, Details, FittedTarget, Target, apply_direction
from sqlsd.targets.formulas.sums import Statistic, build_count, build_row_score_sums
from sqlsd.targets.response import Response
from sqlsd.targets.statistics.numeric_summary import materialize_value_ranks
from sqlsd.targets.statistics.ratios import render_number, summarize_terms

_BIN_COUNT = 10
AUC_Z = "(auc - rest_auc) / sqrt(auc_variance + rest_auc_variance)"
# After Hanley and McNeil, with Newcombe's symmetric sizes. The AUC is shrunk so that 0 and 1 have a variance too.
_VARIANCE = (
    "shrunk_auc * (1 - shrunk_auc) * (1 + (size / 2 - 1) * ((1 - shrunk_auc) / (2 - shrunk_auc)"
    " + shrunk_auc / (1 + shrunk_auc))) / pair_count"
)


def _compute_exact_aucs(table: EncodedTable, candidates: Sequence[Candidate]) -> Details:
    descriptions, columns = (
        [(), *(candidate.description for candidate in candidates)],
        ["size", "positives", "score_rank"],
    )
    rows = run_per_subgroup_query(table, descriptions, columns, render_template("targets/auc"))
    table_auc, *aucs = np.array([rows.get(index, (None,))[0] for index in range(len(descriptions))], dtype=float)
    deviations = [auc - table_auc for auc in aucs]
    return Details({"auc": aucs, "table_auc": [table_auc] * len(aucs), "deviation": deviations})


def _rank_scores(table: InputTable, score: str, name: str, indicator: str) -> Lookup:
    """Add the column `name`: twice the weight of the indicated rows with a lower score, plus that of the ties."""
    rows = f"(SELECT {score} AS score, weight * {indicator} AS weight FROM {table.relation})"
    ranks = materialize_value_ranks(table, rows, "score")
    return Lookup(ranks, f"{score} = {ranks}.value", {name: f"2 * {ranks}.preceding_weight + {ranks}.value_weight"})


def fit_auc(target: Target, table: InputTable, label: str, name: str, direction: str) -> FittedTarget:
    """`label` is SQL for 1 or 0, and the score is the input t1."""
    score, size = render_number(table, 1, name), table.size
    rows = render_with_lookups(
        table.relation,
        _rank_scores(table, score, "score_rank", "1"),
        _rank_scores(table, score, "positive_rank", label),
    )
    (positives,) = summarize_terms(table, [label], name)
    if table.backend.fetch(f"SELECT min(t1) = max(t1) FROM {table.relation}")[0][0]:
        raise TargetError(f"The prediction is the same in every row, so {name} is 0.5 in every subgroup.")
    positive_size, negative_size = render_double_literal(positives.total), render_double_literal(size - positives.total)
    # A row's placement is the share of the other class that it is ordered correctly against. Its mean is the AUC.
    positive_placement = f"(score_rank - positive_rank) / (2 * {negative_size})"
    (placements,) = summarize_terms(table, [f"{label} * {positive_placement}"], name, rows)
    auc, share = render_double_literal(placements.total / positives.total), positives.total / size
    influence = (
        f"CASE WHEN {label} = 1 THEN ({positive_placement} - {auc}) * {render_double_literal(1 - share)}"
        f" ELSE (1 - positive_rank / (2 * {positive_size}) - {auc}) * {render_double_literal(share)} END"
    )
    sums = {"positives": build_count(f"{label} = 1"), **build_row_score_sums(influence, 1, size)}
    # The bins have equal shares of the two classes together, so a rare class is resolved too.
    position = f"({positive_placement} + positive_rank / (2 * {positive_size})) * {_BIN_COUNT / 2}"
    for index in range(1, _BIN_COUNT):
        sums[f"positives_below_{index}"] = build_count(f"{label} = 1 AND {position} < {index}")
        sums[f"negatives_below_{index}"] = build_count(f"{label} = 0 AND {position} < {index}")
    positives_below, negatives_below = (
        ["0", *(f"{kind}_below_{index}" for index in range(1, _BIN_COUNT)), kind] for kind in ("positives", "negatives")
    )
    trapezoids = [
        f"({positives_below[i + 1]} - {positives_below[i]}) * ({negatives_below[i + 1]} + {negatives_below[i]})"
        for i in range(_BIN_COUNT)
    ]
    statistics = {
        "negatives": "size - positives",
        "pair_count": "nullif(positives * negatives, 0)",
        "auc": f"{render_balanced_sum(trapezoids)} / (2 * pair_count)",
        "shrunk_auc": "(auc * least(positives, negatives) + 1) / (least(positives, negatives) + 2)",
        "auc_variance": _VARIANCE,
    }
    return FittedTarget(
        target=target,
        label=name,
        measure="auc",
        direction=direction,
        definition=target.measures["auc"],
        directed_measures=apply_direction(AUC_Z, direction, is_bounded=False),
        rows=rows,
        sums=sums,
        statistics={statistic: Statistic(formula) for statistic, formula in statistics.items()},
        common_reported=["positives"],
        default_deviation="auc - table_auc",
        row_scores=[STORED_ROW_SCORE],
        contrast_z=AUC_Z,
        build_response=lambda: Response.from_fixed_point_sums([sums["score"]], size),
        sampling_variance="auc_variance",
        passthrough_columns={"score_rank": "score_rank"},
        compute_details=lambda encoded, candidates, _: _compute_exact_aucs(encoded, candidates),
    )
