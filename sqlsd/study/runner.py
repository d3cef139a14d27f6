"""Runs every combination of strategy, bins, depth and search, on one encoding of each table."""

import json
import math
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, Unpack

from sqlsd.engine.aggregation.subgroup_totals import aggregate_by_membership
from sqlsd.engine.strategies import STRATEGIES, Strategy
from sqlsd.errors import OptionError, StorageError
from sqlsd.evaluation.run_spec import RunSpec
from sqlsd.language.descriptions import Candidate
from sqlsd.mining import SEARCHES, build_search_limits, create_unpruned_top_k, select_unpruned_subgroups
from sqlsd.problem.preparation import Problem, open_problem
from sqlsd.results.profiles import compute_joint_entropy
from sqlsd.search.monitor import RunMonitor
from sqlsd.settings import CompareOptions, Settings
from sqlsd.study.checkpoint import StudyCheckpoint
from sqlsd.study.result import Study, get_summary_frames
from sqlsd.targets.base import Target
from sqlsd.targets.registry import to_json

WRITE_INTERVAL_SECONDS = 5
_PARAMETER_BY_OPTION = {"strategy": "strategies", "depth": "depths", "search": "searches"}
_FINGERPRINT_OPTIONS = ("width", "top", "min_size", "max_size", "min_quality", "binning")


@dataclass(frozen=True)
class _ParameterGrid:
    # Empty for all that the target supports.
    strategies: Sequence[Strategy]
    bins: Sequence[int]
    depths: Sequence[int]
    searches: Sequence[str]

    def list_configurations(self, target: Target) -> list[tuple[str, str, int | None]]:
        """Return each combination of search, strategy name and number of bins."""
        supported = (entry for entry in STRATEGIES if target.allows_all_intervals or not entry.has_all_intervals)
        return [
            (search, strategy.name, bins)
            for search, strategy in product(self.searches, self.strategies or supported)
            for bins in (self.bins if strategy.uses_bins else [None])
        ]


def _validate_values(name: str, values: Any) -> list[Any]:
    """Return the distinct `values` of the option `name`, each validated as by `discover`."""
    values = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not values:
        raise OptionError(f"Give at least one value for {_PARAMETER_BY_OPTION.get(name, name)}.")
    return list(dict.fromkeys(getattr(Settings.from_options({name: value}), name) for value in values))


def _build_tasks(source: Any, target: Any, settings: Settings) -> dict[str, RunSpec]:
    if isinstance(source, Mapping):
        pairs = {str(name): entry if isinstance(entry, tuple) else (entry, target) for name, entry in source.items()}
    else:
        sources = source if isinstance(source, list | tuple) else [source]
        targets = target if isinstance(target, list | tuple) else [target] * len(sources)
        if len(targets) != len(sources):
            raise OptionError(f"Give one target, or one for each of the {len(sources)} sources.")
        names = [Path(entry).stem if isinstance(entry, str | Path) else "table" for entry in sources]
        names = [name if names.count(name) == 1 else f"{name} {number}" for number, name in enumerate(names, start=1)]
        pairs = dict(zip(names, zip(sources, targets, strict=True), strict=True))
    return {name: RunSpec.from_arguments(table, task_target, settings) for name, (table, task_target) in pairs.items()}


def _summarize_subgroups(problem: Problem, subgroups: Sequence[Candidate], seconds: float) -> tuple:
    """Return the values of `top1`, `top10`, `entropy`, `seconds` and `qualities`."""
    descriptions = [subgroup.description for subgroup in subgroups[:10]]
    qualities = [subgroup.quality for subgroup in subgroups[:10]]
    membership_matrix, _, sizes = aggregate_by_membership(problem.encoded_table, descriptions, {"size": "size"})
    top1, top10 = (qualities[0], fmean(qualities)) if qualities else (math.nan, math.nan)
    return top1, top10, compute_joint_entropy(membership_matrix, sizes[:, 0]), seconds, json.dumps(qualities)


def _search_depths(problem: Problem, settings: Settings, depths: Sequence[int]) -> Iterator[tuple | None]:
    """Yield each depth followed by its summary, and None at the other points where the search can stop."""
    start = time.perf_counter()
    config = problem.build_refinement_config(settings)
    binning_seconds = time.perf_counter() - start
    # A beam search yields once per level, and at that point holds the result for that depth.
    for pending_depths in [sorted(depths)] if settings.search == "beam" else [[depth] for depth in depths]:
        settings = replace(settings, depth=pending_depths[-1])
        top_k = create_unpruned_top_k(build_search_limits(problem, settings), settings)
        steps, level, seconds = SEARCHES[settings.search](config, [problem.root], top_k), 0, binning_seconds
        while pending_depths:
            start, level = time.perf_counter(), level + 1
            is_finished = next(steps, None) is None
            seconds += time.perf_counter() - start
            while pending_depths and (is_finished or (settings.search == "beam" and level == pending_depths[0])):
                start = time.perf_counter()
                subgroups = select_unpruned_subgroups(problem, settings, top_k.best[0])
                summary = _summarize_subgroups(problem, subgroups, seconds + time.perf_counter() - start)
                yield pending_depths.pop(0), *summary
            yield None


