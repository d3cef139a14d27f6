"""Turns the list of findings into the subgroups and columns of a result."""

from collections.abc import Sequence
from dataclasses import replace

from sqlsd.engine.aggregation.subgroup_totals import compute_subgroup_totals
from sqlsd.findings.selection import FindingList
from sqlsd.language.descriptions import Candidate, Condition, Description, Operator, add_conditions
from sqlsd.problem.preparation import Problem
from sqlsd.significance.list_model import ListModel
from sqlsd.significance.patterns import Patterns


def measure_descriptions(problem: Problem, descriptions: Sequence[Description]) -> list[Candidate]:
    sums = problem.objective.sums
    totals = compute_subgroup_totals(problem.encoded_table, descriptions, sums)
    qualities = problem.compiler.evaluate([problem.fitted_target.quality], sums, totals)[:, 0].tolist()
    return list(map(Candidate, descriptions, qualities, totals, map(len, descriptions), strict=True))


def sort_by_gain(findings: FindingList, patterns: Patterns) -> None:
    """Put first the finding that explains most, then the one that adds most to it, and so on.

    Those that moved against a change come last.
    """
    remaining, findings.findings = findings.findings, []
    # Contributors stay in the order of their merits, in which they were found.
    is_reordered = not findings.response.is_accounting
    while remaining:
        model = ListModel(patterns, findings.descriptions)
        effects = (model.estimate_effect(finding.description, findings.signs) for finding in remaining)
        gains = [
            (effect.sign * findings.response.trend >= 0, round(effect.weighted_gain, 6) * is_reordered)
            for effect in effects
        ]
        findings.findings.append(remaining.pop(gains.index(max(gains))))


def separate_nested_sets(findings: FindingList) -> None:
    """Where a finding has some values of another's set and the same other conditions, take them out of that set."""
    for index, outer in enumerate(findings.findings):
        for inner in findings.findings:
            own, other = (
                set(outer.description) - set(inner.description),
                set(inner.description) - set(outer.description),
            )
            if len(own) == len(other) == 1:
                (whole,), (part,) = own, other
                if (
                    whole.operator == Operator.IN
                    and part.operator in (Operator.IN, Operator.EQUAL)
                    and part.column_index == whole.column_index
                    and set(part.keys) < set(whole.keys)
                ):
                    keys = tuple(key for key in whole.keys if key not in part.keys)
                    description = add_conditions(
                        outer.description,
                        Condition(whole.column_index, Operator.IN if keys[1:] else Operator.EQUAL, keys),
                    )
                    model = findings.fit_model([description])
                    others = [d for d in findings.descriptions if d != outer.description]
                    if findings.meets_limits(
                        effect := ListModel(model.patterns, others).estimate_effect(description, findings.signs)
                    ):
                        findings.findings[index] = replace(outer, effect=effect, alias=None)
                        findings.model = ListModel(model.patterns, findings.descriptions)
                    break


def build_list_columns(findings: FindingList, patterns: Patterns) -> dict[str, list]:
    """Return `explained`, `within` and `is_leak`. A leak counts for no other row."""
    listed, descriptions = [*findings.leaks, *findings.findings], findings.descriptions
    prefixes = [[leak.description] for leak in findings.leaks] + [
        descriptions[: i + 1] for i in range(len(descriptions))
    ]

    def find_container_rank(description: Description, size: int) -> int | None:
        containers = [
            (other.effect.size, rank)
            for rank, other in enumerate(listed, start=1)
            if other.effect.size > size == patterns.get_overlap_size(description, other.description)
        ]
        return min(containers)[1] if containers else None

    return {
        "explained": [max(ListModel(patterns, prefix).explained_share, 0) for prefix in prefixes],
        "within": [find_container_rank(finding.description, finding.effect.size) for finding in listed],
        "is_leak": [finding.is_leak for finding in listed],
    }
