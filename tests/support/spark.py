"""A local Spark session that listens on the loopback interface only and writes to one directory."""

import os
import uuid
from contextlib import contextmanager
from unittest.mock import patch

import pyarrow.parquet as pq


@contextmanager
def open_local_session(directory, master="local[2]", settings=()):
    from pyspark.sql import SparkSession

    defaults = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": f"{directory}/warehouse",
    }
    with patch.dict(os.environ, SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="127.0.0.1"):
        session = SparkSession.builder.master(master).config(map=defaults | dict(settings)).getOrCreate()
    try:
        yield session
    finally:
        session.stop()


def read_as_spark_frame(session, table):
    """Convert an Arrow table through Parquet, because createDataFrame would give every timestamp a time zone."""
    path = f"{session.conf.get('spark.sql.warehouse.dir').removeprefix('file:')}-{uuid.uuid4().hex}.parquet"
    pq.write_table(table, path)
    return session.read.parquet(path)


def convert_scala_sequence(sequence):
    return [sequence.apply(index) for index in range(sequence.size())]


def wait_for_metrics(session):
    session.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
