"""Temporary directories that are also removed when a signal terminates the process."""

import os
import shutil
import signal
import tempfile
import threading
from contextlib import suppress

# Their default action ends the process without running `finally` blocks or exit hooks.
_SIGNALS = [member for member in signal.Signals if member.name in ("SIGTERM", "SIGHUP")]
# The id of the process that created each directory. A forked child must not remove its parent's.
_owner_ids: dict[str, int] = {}


def _remove_and_terminate(signal_number: int, _frame: object) -> None:
    for path, owner_id in list(_owner_ids.items()):
        if owner_id == os.getpid():
            # Renamed first, so that threads that are still running cannot add files during the removal.
            with suppress(OSError):
                os.rename(path, f"{path}-removed")
                path = f"{path}-removed"
            shutil.rmtree(path, ignore_errors=True)
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
    # Reached only as process 1 of a container, for which the default action is to ignore the signal.
    os._exit(128 + signal_number)


def _update_handlers() -> None:
    """Handle the signals while a directory exists, unless the application handles or ignores them."""
    if threading.current_thread() is threading.main_thread():
        for signal_number in _SIGNALS:
            if signal.getsignal(signal_number) in (signal.SIG_DFL, _remove_and_terminate):
                signal.signal(signal_number, _remove_and_terminate if _owner_ids else signal.SIG_DFL)


class TemporaryDirectory(tempfile.TemporaryDirectory[str]):
    """Use this for every directory that may hold source rows."""

    def __init__(self) -> None:
        super().__init__(prefix="sqlsd-")
        _owner_ids[self.name] = os.getpid()
        _update_handlers()

    def cleanup(self) -> None:
        super().cleanup()
        _owner_ids.pop(self.name, None)
        _update_handlers()
