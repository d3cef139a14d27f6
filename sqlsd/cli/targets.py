"""The options that select a target, from the `CommandLineForm` that each target declares."""

import inspect
import re
from collections.abc import Iterable
from typing import Any

import rich_click as click

from sqlsd.cli.parsing import parse_name_list
from sqlsd.errors import OptionError
from sqlsd.targets.presentation import CommandLineForm
from sqlsd.targets.registry import TARGET_CLASSES, get_target_class
from sqlsd.utils.names import find_name


def _get_forms() -> dict[str, CommandLineForm]:
    return {kind.lower(): target_class.command_line for kind, target_class in TARGET_CLASSES.items()}


def _list_kinds() -> list[str]:
    return [kind for kind, form in _get_forms().items() if form.is_kind]


def _join_flags(names: Iterable[str], separator: str = " and ") -> str:
    return separator.join(f"--{name}" for name in names)


_OPTION_HELP = {
    "target": ("SQL", "A column, or SQL such as \"status = 'lost'\"."),
    "kind": ("KIND", f"What the target is, if not as its type says: {', '.join(_list_kinds())}."),
    **{name: option for form in _get_forms().values() for name, option in form.options.items()},
}
TARGET_OPTIONS = {
    name: click.option(
        f"--{name}", type=float if metavar == "NUMBER" else str, metavar=metavar, help=text, panel="Target"
    )
    for name, (metavar, text) in _OPTION_HELP.items()
}


def require_target(target: Any) -> Any:
    if target is None:
        *names, last_name = dict.fromkeys(form.main_option for form in _get_forms().values())
        raise OptionError(f"Name a target with {_join_flags(names, ', ')} or --{last_name}.")
    return target


def _select_kind(given: dict[str, Any], forms: dict[str, CommandLineForm]) -> str:
    """Return the kind that an option other than --kind selects, or "". Main options take precedence."""
    for kind, form in forms.items():
        if form.main_option != "target" and form.main_option in given:
            return kind
    if "target" not in given:
        names = dict.fromkeys(form.main_option for form in forms.values() if form.options.keys() - {form.main_option})
        raise OptionError(f"{_join_flags(sorted(given))} needs {_join_flags(names, ' or ')}.")
    kinds = [kind for kind, form in forms.items() if form.main_option in given and form.options.keys() & given]
    return kinds[-1] if kinds else ""


def _construct_target(kind: str, form: CommandLineForm, given: dict[str, Any]) -> Any:
    target_class, text = get_target_class(kind), given[form.main_option]
    arguments: Any = [text if form.main_option == "target" else parse_name_list([text])]
    if form.takes_pair and len(arguments := arguments[0]) != 2:
        raise OptionError(f"--{form.main_option} takes two columns with a comma between them, not: {text}")
    parameters = inspect.signature(target_class).parameters
    names = [name for name in form.options if name != form.main_option]
    required = [name for name in names if parameters[name].default is inspect.Parameter.empty]
    if not given.keys() >= set(required):
        title = re.sub(r"\B(?=[A-Z])", " ", target_class.__name__).lower()
        raise OptionError(f"A {title} needs {'both ' if len(required) == 2 else ''}{_join_flags(required)}.")
    return target_class(*arguments, **{name: given[name] for name in names if name in given})


def build_target(**options: Any) -> Any:
    """Return the target for the values of `TARGET_OPTIONS`: a Target, an expression, or None if all are None."""
    given, forms = {name: value for name, value in options.items() if value is not None}, _get_forms()
    if not given:
        return None
    named_kind = find_name(given["kind"], _list_kinds(), "kind") if given.get("kind") else ""
    kind = _select_kind(given, forms) or named_kind
    form = forms[kind] if kind else CommandLineForm()
    is_wrapped = named_kind and kind in map(str.lower, forms[named_kind].wraps)
    allowed = {form.main_option, *form.options, *(["kind"] if is_wrapped or kind == named_kind else [])}
    if unused := sorted(given.keys() - allowed):
        raise OptionError(f"{_join_flags(unused)} cannot go with {_join_flags(sorted(given.keys() & allowed))}.")
    target = _construct_target(kind, form, given) if kind else given["target"]
    return _construct_target(named_kind, forms[named_kind], {"target": target}) if is_wrapped else target
