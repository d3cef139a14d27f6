"""Path arguments and atomic file writes."""

import os
import secrets
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from sqlsd.errors import OptionError, StorageError

type PathLike = str | os.PathLike[str]


def write_atomically(location: PathLike, file_kind: str, renderers: Mapping[str, Callable[[], bytes]]) -> None:
    """Write a file completely or not at all. `renderers` maps each allowed suffix to a function for the content."""
    suffixes = " or ".join(renderers)
    if not isinstance(location, str | os.PathLike):
        raise OptionError(f"A {file_kind} needs a file name that ends in {suffixes}, not {location!r}.")
    # Symbolic links are followed, so the suffix of the link's target is checked.
    path = Path(os.path.realpath(os.path.expanduser(location)))
    if path.suffix.lower() not in renderers:
        raise OptionError(f'The file name of a {file_kind} must end in {suffixes}, unlike "{path.name}".')
    temporary_path = path.with_name(f".sqlsd-{secrets.token_hex(8)}")
    try:
        with temporary_path.open("xb") as file:
            file.write(renderers[path.suffix.lower()]())
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    except OSError as error:
        raise StorageError(f'Cannot write "{os.fspath(location)}": {error.strerror}.') from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()
