"""The relations that a source creates, and the name `source` in a user's SQL."""

import pandas as pd
import pytest

import sqlsd
from sqlsd.settings import Settings
from sqlsd.sources.dispatch import open_source, resolve_source
from tests.support.files import write_file

FRAME = pd.DataFrame({"x": range(40), "group": list("ab") * 20, "y": range(40)})
MEAN_QUERY = "(SELECT avg(source.x) FROM source)"


@pytest.mark.parametrize("query", [None, "SELECT a FROM source"])
@pytest.mark.parametrize("source_format", ["tsv", "pandas"])
def test_open_source_drops_intermediate_relations(tmp_path, source_format, query):
    write_file(tmp_path, "a\tb\n1\t2\n", "1.tsv")
    write_file(tmp_path, 'a\tb\n1\t"never closed\n2\tx\n', "2.tsv")
    source = tmp_path / "*.tsv" if source_format == "tsv" else pd.DataFrame({"a": ["1", "NA"]})
    settings = Settings(query=query)
    with open_source(resolve_source(source, settings), settings) as session:
        assert session.backend.fetch("SELECT table_name FROM information_schema.tables") == [(str(session.relation),)]


@pytest.mark.parametrize("query", [None, "SELECT source.* FROM source"])
def test_user_expressions_refer_to_table_as_source(query):
    target = f"y > {MEAN_QUERY}"
    options = {"where": f"source.x + 10 > {MEAN_QUERY}", "weight": "(SELECT count(*) FROM source) / 20", "query": query}
    evaluated = sqlsd.evaluate(FRAME, target, f"source.x < {MEAN_QUERY} + 10", **options)
    assert (evaluated["size"][0], evaluated["rate"][0]) == (40, 0.5)
    result = sqlsd.discover(FRAME, target, depth=1, direction="high", **options)
    assert len(result.data) == 30
    assert len(result[0].rows()) == 20
