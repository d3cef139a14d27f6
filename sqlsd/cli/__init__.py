"""The command line. Each command wraps one call of the library, which is imported only when the command runs."""

import atexit
import gc
import io
import os
import sys

from sqlsd.cli.commands import app
from sqlsd.cli.output import print_to_stderr
from sqlsd.errors import Error


def _flush_stdout() -> None:
    try:
        print(end="", flush=True)
    except OSError:
        # Discard the buffered output, or the interpreter fails on it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def main() -> None:
    # Importing pandas creates many objects and no garbage. Collecting less often, and not at exit, saves 10% of
    # the CPU time of `sqlsd mine examples/customers.csv --target churned`.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name="sqlsd")
        finally:
            _flush_stdout()
    except BrokenPipeError:
        sys.exit(1)
    except (Error, OSError) as error:
        print_to_stderr(f"Error: {error}")
        sys.exit(2)
