"""A sample of the top-1 qualities of Meeng and Knobbe (2021). benchmarks/published.py checks all of them."""

from tests.support.datasets import read_published_cells, reproduce_cells
from tests.support.environment import requires_datasets


@requires_datasets
def test_top_quality_matches_published_cell_for_each_strategy():
    cells = read_published_cells().query("confirmed == 'yes' and dataset not in ['adult', 'communities', 'covertype']")
    sample = reproduce_cells(cells.groupby("strategy").sample(1, random_state=0))
    assert len(sample) == 10
    assert sample[~sample.agrees].to_dict("records") == []