def _run_task(
    task: str, problem: Problem, settings: Settings, grid: _ParameterGrid, checkpoint: StudyCheckpoint, can_write: bool
) -> Generator[float]:
    """Add the runs that `checkpoint` lacks, and yield the fraction that is done."""
    configurations = grid.list_configurations(problem.fitted_target.target)
    last_write_time = time.monotonic()
    for index, (search, strategy, bins) in enumerate(configurations):
        overrides: dict[str, Any] = {"search": search, "strategy": strategy}
        overrides |= {"bins": bins} if bins else {"binning": "frequency"}
        if depths := [depth for depth in grid.depths if (task, search, strategy, bins, depth) not in checkpoint]:
            for row in _search_depths(problem, replace(settings, **overrides), depths):
                if row:
                    checkpoint.add_result((task, search, strategy, bins, *row))
                yield index / len(configurations)
        if can_write and time.monotonic() > last_write_time + WRITE_INTERVAL_SECONDS:
            checkpoint.write_tables()
            last_write_time = time.monotonic()


def _compute_task_fingerprint(problem: Problem, settings: Settings) -> tuple[str, ...]:
    """Return the target, measure, settings and row checksum, which must be unchanged for a study to resume."""
    table, fitted_target = problem.input_table, problem.fitted_target
    # The input table is hashed, since the encoded table does not keep the target's scale.
    columns = ", ".join(table.backend.fetch_types(f"SELECT * FROM {table.relation}"))
    ((checksum,),) = table.backend.fetch(f"SELECT sum(hash({columns}) % 4294967296) FROM {table.relation}")
    options = {name: getattr(settings, name) for name in _FINGERPRINT_OPTIONS} | {"width": settings.get_width()}
    options |= {"direction": fitted_target.direction, "target": to_json(fitted_target.target)}
    return fitted_target.label, fitted_target.measure, json.dumps(options), str(checksum)


def compare(
    source: Any,
    target: str | int | Target | Sequence[str | int | Target] | None = None,
    *,
    strategies: Iterable[str] | None = None,
    bins: Iterable[int] | int = range(2, 11),
    depths: Iterable[int] | int = (1, 2, 3),
    searches: Iterable[str] | str = "beam",
    **options: Unpack[CompareOptions],
) -> Study:
    """Compare the strategies for numeric columns on one table or several, by their unpruned top 10.

    Parameters
    ----------
    source : source, list or dict
        A source as for `discover`, a list of sources, or a dict from task names to sources or to
        (source, target) pairs.
    target : str, int, Target or list, optional
        One target for all sources, or one per source in a list.
    strategies : str or iterable of str, optional
        The strategies' names. By default, all that the target supports.
    bins : int or iterable of int
        The numbers of bins, for strategies that use them.
    depths : int or iterable of int
        The search depths.
    searches : str or iterable of str
        The search algorithms.
    **options
        The options of `discover`, except `strategy`, `depth`, `search`, `prune`, `permutations` and `seed`.
        With `out`, the study is stored periodically, and the same call resumes it. The default `name` is "study".

    Returns
    -------
    Study
        The runs and their statistical comparison.

    Raises
    ------
    StorageError
        If `out` cannot be written, or has a study of that name on other data or settings.
    Error
        Otherwise as `discover` does.

    Examples
    --------
    >>> study = sqlsd.compare("examples/customers.csv", "spend", strategies=["lbfb", "lbca"], bins=4, depths=1)
    >>> study.results["strategy"].tolist()
    ['2-lbfb', '3-lbca']
    """
    for option in options.keys() & _PARAMETER_BY_OPTION:
        raise OptionError(f"A study varies the {option}: give `{_PARAMETER_BY_OPTION[option]}`.")
    if options.get("prune") or options.get("permutations"):
        raise OptionError("A study compares unpruned top-k results, so prune and permutations do not apply.")
    settings = Settings.from_options({**options, "prune": False})
    strategy_names = [] if strategies is None else _validate_values("strategy", strategies)
    bins, depths = _validate_values("bins", bins), _validate_values("depth", depths)
    distinct_strategies = list(dict.fromkeys(map(Strategy.from_name, strategy_names)))
    grid = _ParameterGrid(distinct_strategies, bins, depths, _validate_values("search", searches))
    tasks, name = _build_tasks(source, target, settings), settings.name or "study"
    checkpoint, run_ids = StudyCheckpoint(settings.out, name), []
    encoding_settings = replace(settings, binning="frequency")
    try:
        with RunMonitor(settings) as monitor:
            for task, run_spec in tasks.items():
                with run_spec.open() as session, open_problem(session, run_spec.target, encoding_settings) as problem:
                    checkpoint.start_task(task, _compute_task_fingerprint(problem, settings))
                    configurations = grid.list_configurations(problem.fitted_target.target)
                    run_ids += [(task, *values, depth) for values, depth in product(configurations, grid.depths)]
                    # A database file stays locked while it is the source, and it may be the output too.
                    can_write = not getattr(run_spec.source, "is_duckdb", False)
                    steps = _run_task(task, problem, settings, grid, checkpoint, can_write)
                    is_finished = monitor.run_stage(task, steps, session.backend)
                checkpoint.write_tables()
                if not is_finished:
                    break
        study = Study(checkpoint.build_results_frame(run_ids), settings.alpha, monitor.stopped_by is None, name)
        if settings.out is not None:
            checkpoint.write_tables(get_summary_frames(study))
    except StorageError as error:
        if run_ids:
            error.result = Study(checkpoint.build_results_frame(run_ids), settings.alpha, False, name)
        raise
    return study
