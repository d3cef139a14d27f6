"""Builds SubDisc searches with the options of the baseline cases."""

from harness import THREAD_COUNT

NUMERIC_STRATEGIES = {"lbca": "NUMERIC_BINS", "lbfa": "NUMERIC_ALL"}


def build_subdisc_search(frame, task, strategy, **parameters):
    """Load `frame`, and return a search for a binary or numeric `task` that is ready for `run()`."""
    import pysubdisc

    if task.positive:
        search, measure = pysubdisc.singleNominalTarget(frame, task.column, task.positive), "WRACC"
    else:
        search, measure = pysubdisc.singleNumericTarget(frame, task.column), "ABS_Z_SCORE"
    return _configure_search(search, strategy, qualityMeasure=measure, **parameters)


def build_subdisc_ranking_search(frame, column, measure, strategy, **parameters):
    """Load `frame`, and return a label-ranking search. pysubdisc has no function for this target."""
    from pysubdisc import loadDataFrame
    from pysubdisc.core import SubgroupDiscovery

    table = loadDataFrame(frame)
    # This package is importable only after loadDataFrame has started the JVM.
    from nl.liacs.subdisc import TargetConcept, TargetType

    concept = TargetConcept()
    concept.setTargetType(TargetType.LABEL_RANKING)
    concept.setPrimaryTarget(table._table.getColumn(column))
    search = SubgroupDiscovery(concept, table)
    search._initSearchParameters(qualityMeasure=measure)
    return _configure_search(search, strategy, **parameters)


def _configure_search(search, strategy, **parameters):
    defaults = {
        "qualityMeasureMinimum": 0,
        "searchDepth": 3,
        "searchStrategyWidth": 100,
        "maximumSubgroups": 100,
        "nrBins": 7,
        "numericStrategy": NUMERIC_STRATEGIES[strategy],
        "filterSubgroups": False,
        "nrThreads": THREAD_COUNT,
    }
    for name, value in (defaults | parameters).items():
        setattr(search, name, value)
    return search
