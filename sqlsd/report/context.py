"""Builds the variables of the report's template."""

import json
from typing import Any

import numpy as np
import pandas as pd

from sqlsd.plots.comparisons import format_headline_sentence, format_size
from sqlsd.plots.result_view import ResultView
from sqlsd.plots.text import format_percent
from sqlsd.report.images import (
    render_null_distribution_image,
    render_overview_image,
    render_subgroup_images,
    render_waterfall_image,
)
from sqlsd.report.text import format_summary
from sqlsd.results.formatting import LEAK_MARK, list_search_alerts, list_significance_alerts
from sqlsd.results.profiles import PROFILED_SUBGROUP_COUNT
from sqlsd.settings import OPTION_FIELDS, format_option_help

# A longer table makes the page slow.
MAX_LISTED_SUBGROUPS = 1000
_MAX_HIGHLIGHTS = 3


def _build_subgroups(view: ResultView) -> list[dict[str, Any]]:
    subgroups = view.subgroups.head(MAX_LISTED_SUBGROUPS)
    # The script sorts by these integers, so that it does not parse formatted values.
    sort_keys = {}
    for column, formatted in view.columns.items():
        values = subgroups[column.name].str.casefold() if formatted.is_text else subgroups[column.name]
        sort_keys[column.name] = ["" if pd.isna(key) else int(key) for key in values.rank(method="min")]
    return [
        {
            "rank": rank,
            "description": subgroup["description"],
            "predicate": subgroup["predicate"],
            "is_insignificant": view.is_insignificant.iloc[rank - 1],
            "is_leak": subgroup.get("is_leak") is True,
            "cells": view.get_cells(rank),
            "sort_keys": {name: keys[rank - 1] for name, keys in sort_keys.items()},
            "size_text": format_size(view, rank),
            "sentence": format_headline_sentence(view, rank),
            "images": render_subgroup_images(view, rank) if rank <= PROFILED_SUBGROUP_COUNT else [],
        }
        for rank, subgroup in enumerate(subgroups.to_dict("records"), start=1)
    ]


def _build_overlaps(view: ResultView) -> list[list[dict[str, Any]]]:
    """Return, for each profiled subgroup, its share that lies in each of the others."""
    sizes, pairs = view.subgroups["size"].head(PROFILED_SUBGROUP_COUNT).tolist(), view.tables.frames["overlaps"]
    matrix = np.zeros((len(sizes), len(sizes)), dtype=np.int64)
    matrix[pairs["rank"] - 1, pairs.other_rank - 1] = pairs["size"]
    return [
        [{"size": f"{n:,}", "share": round(n / size, 2), "text": format_percent(n / size, 0)} for n in overlap_sizes]
        for size, overlap_sizes in zip(sizes, (matrix + matrix.T).tolist(), strict=True)
    ]


def _build_settings(view: ResultView) -> list[dict[str, Any]]:
    """List the options that have a value. For `measure`, `direction` and `strategy`, that is the resolved value."""
    settings = []
    for option in OPTION_FIELDS.values():
        requested = view.settings.get(option.name, option.default)
        value = view.run[option.name] if option.name in ("measure", "direction", "strategy") else requested
        if (is_changed := requested != option.default) or value is not None:
            text = ", ".join(value) if isinstance(value, list) else str(value)
            help_text = format_option_help(option, include_default=False)
            settings.append({"name": option.name, "value": text, "is_changed": is_changed, "help": help_text})
    return settings


def build_context(view: ResultView) -> dict[str, Any]:
    subgroups, source_columns = _build_subgroups(view), view.tables.frames["columns"]
    is_used = source_columns.used.astype(bool)
    return {
        "run": view.run,
        "heading": view.heading,
        "alerts": [*list_significance_alerts(view.tables), *list_search_alerts(view.tables)],
        "leak_mark": LEAK_MARK,
        "summary": format_summary(view),
        "highlights": [subgroup for subgroup in subgroups if not subgroup["is_insignificant"]][:_MAX_HIGHLIGHTS],
        "overview": render_overview_image(view),
        "waterfall": render_waterfall_image(view),
        "null_distribution": render_null_distribution_image(view),
        "columns": list(view.columns),
        "subgroups": subgroups,
        "subgroup_count": len(view.subgroups),
        "profiled_count": PROFILED_SUBGROUP_COUNT,
        "overlaps": _build_overlaps(view),
        "notes": json.loads(view.run["notes"]),
        "settings": _build_settings(view),
        "used_columns": source_columns.column[is_used].tolist(),
        "unused_columns": list(zip(source_columns.column[~is_used], source_columns.reason[~is_used], strict=True)),
    }
