"""The HTML report, as text and in a browser."""

import base64
import html
import re
import shutil
from contextlib import contextmanager

import pandas as pd
import pytest

import sqlsd
from sqlsd.errors import OptionError, StorageError
from sqlsd.plots.chart import Chart
from sqlsd.report.context import MAX_LISTED_SUBGROUPS
from sqlsd.report.page import write_report
from tests.support.environment import skip_or_fail
from tests.support.plots import (
    FLAG,
    GROUP,
    MARKUP_TARGETS,
    PLANTED_VALUE,
    discover_cached,
    extract_svg_text,
    make_markup_table,
    replace_subgroups,
    select_planted_rows,
)
from tests.support.tables import make_planted_table


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        skip_or_fail("chromium is not installed; install it with apt-get install chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def open_page(browser, path, **options):
    """Open the page offline. Any request, console message, error or dialog fails the test."""
    with browser.new_context(offline=True, **options) as context:
        page, events = context.new_page(), []
        page.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        yield page
        assert events == []


def save_report(result, directory):
    result.report(directory / "report.html")
    return directory / "report.html"


def read_report_text(path):
    return html.unescape(path.read_text(encoding="utf-8"))


def extract_image_texts(path):
    payloads = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", read_report_text(path))
    return [extract_svg_text(base64.b64decode(payload)) for payload in payloads]


def discover_with_permutations():
    return discover_cached("binary", top=5, permutations=39)


@pytest.fixture(scope="module")
def report_path(tmp_path_factory):
    return save_report(discover_with_permutations(), tmp_path_factory.mktemp("report"))


def get_listed_ranks(page):
    return [int(text) for text in page.locator(".values td:first-child").all_text_contents()]


def test_table_sorts_by_number_and_text(browser, report_path):
    subgroups = discover_with_permutations().subgroups
    with open_page(browser, report_path) as page:
        assert get_listed_ranks(page) == subgroups["rank"].tolist()
        for heading, column, ascending in [
            ("size", "size", False),
            ("size", "size", True),
            ("subgroup", "description", True),
            ("#", "rank", True),
        ]:
            page.locator("#subgroups th", has_text=heading).click()
            expected = subgroups.sort_values(column, ascending=ascending, kind="stable")
            assert get_listed_ranks(page) == expected["rank"].tolist()


def test_subgroup_expands_to_chart_and_copyable_sql(browser, report_path):
    with open_page(browser, report_path, permissions=["clipboard-read", "clipboard-write"]) as page:
        second = page.locator("#subgroup-2")
        assert not second.locator("img").is_visible()
        second.locator(".description button").press("Enter")
        assert second.locator("img").is_visible()
        second.get_by_role("button", name="Copy").click()
        second.get_by_role("button", name="Copied").wait_for()
        assert page.evaluate("navigator.clipboard.readText()") == discover_with_permutations()[1].predicate
        second.locator(".values").click()
        assert not second.locator("img").is_visible()
        page.locator('#overlaps a[href="#subgroup-2"]').click()
        assert second.locator("img").is_visible()


def test_overlaps_are_row_shares(browser, report_path):
    covers = [
        set(discover_with_permutations().data.filter(subgroup.predicate).select("secret").fetchall())
        for subgroup in discover_with_permutations()
    ]
    with open_page(browser, report_path) as page:
        table_rows = page.locator("#overlaps tbody tr").all()
        for cover, table_row in zip(covers, table_rows, strict=True):
            expected = ["" if other is cover else f"{len(cover & other) / len(cover):.0%}" for other in covers]
            assert table_row.locator("td").all_text_contents() == expected


def test_report_is_readable_without_scripts(browser, report_path):
    with open_page(browser, report_path, java_script_enabled=False) as page:
        assert [image.is_visible() for image in page.locator("#subgroups img").all()] == [True] * len(
            discover_with_permutations()
        )


@pytest.mark.parametrize("kind", MARKUP_TARGETS)
def test_report_fits_phone_and_escapes_markup(browser, tmp_path, kind):
    result = discover_cached(kind)
    path = save_report(result, tmp_path)
    with open_page(browser, path, viewport={"width": 360, "height": 700}) as page:
        assert page.locator("h1").text_content() == result._tables.run["target"]
        assert page.locator(".description button").first.text_content() == result[0].description
        assert page.locator(".sql code").all_text_contents() == result.subgroups.predicate.tolist()
        assert page.locator("script").count() == 1
        assert page.locator("b, i, img:not([src^='data:'])").count() == 0
        assert page.locator("#subgroup-1 img").first.is_visible()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_copied_sql_keeps_control_characters(browser, tmp_path):
    result = discover_cached("binary", columns=(GROUP,), top=3, max_size=0.5)
    assert result.subgroups.predicate.str.contains("lines").any()
    with open_page(browser, save_report(result, tmp_path)) as page:
        for subgroup, sql in zip(result, page.locator(".sql code").all_text_contents(), strict=True):
            assert len(result.data.filter(sql)) == subgroup.size


def test_empty_report_states_reason(browser, tmp_path):
    with open_page(browser, save_report(discover_cached("binary", min_quality=9), tmp_path)) as page:
        assert page.locator(".alert").all_text_contents() == ["No subgroups were found."]
        assert "min_quality = 9" in page.locator("#notes").text_content()


def test_report_has_summary_and_settings_but_no_source_rows(report_path):
    text, image_texts = read_report_text(report_path), extract_image_texts(report_path)
    planted_rows = select_planted_rows()
    assert (
        f"The rate of {FLAG} is {planted_rows[FLAG].mean():.1%} here, against {make_markup_table()[FLAG].mean():.1%}"
        in text
    )
    assert "Of these, 1 is significant at the 5% level" in text
    assert re.search(r'permutations</dt>\s*<dd><code class="changed">39', text)
    assert any("shuffled copies" in image_text for image_text in image_texts)
    assert any(PLANTED_VALUE in image_text for image_text in image_texts)
    assert not any("private-" in content for content in [text, *image_texts])


def test_report_starts_with_insignificance_alert(tmp_path):
    text = read_report_text(save_report(discover_cached("binary", columns=("noise",)), tmp_path))
    assert text.index("Nothing is significant") < text.index("sqlsd searched")
    assert 'class="highlights"' not in text


def test_report_states_filter_and_undefined_values(tmp_path):
    rows = make_markup_table().assign(new=(make_markup_table().arm == "<B>") & (make_markup_table().noise < 20))
    options = {
        "columns": ["new"],
        "measure": sqlsd.Measure("size"),
        "where": "noise > 1",
        "top": 1,
        "max_size": 0.4,
    }
    path = save_report(sqlsd.discover(rows, MARKUP_TARGETS["change"], prune=False, **options), tmp_path)
    assert "only the rows where noise > 1" in read_report_text(path)
    assert "is undefined here." in read_report_text(path)
    waterfall, _narrow_waterfall, overview, *_ = extract_image_texts(path)
    assert "all other rows" in waterfall
    assert "undefined here" in overview


@pytest.mark.thorough
def test_report_limits_listed_subgroups(tmp_path):
    result = discover_cached("binary")
    subgroups = pd.concat([result.subgroups] * 5000, ignore_index=True).assign(rank=range(1, 10_001))
    path = tmp_path / "report.html"
    write_report(replace_subgroups(result, subgroups), path)
    assert read_report_text(path).count('<tbody id="subgroup-') == MAX_LISTED_SUBGROUPS
    assert "the best 1,000 of 10,000" in read_report_text(path)
    assert path.stat().st_size < 3_000_000


def test_loaded_result_has_same_report(tmp_path):
    result = discover_cached("numeric", top=1)
    result.save(tmp_path / "run.duckdb")
    first = save_report(result, tmp_path).read_bytes()
    assert save_report(sqlsd.load(tmp_path / "run.duckdb"), tmp_path).read_bytes() == first


def test_report_rejects_other_suffixes(tmp_path):
    data, link = tmp_path / "data.csv", tmp_path / "link.html"
    data.write_text("original")
    link.symlink_to(data)
    for path in (data, link, tmp_path / "report"):
        with pytest.raises(OptionError, match=r"\.html or \.htm"):
            discover_cached("binary").report(path)
    assert data.read_text() == "original"
    assert sorted(tmp_path.iterdir()) == [data, link]


def test_failed_write_preserves_old_report(tmp_path, monkeypatch):
    def raise_disk_full(_chart):
        raise OSError(28, "No space left on device")

    path = tmp_path / "old.htm"
    path.write_text("old")
    monkeypatch.setattr(Chart, "svg", raise_disk_full)
    with pytest.raises(StorageError, match="No space left"):
        discover_cached("binary").report(path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("engine", "dialect"), [("duckdb", "DuckDB SQL"), ("spark", "Spark SQL")])
def test_report_names_predicate_dialect(tmp_path, engine, dialect):
    result = sqlsd.discover(make_planted_table(200), "hit", columns=["kind"], top=1)
    result._tables.run["engine"] = engine
    result.report(tmp_path / "report.html")
    assert dialect in (tmp_path / "report.html").read_text(encoding="utf-8")
