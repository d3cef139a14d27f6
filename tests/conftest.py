import os
import shutil
import signal

import pytest

pytest.register_assert_rewrite("tests.support", "tests.reference")

from sqlsd.backends.duckdb.backend import DuckDBBackend  # noqa: E402
from tests.support.datasets import DATA_DIRECTORY  # noqa: E402
from tests.support.environment import skip_or_fail  # noqa: E402
from tests.support.spark import open_local_session  # noqa: E402

# The engine's queries must not depend on the first two of these settings.
SPARK_SETTINGS = {
    "spark.sql.session.timeZone": "America/New_York",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.shuffle.partitions": "3",
    "spark.driver.memory": "3g",
    # Short runs end before the JVM's optimizing compiler pays off.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
}


def pytest_collection_modifyitems(items):
    """Start the Spark tests first: they take longest, and the other process runs the rest meanwhile."""
    items.sort(key=lambda item: item.path.name != "test_spark.py")


@pytest.fixture(scope="session")
def data_directory():
    """The directory of the papers' data sets."""
    if not DATA_DIRECTORY.is_dir():
        skip_or_fail(f"the papers' data sets are not in {DATA_DIRECTORY}; set SQLSD_DATA")
    return DATA_DIRECTORY


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    """A local Spark session. It ends with the module, because PySpark installs its own SIGINT handler."""
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        skip_or_fail("Spark needs Java, which is not on PATH or in JAVA_HOME")
    previous_handler = signal.getsignal(signal.SIGINT)
    with open_local_session(tmp_path_factory.mktemp("spark"), settings=SPARK_SETTINGS) as session:
        yield session
    signal.signal(signal.SIGINT, previous_handler)


@pytest.fixture(params=["duckdb", "spark"])
def backend(request):
    """Each backend in turn. A module that uses this fixture starts a Spark session."""
    if request.param == "duckdb":
        backend = DuckDBBackend()
    else:
        from sqlsd.backends.spark.backend import SparkBackend

        backend = SparkBackend(request.getfixturevalue("spark").range(1))
    with backend:
        yield backend


@pytest.fixture
def default_sigint_handler():
    """Make SIGINT raise KeyboardInterrupt. A process that a shell starts in the background ignores the signal."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)
