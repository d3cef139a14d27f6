"""A table and a target, made ready to search."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlsd.backends.base import Backend
from sqlsd.engine.encoding.input_table import InputTable, open_input_table
from sqlsd.engine.encoding.packing import Packing
from sqlsd.engine.encoding.table import EncodedTable, encode_table
from sqlsd.engine.refinement.batch import materialize_global_bins
from sqlsd.engine.refinement.config import Objective, RefinementConfig
from sqlsd.engine.strategies import Strategy
from sqlsd.errors import OptionError
from sqlsd.language.descriptions import Candidate
from sqlsd.language.types import get_metadata
from sqlsd.problem.selection import Selection, build_descriptors, find_skip_reasons, select_rows
from sqlsd.problem.units import UnitColumn, find_unit_columns
from sqlsd.settings import MIN_FINDING_SIZE, Settings
from sqlsd.sources.dispatch import SourceSession
from sqlsd.targets.base import FittedTarget, Target
from sqlsd.targets.binary import Binary
from sqlsd.targets.categorical import Categorical
from sqlsd.targets.compiler import FormulaCompiler, get_all_sums, render_row_values
from sqlsd.targets.custom_measure import fit_target
from sqlsd.targets.inferred import Inferred
from sqlsd.targets.response import Response

# The default search cuts between these blocks, and only its findings try every value.
_DETERMINISTIC_BLOCK_COUNT, _EXPENSIVE_BLOCK_COUNT, _MAX_CHEAP_SCORE_COUNT = 100, 40, 3


@dataclass(frozen=True)
class Problem:
    selection: Selection
    skip_reasons: dict[str, str]
    input_table: InputTable
    fitted_target: FittedTarget
    encoded_table: EncodedTable
    compiler: FormulaCompiler
    objective: Objective
    # These two are only for selecting and testing findings.
    response: Response | None
    unit_columns: Sequence[UnitColumn]
    min_size: int

    @property
    def size(self) -> int:
        return self.input_table.size

    @property
    def root(self) -> Candidate:
        """The whole table, which is the first parent of every search."""
        return Candidate((), 0.0, tuple(self.compiler.table_totals[name] for name in self.objective.sums))

    def build_refinement_config(self, settings: Settings) -> RefinementConfig:
        table, strategy = self.encoded_table, choose_strategy(self.fitted_target, settings)
        config = RefinementConfig(
            table,
            self.objective,
            strategy,
            settings.bins,
            settings.binning,
            range(len(table.encoders)),
            has_extended_conditions=settings.prune,
        )
        return replace(config, table=materialize_global_bins(config, self.size)) if strategy.is_global else config


def choose_strategy(fitted: FittedTarget, settings: Settings) -> Strategy:
    strategy = Strategy.from_name(settings.strategy or fitted.target.default_strategy)
    if strategy.has_all_intervals and not fitted.target.allows_all_intervals:
        raise OptionError(f"The strategy {strategy.name} is for binary and numeric targets only.")
    if settings.binning == "width" and not strategy.uses_bins:
        raise OptionError(f"The strategy {strategy.name} uses no bins. For binning by width, choose one such as lbca.")
    return strategy


def _resolve_label_target(selection: Selection) -> Target:
    """A bare column whose numbers are declared as labels has classes, not a mean."""
    target = selection.target
    assert target
    if not isinstance(target, Inferred) or not isinstance(selection.target_inputs[0], exp.Column):
        return target
    data_type = selection.types.get(selection.target_inputs[0].name)
    if data_type is None or not (label_count := get_metadata(data_type).label_count):
        return target
    return Categorical(target.expression) if label_count > 2 else Binary(target.expression)


@contextmanager
def open_problem(source: SourceSession, target: Target, settings: Settings) -> Iterator[Problem]:
    selection = select_rows(source, target, settings)
    skip_reasons = find_skip_reasons(source.backend, selection, settings)
    with open_selected_problem(source.backend, selection, skip_reasons, settings, settings.prune) as problem:
        yield problem


@contextmanager
def open_selected_problem(
    backend: Backend,
    selection: Selection,
    skip_reasons: dict[str, str],
    settings: Settings,
    has_response: bool,
) -> Iterator[Problem]:
    """Fit the target and encode the table. All relations of the problem are dropped on exit."""
    descriptors = build_descriptors(selection, skip_reasons, with_parts=settings.prune)
    rows, row_count, size = selection.rows, selection.row_count, selection.size
    unit_columns = find_unit_columns(backend, selection, skip_reasons, settings) if has_response else []
    unit_inputs = {f"u{index}": column.descriptor.expression for index, column in enumerate(unit_columns)}
    with open_input_table(
        backend, rows, descriptors, selection.target_inputs, selection.weight, row_count, size, unit_inputs
    ) as table:
        fitted = fit_target(_resolve_label_target(selection), table, settings)
        if response := fitted.build_response() if has_response and fitted.build_response else None:
            fitted = replace(fitted, sums={**fitted.sums, **response.all_sums})
        sums, strategy = render_row_values(fitted), choose_strategy(fitted, settings)
        min_size, _ = settings.get_size_limits(size)
        if settings.searches_in_rounds and settings.min_size is None and response and response.is_accounting:
            # In a cube, one row may be a whole segment.
            min_size = 1
        # The default search also looks below `min_size`, to tell whether that limit cut off a finding.
        min_value_size = min(min_size, MIN_FINDING_SIZE) if settings.searches_in_rounds else min_size
        is_expensive = strategy.has_all_intervals or (response and len(response.sums) > _MAX_CHEAP_SCORE_COUNT)
        block_count = _EXPENSIVE_BLOCK_COUNT if is_expensive else _DETERMINISTIC_BLOCK_COUNT
        if not settings.prune:
            is_permuted = settings.permutations > 0
            block_count = table.cost_model.choose_block_count(
                row_count, len(descriptors), len(sums), strategy, is_permuted
            )
        units = {f"unit_{index}": column.render_key(f"u{index}") for index, column in enumerate(unit_columns)}
        bins = {f"histogram_bin_{index}": histogram.bin_index_sql for index, histogram in enumerate(fitted.histograms)}
        limits = {name: sum_.max_abs_term for name, sum_ in get_all_sums(fitted).items() if sum_.max_abs_term}
        columns, packing = {**sums, **bins, **units, **fitted.passthrough_columns}, Packing.from_limits(limits, size)
        encoded = encode_table(table, fitted.rows, columns, packing, min_value_size, block_count, settings.prune)
        compiler = FormulaCompiler(fitted, encoded)
        objective = compiler.build_objective()
        workload = replace(table.workload, search_sum_count=len(packing.get_columns(objective.all_sums)))
        with table.backend.open_session(workload) as session:
            yield Problem(
                selection,
                skip_reasons,
                table,
                fitted,
                replace(encoded, backend=session),
                compiler,
                objective,
                response,
                unit_columns,
                min_size,
            )
