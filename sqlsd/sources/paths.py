"""Resolves a path or glob pattern to files, and detects their format."""

import glob
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path

from sqlsd.errors import SourceError
from sqlsd.language.quoting import quote_string
from sqlsd.sources.table_formats import DELTA, METADATA_PATTERNS, reject_table_roots
from sqlsd.sources.uris import reject_uri
from sqlsd.utils.names import format_names, format_suggestion

_FORMATS = {
    ".parquet": "Parquet", ".pq": "Parquet",
    ".duckdb": "DuckDB", ".ddb": "DuckDB", ".db": "DuckDB",
    ".sqlite": "SQLite", ".sqlite3": "SQLite", ".db3": "SQLite",
    ".csv": "CSV", ".tsv": "CSV", ".tab": "CSV", ".txt": "CSV",
    ".jsonl": "JSON", ".ndjson": "JSON", ".json": "JSON",
    ".xlsx": "Excel", ".xlsm": "Excel",
    ".arff": "ARFF",
}  # fmt: skip
# Incomplete files, backups, and database files whose locks this process would release by closing them.
_NON_DATA_NAME = re.compile(r"(?i)(\.(tmp|temp|bak|old|part|crc|inprogress.*|_copying_)|[-.](wal|shm)|~)$")


def render_path_list(paths: Iterable[Path]) -> str:
    """Return a SQL list of `paths`, escaped so that DuckDB does not expand them as patterns."""
    return f"[{', '.join(quote_string(glob.escape(str(path))) for path in paths)}]"


def _get_suffix_format(path: Path) -> str | None:
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def _detect_format(path: Path) -> str | None:
    """Return the format that the suffix names. Hive and Trino write Parquet files without one."""
    if (file_format := _get_suffix_format(path)) or _NON_DATA_NAME.search(path.name):
        return file_format
    with suppress(OSError), path.open("rb") as file:
        return "Parquet" if file.read(4) == b"PAR1" else None
    return None


def _is_sqlite(path: Path) -> bool:
    # Closing a file releases all POSIX locks that this process holds on it, so a subprocess reads the header.
    script = "import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read(16))"
    process = subprocess.run([sys.executable, "-I", "-S", "-c", script, path], capture_output=True, check=False)
    return process.stdout == b"SQLite format 3\0"


def _is_writer_metadata(path: Path, pattern: Path) -> bool:
    """Whether a wildcard matched a name such as _temporary or _SUCCESS, which writers use for non-data."""
    literal_count = len(list(takewhile(lambda part: not glob.has_magic(part), pattern.parts)))
    requested = [part for part in pattern.parts[literal_count:] if part[0] in "_."]
    # Such writers produce no text files, so _2024.csv is data.
    parts = path.parts[literal_count : None if _get_suffix_format(path) in ("Parquet", None) else -1]
    return any(
        part[0] in "_." and part != ".." and "=" not in part and not any(fnmatch(part, name) for name in requested)
        for part in parts
    )


def _list_files(path: Path) -> dict[Path, str | None]:
    """Return the data files of a file, a directory or a glob pattern, with their formats."""
    if path.is_file():
        return {path: _detect_format(path)}
    if path.is_dir():
        relative_paths = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
        files = (path / file for file in relative_paths if not _is_writer_metadata(file, Path("**")))
        return {file: "Parquet" for file in files if _detect_format(file) == "Parquet"}
    formats: dict[Path, str | None] = {}
    for match in map(Path, glob.glob(str(path), recursive=True)):
        if not _is_writer_metadata(match, path) and (match.is_file() or _get_suffix_format(match) == "Parquet"):
            formats |= _list_files(match)
    return formats


def _reject_table_files(raw_path: str, directories: Iterable[Path]) -> None:
    """Raise a SourceError if one of `directories` is within a Delta Lake, Iceberg or Hudi table."""

    def format_advice(table_format: str) -> str:
        if table_format == DELTA:
            return "Give that directory as the source, and select rows with `where`."
        return f"{table_format} is not supported: export the table to Parquet, or pass a DataFrame."

    resolved = {directory.resolve() for directory in set(directories)}
    ancestors = sorted(resolved.union(*(directory.parents for directory in resolved)))
    reject_table_roots(raw_path, ancestors, lambda directory, pattern: any(directory.glob(pattern)), format_advice)


@dataclass(frozen=True)
class FileSource:
    # The path or pattern as the user typed it.
    raw_path: str
    paths: tuple[Path, ...]
    format: str

    @classmethod
    def from_path(cls, source: str | os.PathLike[str]) -> FileSource:
        raw_path = os.fspath(source)
        reject_uri(raw_path)
        path = Path(os.path.expanduser(raw_path))
        if any(path.glob(METADATA_PATTERNS[DELTA])):
            return cls(raw_path, (path.absolute(),), DELTA)
        files = _list_files(path)
        parquet_directories = [file.parent for file in files if files[file] == "Parquet"]
        _reject_table_files(raw_path, parquet_directories + [path] * path.is_dir())
        if not files and path.is_dir():
            raise SourceError(
                f'"{raw_path}" is a directory without Parquet files. Name a file, or a pattern such as *.csv.'
            )
        if not files:
            siblings = [file.name for file in path.parent.glob("*") if _get_suffix_format(file)]
            suggestion = f" {format_suggestion(path.name, siblings)}" if siblings else ""
            raise SourceError(f'No file "{raw_path}".{suggestion}')
        file_format, *other_formats = set(files.values())
        if other_formats or file_format is None:
            problem = "matches files of several formats" if other_formats else "has no suffix that names its format"
            raise SourceError(
                f'"{raw_path}" {problem}. The known suffixes are {format_names(_FORMATS, len(_FORMATS))}.'
            )
        if (first_path := next(iter(files))).suffix.lower() == ".db" and _is_sqlite(first_path):
            file_format = "SQLite"
        return cls(raw_path, tuple(sorted(file.absolute() for file in files)), file_format)

    @property
    def is_duckdb(self) -> bool:
        return self.format == "DuckDB"

    def get_single_path(self) -> Path:
        if (count := len(self.paths)) > 1:
            raise SourceError(f'"{self.raw_path}" matches {count} files, but {self.format} is read one file at a time.')
        return self.paths[0]
