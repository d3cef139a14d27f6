"""Import guard for optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlsd.errors import Error


@contextmanager
def require_extra(extra: str, feature: str) -> Iterator[None]:
    """Raise an Error that names `extra` if an import in the block fails."""
    try:
        yield
    except ModuleNotFoundError as cause:
        raise Error(
            f'{feature} needs the package {cause.name}. In the sqlsd directory, run: pip install ".[{extra}]"'
        ) from cause
