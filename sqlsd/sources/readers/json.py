"""JSON Lines, and a JSON array of objects."""

import json
import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

from sqlsd.backends.base import Backend
from sqlsd.errors import SourceError
from sqlsd.settings import Settings
from sqlsd.sources.readers.fields import format_field
from sqlsd.sources.readers.staging import Record, SourceLocation, StagedFile, materialize_records
from sqlsd.sources.readers.text_file import TextFile

# Objects that use data as keys would make a column of every value.
_MAX_KEY_COUNT = 10_000
_TRAILING_COMMA = re.compile(r",\s*+(?:[]}]|$)")
# Strings are matched too, so that a comma within them stays.
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+(?:[]}]|$))')


def _parse_json(text: str, file: TextFile, first_line: int) -> Any:
    if _TRAILING_COMMA.search(text):
        text = _STRING_OR_TRAILING_COMMA.sub(lambda match: match[1] or " ", text)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise SourceError(
            f"{SourceLocation(file.path.name).format_row(first_line + error.lineno - 1)} is not valid JSON: "
            f"{error.msg} at character {error.colno}. Give one object per line, or one array of objects."
        ) from error


def _read_lines(file: TextFile) -> Iterator[str]:
    """Comments and Markdown code fences become empty lines."""
    return ("\n" if line.lstrip().startswith(("//", "```")) else line for line in file.read_lines())


def _read_items(file: TextFile, is_array: bool) -> Iterator[tuple[int, Any]]:
    if is_array:
        return enumerate(_parse_json("".join(_read_lines(file)), file, 1), start=1)
    lines = enumerate(map(str.strip, _read_lines(file)), start=1)
    return ((number, _parse_json(line, file, number)) for number, line in lines if line)


def _flatten_object(item: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in item.items():
        if isinstance(value, dict):
            yield from _flatten_object(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def read_file(backend: Backend, path: Path, settings: Settings) -> StagedFile:
    file = TextFile.from_path(path, settings.encoding)
    is_array = next(filter(None, map(str.strip, _read_lines(file))), "").startswith("[")
    location = SourceLocation(path.name, "item" if is_array else "line")
    names: list[str] = []
    indexes: dict[str, int] = {}
    text_indexes: set[int] = set()

    def add_key(new_key: str, item_keys: Container[str]) -> int:
        # "Age" and "age" are one column, unless an object has both.
        matches = (index for key, index in indexes.items() if key.lower() == new_key.lower() and key not in item_keys)
        index = indexes[new_key] = next(matches, len(names))
        if index == len(names):
            if index == _MAX_KEY_COUNT:
                raise SourceError(f"{location} has over {_MAX_KEY_COUNT:,} distinct keys, so it is not a table.")
            names.append(new_key)
        return index

    def read_records() -> Iterator[Record]:
        for number, item in _read_items(file, is_array):
            if not isinstance(item, dict):
                raise SourceError(f'{location.format_row(number)} is not an object such as {{"name": "value"}}.')
            values = dict(_flatten_object(item))
            fields = {
                indexes[key] if key in indexes else add_key(key, values): format_field(values[key]) for key in values
            }
            if len(fields) < len(values):
                raise SourceError(
                    f"{location.format_row(number)} has a key twice, in different letter case. Rename one."
                )
            text_indexes.update(indexes[key] for key, value in values.items() if isinstance(value, str))
            yield number, [fields.get(index, "") for index in range(len(names))]

    relation = materialize_records(backend, read_records())
    if not names:
        raise SourceError(f"{location} is empty.")
    return StagedFile(relation, location, names, read_records, text_indexes, file.notes)
