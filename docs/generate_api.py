"""Writes docs/api.md from the numpydoc docstrings of the public names: python docs/generate_api.py"""

import inspect
import re
from annotationlib import Format
from pathlib import Path

import sqlsd

HEADER = """# API reference

Generated from the docstrings by `python docs/generate_api.py`. The examples assume `import sqlsd` and
`import pandas as pd`, in the repository's root directory."""


def format_section(title, body):
    if title == "Examples":
        return f"```pycon\n{body}\n```"
    if title not in ("Parameters", "Other Parameters", "Attributes", "Returns", "Raises"):
        return f"**{title}**\n\n{body}"
    items = []
    for heading, text in re.findall(r"^(\S.*)((?:\n .*|\n$)*)", body, re.MULTILINE):
        name, _, type_name = heading.partition(" : ")
        items.append(f"- `{name}`{f' ({type_name})' if type_name else ''}: {' '.join(text.split())}")
    return f"**{title}**\n\n" + "\n".join(items)


def format_signature(member):
    """Return the parameters without annotations, which the docstring gives in words."""
    signature = inspect.signature(member, annotation_format=Format.STRING)
    parameters = [item.replace(annotation=item.empty) for item in signature.parameters.values() if item.name != "self"]
    return str(inspect.Signature(parameters))


def format_entry(name, member, level):
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(member), flags=re.MULTILINE)
    blocks = [f"{'#' * level} {name}"]
    if inspect.isfunction(member) or "Parameters" in sections:
        blocks.append(f"`{name}{format_signature(member)}`")
    blocks += [summary.strip(), *map(format_section, sections[::2], map(str.strip, sections[1::2]), strict=True)]
    return "\n\n".join(blocks)


def list_public_members(owner):
    """Return the public methods and properties of a class. Those of targets are for the engine, not for users."""
    if not inspect.isclass(owner) or issubclass(owner, sqlsd.Target):
        return []
    members = [(name, member) for name, member in vars(owner).items() if not name.startswith("_")]
    return [(name, member) for name, member in members if inspect.isfunction(member) or hasattr(member, "__get__")]


def get_group(member):
    if inspect.isfunction(member):
        return "Functions"
    if issubclass(member, sqlsd.Error):
        return "Errors"
    return "Targets and measures" if issubclass(member, sqlsd.Target | sqlsd.Measure) else "Results"


def render_page():
    groups = {"Functions": [], "Results": [], "Targets and measures": [], "Errors": []}
    for name in sorted(sqlsd.__all__, key=lambda name: name not in ("discover", "Result", "Target", "Error")):
        owner = getattr(sqlsd, name)
        entries = groups[get_group(owner)]
        entries.append(format_entry(name, owner, 3))
        entries += [format_entry(f"{name}.{key}", member, 4) for key, member in list_public_members(owner)]
    return (
        "\n\n".join([HEADER, *(f"## {title}\n\n" + "\n\n".join(entries) for title, entries in groups.items())]) + "\n"
    )


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(render_page(), "utf-8")
