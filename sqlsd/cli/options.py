"""Adds the library's options to a command, with the same names and help texts."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import rich_click as click

from sqlsd.cli.parsing import parse_name_list
from sqlsd.cli.targets import TARGET_OPTIONS, build_target
from sqlsd.settings import OPTION_FIELDS, Measure, format_option_help, get_value_type

type Decorator = Callable[[Any], Any]


def _build_click_option(name: str) -> Decorator:
    option, flag = OPTION_FIELDS[name], name.replace("_", "-")
    value_type = get_value_type(option)
    is_list = value_type == Sequence[str]
    choices = ("N", "all") if name in ("top", "sample_size") else option.metadata.get("choices", ())
    return click.option(
        f"--{flag}/--no-{flag}" if value_type is bool else f"--{flag}",
        type=str if is_list or "all" in choices else value_type,
        multiple=is_list,
        default=None,
        metavar="A,B" if is_list else "|".join(choices) or None,
        help=format_option_help(option),
        panel=option.metadata["group"],
    )


def _convert_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that were passed, in the form that the library takes."""
    options: dict[str, Any] = {
        name: parse_name_list(value) if isinstance(value, tuple) else value
        for name, value in arguments.items()
        if value not in (None, ())
    }
    if top := options.get("top"):
        options["top"] = None if top.lower() == "all" else int(top) if top.isdecimal() else top
    if options.get("sample_size", "").isdecimal():
        options["sample_size"] = int(options["sample_size"])
    if options.get("unit", "").lower() in ("none", "false"):
        options["unit"] = False
    if not options.get("measure", "name").isidentifier():
        options["measure"] = Measure(options["measure"])
    return options


def add_options(names: Sequence[str]) -> Decorator:
    """Pass a command the options `names`, and `target`, which is built from the target options."""

    def decorate(command: Any) -> Any:
        @functools.wraps(command)
        def run_command(**arguments: Any) -> None:
            target = build_target(**{name: arguments.pop(name) for name in TARGET_OPTIONS})
            options = _convert_options({name: arguments.pop(name) for name in names})
            command(**arguments, **options, target=target)

        for add_option in reversed([*TARGET_OPTIONS.values(), *map(_build_click_option, names)]):
            add_option(run_command)
        return run_command

    return decorate
