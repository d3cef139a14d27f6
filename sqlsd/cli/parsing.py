"""Parses list arguments of the command line."""

import csv
import re
from collections.abc import Iterable

from sqlsd.errors import OptionError


def parse_name_list(values: Iterable[str]) -> list[str]:
    """Split on commas: `a,b` is two names, and `"a,b"` is one."""
    return [name.strip() for row in csv.reader(values, skipinitialspace=True) for name in row]


def parse_integer_list(option: str, text: str) -> list[int]:
    """Expand ranges: `2-4,8` is 2, 3, 4 and 8."""
    numbers: list[int] = []
    for part in parse_name_list([text]):
        if not (match := re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part)):
            raise OptionError(f"{option} takes integers, such as 4,8 or 2-10, not: {text}")
        numbers += range(int(match[1]), int(match[2] or match[1]) + 1)
    return numbers
