"""A table with markup in its names and values, and helpers that inspect its charts."""

import functools
from xml.etree import ElementTree

import numpy as np
import pandas as pd

import sqlsd
from sqlsd.results.schema import ResultTables

# Every name and value is syntax in HTML, Jinja, JavaScript or Vega.
GROUP, PLANTED_VALUE = "<b>a.b[0]", "</script><script>alert(1)</script>"
FLAG, X, Y, CLASS = "{{ 7*7 }}", "datum['x'] \"q\" \\", "${y} & </svg>", "<img src=x>"
LABELS = ["__proto__", "constructor", "a.b[0]'\"", "<i>{{x}}"]
MARKUP_TARGETS = {
    "binary": sqlsd.Binary(FLAG),
    "numeric": sqlsd.Numeric(Y),
    "distribution": sqlsd.Distribution(Y),
    "ranking": sqlsd.Ranking(LABELS),
    "consensus_tau": sqlsd.Distribution(sqlsd.Ranking(LABELS)),
    "categorical": sqlsd.Categorical(CLASS),
    "correlation": sqlsd.Correlation(X, Y),
    "regression": sqlsd.Regression(Y, X),
    "change": sqlsd.Change(Y, test="arm = '<B>'", control="arm = '<A>'"),
}
_ALLOWED_SVG_TAGS = {"svg", "g", "rect", "path", "line", "text", "tspan", "defs", "clipPath", "linearGradient", "stop"}


@functools.cache
def make_markup_table(row_count=400):
    """Return a table in which every target of MARKUP_TARGETS is exceptional where GROUP equals PLANTED_VALUE."""
    rng = np.random.default_rng(0)
    is_planted, x, arm = (
        np.arange(row_count) % 4 == 0,
        rng.normal(size=row_count),
        rng.choice(["<A>", "<B>"], row_count),
    )
    scores = rng.normal(size=(row_count, len(LABELS))) + np.arange(len(LABELS))
    scores[is_planted, -1] -= 6
    return pd.DataFrame(
        {
            "secret": [f"private-{index}" for index in range(row_count)],
            GROUP: np.where(
                is_planted, PLANTED_VALUE, rng.choice(["two\r\nlines\x1b\u2028\uffff", "plain"], row_count)
            ),
            "noise": rng.integers(0, 40, row_count),
            "arm": arm,
            FLAG: rng.random(row_count) < np.where(is_planted, 0.8, 0.2),
            X: x,
            Y: rng.normal(size=row_count) + is_planted * (2 * x + 4 * (arm == "<B>")),
            CLASS: np.where(is_planted, LABELS[0], rng.choice(LABELS, row_count)),
            **dict(zip(LABELS, scores.T, strict=True)),
        }
    )


def select_planted_rows():
    table = make_markup_table()
    return table[table[GROUP] == PLANTED_VALUE]


@functools.cache
def discover_cached(kind, **options):
    defaults = {"columns": [GROUP, "noise"], "depth": 1, "prune": False, "top": 2, "max_size": 0.3}
    return sqlsd.discover(make_markup_table(), MARKUP_TARGETS[kind], **defaults | options)


def replace_subgroups(result, subgroups):
    return ResultTables(result._tables.run, {**result._tables.frames, "subgroups": subgroups})


def extract_svg_text(svg):
    """Return the text of an SVG document, and assert that it is well-formed and has only shapes and text."""
    elements = list(ElementTree.fromstring(svg).iter())
    assert {element.tag.rpartition("}")[2] for element in elements} <= _ALLOWED_SVG_TAGS
    assert not any("NaN" in value for element in elements for value in element.attrib.values())
    return " ".join(element.text for element in elements if element.text)


def extract_chart_text(chart):
    return extract_svg_text(chart.svg())
