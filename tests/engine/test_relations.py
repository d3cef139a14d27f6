import pandas as pd
import pytest

from sqlsd import QueryError
from sqlsd.backends.base import Workload
from sqlsd.backends.duckdb.backend import DuckDBBackend
from sqlsd.engine.refinement.batch import open_refinement_batch
from sqlsd.engine.refinement.config import TopKRequest
from sqlsd.problem.preparation import open_problem
from sqlsd.settings import Settings
from sqlsd.sources.dispatch import open_source
from tests.support.tables import DESCRIPTORS, TARGETS, make_planted_table

SETTINGS_QUERY = "SELECT name, value FROM duckdb_settings() ORDER BY name"


@pytest.fixture
def duckdb_backend():
    with DuckDBBackend(threads=2, memory_limit="1GB") as backend:
        yield backend


def count_relations(backend):
    return backend.fetch("SELECT count(*) FROM information_schema.tables")[0][0]


def test_relations_with_one_label_are_independent(duckdb_backend):
    first = duckdb_backend.materialize("rows", "SELECT 1 AS x")
    with duckdb_backend.materialize("rows", f"SELECT x + 1 AS x FROM {first}") as second:
        assert duckdb_backend.fetch(f"SELECT * FROM {first}, {second}") == [(1, 2)]
    assert duckdb_backend.fetch(f"FROM {first}") == [(1,)]
    with pytest.raises(QueryError, match=second.name):
        duckdb_backend.fetch(f"FROM {second}")


@pytest.mark.parametrize("row_count", [10, 10_000, 10**9])
def test_session_drops_its_relations_and_restores_settings(duckdb_backend, row_count):
    settings = dict(duckdb_backend.fetch(SETTINGS_QUERY))
    with duckdb_backend.open_session(Workload(row_count, 5, search_sum_count=2)) as session:
        table = session.materialize("table", "SELECT 1 AS x")
        view, frame = session.create_view("view", f"FROM {table}"), session.register("frame", pd.DataFrame({"y": [2]}))
        assert session.fetch(f"SELECT x, y FROM {view}, {frame}") == [(1, 2)]
        assert "join_order" in dict(session.fetch(SETTINGS_QUERY))["disabled_optimizers"]
    assert count_relations(duckdb_backend) == 0
    changed_names = {name for name, value in duckdb_backend.fetch(SETTINGS_QUERY) if settings[name] != value}
    assert changed_names <= {"search_path"}


def test_refinement_batches_can_be_open_together():
    settings, request = Settings(columns=DESCRIPTORS, prune=False), TopKRequest(5, 10)
    with open_source(make_planted_table(), settings) as source:
        relation_count = count_relations(source.backend)
        with open_problem(source, TARGETS["binary"], settings) as problem:
            config = problem.build_refinement_config(settings)
            with open_refinement_batch(config, [problem.root]) as batch:
                expected = batch.find_best(request)
            with open_refinement_batch(config, [problem.root]) as older, open_refinement_batch(config, expected):
                assert older.find_best(request) == expected
        assert count_relations(source.backend) == relation_count
