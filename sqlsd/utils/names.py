"""Case-insensitive lookup of names, and suggestions for unknown ones."""

from collections.abc import Iterable
from difflib import get_close_matches

from sqlsd.errors import Error, OptionError


def format_names(names: Iterable[object], max_count: int = 12) -> str:
    quoted = [f'"{name}"' for name in names]
    suffix = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + suffix


def format_suggestion(name: object, valid_names: Iterable[str]) -> str:
    """Return a sentence that lists the valid names closest to `name`, or all of them if none is close."""
    by_lowercase = {valid_name.lower(): valid_name for valid_name in valid_names}
    if matches := get_close_matches(str(name).lower(), by_lowercase, n=3):
        return "Did you mean " + " or ".join(f'"{by_lowercase[match]}"' for match in matches) + "?"
    return f"Choose from {format_names(by_lowercase.values())}." if by_lowercase else "There are none."


def find_name(name: object, valid_names: Iterable[str], kind: str, error: type[Error] = OptionError) -> str:
    """Return the valid name that equals `name`, ignoring letter case as SQL does, or raise `error`."""
    valid_names = list(valid_names)
    matches = [valid_name for valid_name in valid_names if valid_name.lower() == str(name).lower()]
    if not matches:
        raise error(f'No {kind} "{name}". {format_suggestion(name, valid_names)}')
    return str(name) if name in matches else matches[0]
