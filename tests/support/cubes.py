"""A cube with an actual and a forecast per cell, in which some slices fall short."""

import numpy as np
import pandas as pd

import sqlsd
from tests.support.simulation import select_rows

DIMENSIONS = {"region": 10, "product": 12, "channel": 10, "device": 8, "tier": 5}


def make_cube(seed, dimensions=DIMENSIONS):
    """Return the cube, and a row mask for each of one to three disjoint causes of one to three conditions."""
    rng = np.random.default_rng(seed)
    levels = [[f"{name[0]}{index}" for index in range(count)] for name, count in dimensions.items()]
    cube = pd.MultiIndex.from_product(levels, names=list(dimensions)).to_frame(index=False)
    cube["forecast"] = rng.lognormal(4, 1.2, len(cube))
    cube["actual"], masks = cube.forecast * rng.normal(1, 0.1, len(cube)), []
    for _ in range(rng.integers(1, 4)):
        names = rng.choice(list(dimensions), rng.integers(1, 4), replace=False)
        mask = np.all([cube[name] == rng.choice(cube[name].unique()) for name in names], axis=0)
        if not any((mask & other).sum() > min(mask.sum(), other.sum()) / 4 for other in masks):
            cube.loc[mask, "actual"] *= rng.uniform(0.2, 0.7)
            masks.append(mask)
    return cube, masks


def compute_cube_f1(seed, dimensions=DIMENSIONS):
    """A significant finding is right if it selects exactly the cells of a cause."""
    cube, masks = make_cube(seed, dimensions)
    findings = sqlsd.discover(cube, "sum(actual) / sum(forecast)").subgroups.query("significant")
    selections = [select_rows(cube, predicate) for predicate in findings.predicate]
    right_count = sum(any((selection == mask).all() for selection in selections) for mask in masks)
    return 2 * right_count / (len(selections) + len(masks))
