"""Runs a search under the user's control: a progress bar, a time limit and Ctrl-C."""

import sys
import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Self

from sqlsd.backends.base import Backend
from sqlsd.settings import Settings

if TYPE_CHECKING:
    from rich.progress import Progress

_PROGRESS_DELAY_SECONDS = 1.0
_POLL_INTERVAL_SECONDS = 0.05


class SearchAbortedError(Exception):
    """A search gives up early. The message names what stopped it."""


class RunMonitor:
    """A monitor thread draws the progress, and interrupts the database once time is up."""

    def __init__(self, settings: Settings) -> None:
        self._start = time.monotonic()
        self._time_limit = settings.time_limit
        self._shows_progress = sys.stderr.isatty() if settings.progress is None else settings.progress
        self._stage, self._progress = "Reading", 0.0
        self._interruptible_backend: Backend | None = None
        self._lock = threading.Lock()
        self._stop_event = threading.Event()
        self._monitor_thread = threading.Thread(target=self._monitor_run, daemon=True)
        # Why the work stopped early, if it did.
        self.stopped_by: str | None = None

    def __enter__(self) -> Self:
        if self._shows_progress or self._time_limit is not None:
            self._monitor_thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop_event.set()
        if self._monitor_thread.is_alive():
            self._monitor_thread.join()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def _is_timed_out(self) -> bool:
        return self._time_limit is not None and self.seconds >= self._time_limit

    def run_stage(self, stage: str, steps: Generator[float], backend: Backend) -> bool:
        """Return whether `steps` ran to the end. The time limit spares the first step, so that there is a result."""
        self._stage, self._progress = stage, 0.0
        with suppress(KeyboardInterrupt), closing(steps):
            try:
                for self._progress in steps:
                    if self._is_timed_out():
                        break
                    self._interruptible_backend = backend
                else:
                    return True
            except SearchAbortedError as cause:
                self.stopped_by = str(cause)
                return False
            finally:
                with self._lock:
                    self._interruptible_backend = None
        self.stopped_by = "the time limit" if self._is_timed_out() else "Ctrl-C"
        return False

    def _monitor_run(self) -> None:
        bar: Progress | None = None
        while not self._stop_event.wait(_POLL_INTERVAL_SECONDS):
            with self._lock:
                if self._interruptible_backend and self._is_timed_out():
                    self._interruptible_backend.interrupt()
            if self._shows_progress and self.seconds > _PROGRESS_DELAY_SECONDS:
                bar = bar or _start_progress_bar()
                bar.update(bar.task_ids[0], description=self._stage, completed=self._progress)
        if bar:
            bar.stop()


def _start_progress_bar() -> Progress:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn

    console = Console(stderr=True)
    bar = Progress(
        SpinnerColumn(),
        *Progress.get_default_columns(),
        console=console,
        transient=True,
        speed_estimate_period=3600,
    )
    bar.add_task("", total=1)
    bar.start()
    return bar
