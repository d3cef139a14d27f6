"""A type that marks SQL from a result file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UntrustedSql:
    """SQL that only `parse_row_expression` unwraps, and only with the allowlist check.

    It is not a `str`: string operations raise, and its formatted form is a syntax error, so neither can run it.
    """

    unchecked_text: str

    def __repr__(self) -> str:
        return f"<untrusted: {self.unchecked_text}>"


def join_conditions(*conditions: str | UntrustedSql) -> str | UntrustedSql:
    """Return the conjunction of `conditions`, which is untrusted if any of them is."""
    if len(conditions) == 1:
        return conditions[0]
    texts = (operand.unchecked_text if isinstance(operand, UntrustedSql) else operand for operand in conditions)
    conjunction = " AND ".join(f"({text})" for text in texts) or "1 = 1"
    return UntrustedSql(conjunction) if UntrustedSql in map(type, conditions) else conjunction
