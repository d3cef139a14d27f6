"""The public names, their types and their documentation."""

import doctest
import inspect
import pydoc
import re
import runpy
import shutil
import subprocess
import sys
from annotationlib import Format
from typing import get_args, get_type_hints

import pandas as pd
import pytest

import sqlsd
from sqlsd import settings
from tests.support.cli import run_cli
from tests.support.environment import REPOSITORY_ROOT
from tests.support.tables import DESCRIPTORS, TARGETS, make_planted_table

GENERATOR = runpy.run_path(REPOSITORY_ROOT / "docs" / "generate_api.py")
EXPORTS = {name: getattr(sqlsd, name) for name in sqlsd.__all__}
PUBLIC_OBJECTS = EXPORTS | {
    f"{name}.{member_name}": member
    for name, owner in EXPORTS.items()
    for member_name, member in GENERATOR["list_public_members"](owner)
}


def test_every_target_is_exported():
    # Other test modules define targets too.
    subclasses = [cls for cls in sqlsd.Target.__subclasses__() if cls.__module__.startswith("sqlsd.")]
    target_classes = [cls for cls in subclasses if not re.match("_|Inferred", cls.__name__)]
    assert {type(target) for target in TARGETS.values()} <= set(target_classes) <= set(EXPORTS.values())


def test_unknown_name_raises_attribute_error():
    assert not hasattr(sqlsd, "discovr")


def test_typed_options_equal_settings():
    assert get_type_hints(settings.DiscoverOptions) == get_type_hints(settings.Settings)
    assert not settings.DiscoverOptions.__required_keys__


def test_mypy_rejects_only_the_invalid_calls(tmp_path_factory):
    lines = [
        "import sqlsd",
        "result = sqlsd.discover('t', 'y', depth=2, min_size=0.05, top=None)",
        "size: int = sqlsd.load('r', 'run', 't', query='FROM source')[0].refine(name='inner')[0].size",
        "chart: sqlsd.Chart = sqlsd.compare('t', sqlsd.Binary('y'), bins=2, width=3).plot()",
        "sqlsd.discover('t', 'y', dept=2)  # rejected",
        "sqlsd.discover('t', 'y', depth='2')  # rejected",
        "sqlsd.discovr('t', 'y')  # rejected",
        "sqlsd.evaluate('t', 'y', 'a', depth=2)  # rejected",
        "sqlsd.columns('t', depth=2)  # rejected",
        "sqlsd.load('r', dept=2)  # rejected",
        "sqlsd.compare('t', 'y', depth=2)  # rejected",
        "result.evaluate('t', depth=2)  # rejected",
        "result[0].rows(depth=2)  # rejected",
        "result[0].refine(dept=2)  # rejected",
        "result[0].explain(depth=2)  # rejected",
        "result[0].size.upper()  # rejected",
    ]
    # Third-party packages are not analyzed, which saves most of the time.
    options = ["--config-file=", "--no-site-packages", "--follow-imports=silent"]
    command = [sys.executable, "-m", "mypy", *options, f"--cache-dir={tmp_path_factory.mktemp('mypy')}"]
    process = subprocess.run([*command, "-c", "\n".join(lines)], cwd=REPOSITORY_ROOT, capture_output=True, text=True)
    line_numbers = set(map(int, re.findall(r"^<string>:(\d+): error", process.stdout, re.MULTILINE)))
    assert line_numbers == {number for number, line in enumerate(lines, 1) if "rejected" in line}, process.stdout


def test_help_explains_every_option(monkeypatch, capsys):
    def remove_layout(text):
        return re.sub(r"\W", "", text)

    monkeypatch.setenv("COLUMNS", "400")
    python_help, cli_help = pydoc.render_doc(sqlsd.discover), run_cli(["mine", "--help"], monkeypatch, capsys)[1]
    for name, option in settings.OPTION_FIELDS.items():
        help_text = settings.format_option_help(option)
        assert re.match(r"[A-Z].*?\.", help_text), name
        assert f"    {name} : " in python_help
        assert remove_layout(help_text) in remove_layout(python_help)
        assert remove_layout(help_text) in remove_layout(cli_help)


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_docstring_documents_every_parameter(name):
    member = PUBLIC_OBJECTS[name]
    assert member.__doc__
    if inspect.isfunction(member):
        for parameter in inspect.signature(member, annotation_format=Format.STRING).parameters.keys() - {"self"}:
            assert re.search(rf"^\**{parameter}( :|$)", member.__doc__, re.MULTILINE), parameter


@pytest.mark.parametrize("name", [name for name, member in PUBLIC_OBJECTS.items() if ">>>" in (member.__doc__ or "")])
def test_docstring_examples_print_documented_output(name, tmp_path, monkeypatch):
    shutil.copytree(REPOSITORY_ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(PUBLIC_OBJECTS[name].__doc__, {"sqlsd": sqlsd, "pd": pd}, name, None, 0)
    assert doctest.DocTestRunner(verbose=False).run(test).failed == 0


def test_api_reference_is_current():
    actual = (REPOSITORY_ROOT / "docs" / "api.md").read_text("utf-8")
    assert actual == GENERATOR["render_page"](), "Run: python docs/generate_api.py"


def test_subgroup_attributes_have_declared_types():
    subgroup = sqlsd.discover(make_planted_table(), "hit", columns=DESCRIPTORS, depth=1)[0]
    for name, declared_type in get_type_hints(sqlsd.Subgroup).items():
        assert isinstance(getattr(subgroup, name), get_args(declared_type) or declared_type), name
