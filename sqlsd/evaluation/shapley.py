"""Attributes a subgroup's deviation to its conditions."""

import math
from collections.abc import Mapping
from itertools import combinations

import pandas as pd

from sqlsd.errors import OptionError
from sqlsd.evaluation.predicates import evaluate_predicates
from sqlsd.evaluation.run_spec import RunSpec
from sqlsd.utils.untrusted import UntrustedSql, join_conditions

MAX_CONDITION_COUNT = 12
_COLUMNS = ["condition", "share", "shapley", "size_without", "deviation_without", "quality_without"]


def compute_shapley_values(run_spec: RunSpec, descriptions: Mapping[UntrustedSql, str]) -> pd.DataFrame:
    """Return one row per condition. `descriptions` maps the predicate of each condition to its text.

    A Shapley value is a condition's marginal contribution to the deviation, averaged over all orders of the conditions.
    """
    count = len(descriptions)
    if count > MAX_CONDITION_COUNT:
        raise OptionError(f"explain takes up to {MAX_CONDITION_COUNT} conditions, and this subgroup has {count}.")
    conjunctions = [operands for size in range(count + 1) for operands in combinations(descriptions, size)]
    predicates = [join_conditions(*operands) for operands in conjunctions]
    with run_spec.open() as source:
        evaluated = evaluate_predicates(source, run_spec, predicates).frames["subgroups"]
    subsets = list(map(frozenset, conjunctions))
    deviations = dict(zip(subsets, [0.0, *evaluated.deviation.fillna(0)[1:]], strict=True))
    full_set, rows = subsets[-1], []
    for predicate, description in descriptions.items():
        shapley = sum(
            (deviations[subset | {predicate}] - deviations[subset]) / (count * math.comb(count - 1, len(subset)))
            for subset in subsets
            if predicate not in subset
        )
        share = shapley / deviations[full_set] if deviations[full_set] else math.nan
        size, quality = evaluated.iloc[subsets.index(full_set - {predicate})][["size", "quality"]]
        rows.append((description, share, shapley, size, deviations[full_set - {predicate}], quality))
    return pd.DataFrame(rows, columns=_COLUMNS)
