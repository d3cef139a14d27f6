"""Paths, and marks for the tests that need more than the Python packages."""

import os
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parents[2]

requires_datasets = pytest.mark.usefixtures("data_directory")


def skip_or_fail(reason):
    """Skip the test because a prerequisite is missing. With CI=true, fail it, so that CI cannot skip unnoticed."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(f"{reason} (required because CI=true)", pytrace=False)
    pytest.skip(reason)


def mark_thorough(*parameters):
    """Return a parameter set that runs only with `-m thorough`."""
    return pytest.param(*parameters, marks=pytest.mark.thorough)
