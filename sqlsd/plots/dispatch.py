"""Selects the chart of a result or subgroup. Altair is imported only after the arguments are validated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sqlsd.errors import OptionError
from sqlsd.plots.chart import Chart
from sqlsd.plots.comparisons import format_size
from sqlsd.plots.result_view import ResultView
from sqlsd.results.profiles import PROFILED_SUBGROUP_COUNT
from sqlsd.results.schema import ResultTables
from sqlsd.targets.presentation import Presentation
from sqlsd.targets.registry import TARGET_CLASSES
from sqlsd.utils.names import find_name, format_names


def _explain_unsupported(view: ResultView, is_supported: Callable[[Presentation], bool]) -> str | None:
    """Return None if the result's target supports a feature, and otherwise a phrase naming the targets that do."""
    kinds = [kind.lower() for kind, target_class in TARGET_CLASSES.items() if is_supported(target_class.presentation)]
    return None if is_supported(view.presentation) else f"is for {' and '.join(kinds)} targets"


def _resolve_kind(kind: object, reasons: Mapping[str, str | None], subject: str) -> str:
    """`reasons` says why each kind is unavailable, or has None. The first available kind is the default."""
    available = [name for name, reason in reasons.items() if not reason]
    name = available[0] if kind is None else str(kind).lower()
    if name not in available:
        message = f'The plot "{name}" {reasons[name]}.' if name in reasons else f'{subject} has no plot "{kind}".'
        raise OptionError(f"{message} Choose from {format_names(available)}.")
    return name


def plot_result(tables: ResultTables, kind: str | None = None) -> Chart:
    view = ResultView(tables)
    reasons = {
        "overview": None,
        "roc": _explain_unsupported(view, lambda presentation: "roc" in presentation.extra_charts),
        "waterfall": _explain_unsupported(view, lambda presentation: "waterfall" in presentation.extra_charts)
        or (None if "contributions" in tables.frames else "needs the table `contributions`, which this run lacks"),
        "dfd": None if len(tables.frames["null_distribution"]) else "needs a run with `permutations`",
    }
    kind = _resolve_kind(kind, reasons, "A result")

    from sqlsd.plots import null_distribution, overview, primitives, roc, waterfall

    if view.subgroups.empty and kind not in ("dfd", "waterfall"):
        return replace(primitives.plot_message("No subgroups were found."), title=view.heading)
    overview_title = "Nothing is significant" if view.is_insignificant.all() else "Subgroups that stand out"
    plot, title = {
        "overview": (overview.plot_overview, overview_title),
        "roc": (roc.plot_roc_space, "Subgroups in ROC space"),
        "waterfall": (waterfall.plot_waterfall, "Contributions"),
        "dfd": (null_distribution.plot_null_distribution, "Subgroups against chance"),
    }[kind]
    return replace(plot(view), title=f"{title}: {view.heading}")


def plot_breakdown(tables: ResultTables, names: Sequence[str]) -> Chart:
    from sqlsd.plots import overview

    view = ResultView(tables)
    return replace(overview.plot_overview(view), title=f"By {' and '.join(names)}: {view.run['target']}")


def plot_distribution(view: ResultView, rank: int, label: str | None = None) -> Chart:
    """Plot the target's `Presentation.chart`. `label` selects the series of a position histogram."""
    from sqlsd.plots import bars, heatmaps, histograms

    if rank > PROFILED_SUBGROUP_COUNT and view.series:
        raise OptionError(
            f"Distributions are stored for the first {PROFILED_SUBGROUP_COUNT} subgroups only, "
            f"and this is number {rank:,}."
        )
    if view.presentation.chart == "position_histogram":
        requested_label = view.get_subgroup(rank)[view.headline.column] if label is None else label
        return histograms.plot_position_histogram(view, rank, find_name(requested_label, view.series, "ranked label"))
    return {
        "rate_bars": bars.plot_rate_bars,
        "value_bars": bars.plot_value_bars,
        "class_bars": bars.plot_class_bars,
        "histogram": histograms.plot_histogram,
        "arm_histograms": histograms.plot_arm_histograms,
        "heatmap": heatmaps.plot_heatmap,
        "regression_heatmap": heatmaps.plot_regression_heatmap,
    }[view.presentation.chart if view.series or view.presentation.chart == "rate_bars" else "value_bars"](view, rank)


def plot_subgroup(tables: ResultTables, rank: int, kind: str | None = None, label: str | None = None) -> Chart:
    """`rank` counts from 1."""
    view = ResultView(tables)
    if not 1 <= rank <= len(view.subgroups):
        raise OptionError(f"No subgroup has the rank {rank}: the result has {len(view.subgroups):,}.")
    matrices_reason = _explain_unsupported(view, lambda presentation: "matrices" in presentation.extra_charts)
    if label is not None:
        if reason := _explain_unsupported(view, lambda presentation: presentation.chart == "position_histogram"):
            raise OptionError(f"`label` {reason}.")
        matrices_reason = "shows every label, so `label` does not apply"
    if _resolve_kind(kind, {"matrices": matrices_reason, "distribution": None}, "A subgroup") == "matrices":
        from sqlsd.plots.matrices import plot_preference_matrices

        chart = plot_preference_matrices(view, rank)
    else:
        chart = plot_distribution(view, rank, label)
    significance = ", not significant" if view.is_insignificant.iloc[rank - 1] else ""
    caption = f"{format_size(view, rank)}{significance}. {chart.caption}"
    return replace(chart, title=f"{rank}. {view.get_subgroup(rank)['description']}", caption=caption)
