"""A study's rows in a result file. They are written periodically, so that the study can resume."""

import json
from collections.abc import Iterable, Mapping

import pandas as pd

from sqlsd.errors import StorageError
from sqlsd.results.schema import FORMAT_VERSION, build_frame
from sqlsd.results.storage.duckdb import check_writable, read_rows, replace_rows
from sqlsd.results.storage.validation import translate_corruption_errors
from sqlsd.utils.files import PathLike

_ID_COLUMNS = ["task", "search", "strategy", "bins", "depth"]
_RESULT_COLUMNS = [*_ID_COLUMNS, "top1", "top10", "entropy", "seconds", "qualities"]
_TASK_COLUMNS = ["task", "target", "measure", "settings", "fingerprint", "format_version"]


class StudyCheckpoint:
    """Result rows by run id, which is a tuple of the `_ID_COLUMNS`. Without a path, nothing is stored."""

    def __init__(self, path: PathLike | None, name: str) -> None:
        self._path, self._name = path, name
        self._results: dict[tuple, tuple] = {}
        self._tasks: dict[str, tuple] = {}
        if path is not None:
            check_writable(path, None)
            stored = read_rows(path, name, {"study_results": _RESULT_COLUMNS, "study_tasks": _TASK_COLUMNS})
            self._results = {row[: len(_ID_COLUMNS)]: row for row in stored["study_results"]}
            self._tasks = {row[0]: row for row in stored["study_tasks"]}
            with translate_corruption_errors():
                for qualities in self.build_results_frame().qualities:
                    if not all(isinstance(quality, int | float) for quality in json.loads(qualities)):
                        raise ValueError("study_results.qualities is not a list of numbers")

    def start_task(self, task: str, task_fingerprint: Iterable[str]) -> None:
        """Raise StorageError if `task` was stored with another fingerprint, since its rows would not apply."""
        row = (task, *task_fingerprint, FORMAT_VERSION)
        if self._tasks.setdefault(task, row) != row:
            raise StorageError(
                f'The study "{self._name}" was started on {task} with other data or settings. Choose another name.'
            )

    def __contains__(self, run_id: tuple) -> bool:
        return run_id in self._results

    def add_result(self, row: tuple) -> None:
        self._results[row[: len(_ID_COLUMNS)]] = row

    def build_results_frame(self, run_ids: Iterable[tuple] | None = None) -> pd.DataFrame:
        """Return the finished runs among `run_ids`, or all if it is None."""
        run_ids = self._results if run_ids is None else run_ids
        return build_frame(_RESULT_COLUMNS, (self._results[run_id] for run_id in run_ids if run_id in self))

    def write_tables(self, summaries: Mapping[str, pd.DataFrame] | None = None) -> None:
        if self._path is not None:
            tasks = build_frame(_TASK_COLUMNS, self._tasks.values())
            frames = {"study_tasks": tasks, "study_results": self.build_results_frame(), **(summaries or {})}
            replace_rows(self._path, self._name, frames)
