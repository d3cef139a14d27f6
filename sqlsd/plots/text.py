"""Wraps, truncates and formats text for charts."""

import re

from sqlsd.results.display import escape_control_characters


def _escape_for_svg(text: str) -> str:
    # XML cannot represent U+FFFE and U+FFFF.
    return escape_control_characters(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


def wrap_text(text: str, width: int, max_lines: int) -> list[str]:
    """Break between a description's conditions if they fit in `width`, and never inside a word."""
    lines = [""]
    for condition in re.split(r" (?=AND )", _escape_for_svg(text)):
        for token in [condition] if len(condition) <= width else condition.split():
            token = truncate_text(token, width)
            if not lines[-1]:
                lines[-1] = token
            elif len(lines[-1]) + len(token) < width:
                lines[-1] += f" {token}"
            else:
                lines.append(token)
    if len(lines) > max_lines:
        lines[max_lines - 1 :] = [lines[max_lines - 1][: width - 1] + "…"]
    return lines


def truncate_text(text: str, width: int) -> str:
    """Elide the middle, since names with a common prefix differ at the end."""
    text, suffix_length = _escape_for_svg(text), width // 3
    return text if len(text) <= width else f"{text[: width - suffix_length - 1]}…{text[-suffix_length:]}"


def abbreviate_order(order: str) -> str:
    """Keep the first five and last two tie groups of an order that has more than ten."""
    tie_groups = order.split(" > ")
    return order if len(tie_groups) <= 10 else " > ".join([*tie_groups[:5], "…", *tie_groups[-2:]])


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_percent(share: float, decimals: int = 1) -> str:
    """Format a share so that only exactly 0 and 1 become 0% and 100%."""
    min_share = 0.01 / 10**decimals
    clamped = min(max(share, min_share), 1 - min_share) if 0 < share < 1 else share
    sign = "<" if clamped > share else ">" if clamped < share else ""
    return f"{sign}{round(100 * clamped, decimals):g}%"
