"""Decodes a file, which may be gzipped, and detects its encoding."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from sqlsd.errors import OptionError, SourceError

# A few accented letters cannot distinguish code pages, so only the most common one is read without `encoding`.
_DEFAULT_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_OTHER_ENCODINGS = [*(f"cp{page}" for page in (1250, 1251, 1253, 1254, 1255, 1256, 1257, 932, 949)), "gb18030"]
# On short Western European text, chardet rates other code pages up to twice as high as cp1252.
_MAX_CONFIDENCE_RATIO = 2.5
_MAX_SYMBOL_CONFIDENCE = 0.03
_SAMPLE_BYTES = 2**16


@contextmanager
def _open_binary(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        raise SourceError(f'Cannot read "{path.name}": {error}') from error


def _read_non_ascii_chunks(path: Path) -> Iterator[bytes]:
    """Yield the chunks of whole lines that are evidence of the encoding, which ASCII is not."""
    with _open_binary(path) as stream:
        while chunk := stream.read(_SAMPLE_BYTES) + stream.readline():
            if b"\0" in chunk:
                # In UTF-16, a line break has a second byte.
                yield chunk + stream.read(len(chunk) % 2)
            elif not chunk.isascii():
                yield chunk


def _has_utf8_line(path: Path) -> bool:
    """Whether a line is UTF-8 beyond ASCII, which any code page would garble."""
    return any(
        not line.isascii() and "\ufffd" not in line
        for chunk in _read_non_ascii_chunks(path)
        if not chunk.decode(errors="ignore").isascii()
        for line in chunk.decode(errors="replace").splitlines()
    )


def _detect_encoding(path: Path) -> str:
    import chardet

    sample = next(_read_non_ascii_chunks(path), b"")
    if b"\0" not in sample:
        # Numbers and English column values would dilute the evidence.
        sample = b" ".join(word for word in re.split(rb"[\s,;]", sample) if not word.isascii())
    confidences = {
        codecs.lookup(result["encoding"]).name: result["confidence"]
        for result in chardet.detect_all(
            sample, ignore_threshold=True, include_encodings=_DEFAULT_ENCODINGS + _OTHER_ENCODINGS
        )
        if result["encoding"]
    }
    best = next(iter(confidences), "")
    if best.startswith("utf"):
        return best
    if _has_utf8_line(path):
        # Reading it will fail at the first line in another encoding.
        return "utf-8"
    cp1252_text = sample.decode("cp1252", "replace")
    # Symbols such as £ and ° are weak evidence of a language, so chardet may rate any code page first.
    has_only_symbols = not any(map(str.isalpha, re.sub("[ -~µ]", "", cp1252_text)))
    limit = max(_MAX_CONFIDENCE_RATIO * confidences.get("cp1252", 0), _MAX_SYMBOL_CONFIDENCE * has_only_symbols)
    if best and (confidences[best] <= limit or sample.decode(best, "replace") == cp1252_text):
        return "cp1252"
    raise SourceError(f'"{path.name}" is not UTF-8, and does not look like cp1252. Set `encoding`, such as cp1250.')


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    notes: tuple[str, ...] = ()

    @classmethod
    def from_path(cls, path: Path, encoding: str | None) -> TextFile:
        if encoding is not None:
            try:
                "a".encode(encoding)
            except LookupError, UnicodeError:
                raise OptionError(f'No encoding "{encoding}". Common ones are utf-8, cp1252 and utf-16.') from None
            return cls(path, encoding)
        name = _detect_encoding(path)
        note = f'"{path.name}" is read as {name}. If letters look wrong, set `encoding`.'
        return cls(path, name, () if name.startswith("utf-8") else (note,))

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Open the text without a byte-order mark, and with every line ending in \\n."""
        try:
            with _open_binary(self.path) as stream, io.TextIOWrapper(stream, self.encoding) as text:
                if text.read(1) != "\ufeff":
                    text.seek(0)
                yield text
        except UnicodeError as error:
            raise SourceError(
                f'"{self.path.name}", line {self._find_first_invalid_line():,} is not {self.encoding} text. '
                "Set `encoding` to the one that the file was saved in, or correct the line if it mixes two."
            ) from error

    def _find_first_invalid_line(self) -> int:
        with _open_binary(self.path) as stream, io.TextIOWrapper(stream, self.encoding, "replace") as text:
            try:
                return next((number for number, line in enumerate(text, start=1) if "\ufffd" in line), 1)
            except UnicodeError:
                # UTF-16 without its byte-order mark.
                return 1

    def read_lines(self) -> Iterator[str]:
        with self.open() as text:
            for line in text:
                # Fixed-width exports pad with NUL.
                yield line.replace("\0", "")
