"""Runs the command line in the test's process."""

import pytest

from sqlsd.cli import main


def run_cli(arguments, monkeypatch, capsys):
    """Run `sqlsd` with `arguments`, and return the exit status, standard output and standard error."""
    monkeypatch.setattr("sys.argv", ["sqlsd", *arguments])
    with pytest.raises(SystemExit) as exit_info:
        main()
    return exit_info.value.code, *capsys.readouterr()
