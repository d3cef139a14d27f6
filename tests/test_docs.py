"""Runs the examples in the README and docs/, and checks their links and their coverage of the public names."""

import re
import shlex
import shutil
from dataclasses import fields

import pytest

from sqlsd.cli.commands import app
from sqlsd.engine.strategies import STRATEGIES
from sqlsd.settings import Settings
from tests.support.cli import run_cli
from tests.support.environment import REPOSITORY_ROOT
from tests.support.tables import TARGETS

README = REPOSITORY_ROOT / "README.md"
DOCS_DIRECTORY = REPOSITORY_ROOT / "docs"
PAGES = [README, *sorted(DOCS_DIRECTORY.rglob("*.md"))]

CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
SQLSD_COMMAND = re.compile(r"(?:^|&& )sqlsd (.*)", re.MULTILINE)
RELATIVE_LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")

for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(REPOSITORY_ROOT).as_posix())


def tokenize_output(text):
    return re.sub("─+", "", text).split()


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@for_each_page
def test_examples_print_documented_output(page, tmp_path, monkeypatch, capsys):
    """`python` blocks and the sqlsd commands in `sh` blocks are run. An `output` block checks the block before it."""
    shutil.copytree(REPOSITORY_ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    namespace, actual_output = {}, ""
    for language, code in CODE_BLOCK.findall(page.read_text("utf-8")):
        if language == "output":
            assert tokenize_output(actual_output) == tokenize_output(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            actual_output = capsys.readouterr().out
        elif language == "sh":
            actual_output = ""
            for command in SQLSD_COMMAND.findall(code.replace("\\\n", "")):
                status, stdout, stderr = run_cli(shlex.split(command, comments=True), monkeypatch, capsys)
                assert status == 0, stderr
                actual_output += stdout


@for_each_page
def test_relative_links_exist(page):
    for path, anchor in RELATIVE_LINK.findall(read_prose(page)):
        linked_path = page.parent / path if path else page
        assert linked_path.exists()
        if anchor and linked_path.suffix == ".md":
            assert anchor in list_anchors(linked_path)


def test_readme_links_to_every_page():
    linked_paths = {README.parent / path for path, _ in RELATIVE_LINK.findall(read_prose(README))}
    assert [page for page in PAGES if page != README and page not in linked_paths] == []


def test_docs_cover_options_commands_targets_and_strategies():
    expected_names = {
        "options.md": [*(field.name for field in fields(Settings)), *(f"sqlsd {name}" for name in app.commands)],
        "targets.md": [
            name
            for target in TARGETS.values()
            for name in [type(target).__name__, *target.measures, *target.statistics]
        ],
        "strategies.md": [strategy.name for strategy in STRATEGIES],
    }
    for page_name, names in expected_names.items():
        text = (DOCS_DIRECTORY / page_name).read_text("utf-8")
        assert [name for name in names if not re.search(rf"`{name}\b", text)] == []
