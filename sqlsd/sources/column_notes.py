"""Notes that quote a column's values only if the run uses that column."""

from collections.abc import Callable, Collection, Iterable


class ColumnNote(str):
    """A note's text, which `redact_notes` can render again for fewer columns."""

    # Takes the names of the columns whose values may be quoted.
    render: Callable[[Collection[str]], str]

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """A copy or pickle is plain text, without the unredacted values that `render` holds."""
        return str, (str(self),)


def build_note(render: Callable[[Collection[str]], str], column_names: Collection[str]) -> ColumnNote:
    note = ColumnNote(render(column_names))
    note.render = lambda used_names: render([name for name in column_names if name in used_names])
    return note


def build_column_note(column_name: str, start: str, quotation: str, end: str = ".") -> ColumnNote:
    """Concatenate the three parts. `quotation` contains the values, and is omitted on redaction."""
    return build_note(lambda names: f"{start}{quotation if names else ''}{end}", [column_name])


def redact_notes(notes: Iterable[str], used_names: Collection[str]) -> list[str]:
    """Return `notes` without the values of any column outside `used_names`."""
    redacted = (build_note(note.render, used_names) if isinstance(note, ColumnNote) else note for note in notes)
    return [note for note in redacted if note]
