import re

import pytest
from playwright.sync_api import expect

from tests.report.helpers import AWKWARD_COLUMNS


@pytest.fixture
def page(browser, awkward):
    """The report, which must raise no complaint and fetch nothing while it is open."""
    page, heard = browser.new_page(), []
    address = (awkward / "report.html").as_uri()
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: heard.append(str(what)))
    page.on("request", lambda request: heard.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert heard == [address]


def column(page, heading):
    headings = page.locator(".sortable th").all_text_contents()
    return page.locator(f".sortable td:nth-child({headings.index(heading) + 1})").all_inner_texts()


def test_the_table_sorts_numbers_and_text_both_ways(page):
    ranks, widths = column(page, "rank"), column(page, "neurons")
    assert widths != sorted(widths, key=int) != sorted(widths)
    for descending in (False, True):
        page.get_by_role("button", name="neurons").click()
        assert column(page, "neurons") == sorted(widths, key=int, reverse=descending)
    page.get_by_role("button", name="standing").click()
    assert column(page, "standing") == sorted(column(page, "standing"))
    page.get_by_role("button", name="rank").click()
    assert column(page, "rank") == ranks


def test_a_table_says_what_is_out_of_view(page):
    box, cue = page.locator("#candidates .scroll"), page.locator("#candidates .cue")
    page.set_viewport_size({"width": 360, "height": 800})
    expect(cue).to_have_text(re.compile(r"Scroll for \d+ more columns →"))
    box.evaluate("box => box.scrollTo(box.scrollWidth, 0)")
    expect(cue).to_have_text("End of the table")
    page.add_style_tag(content="body { max-width: none }")
    page.set_viewport_size({"width": 3000, "height": 800})
    expect(cue).to_be_hidden()


def test_a_switch_shows_the_ensemble_s_figures(page):
    shown = page.locator("#holdout .view:visible")
    assert shown.inner_text().startswith("The best estimator on 60")
    page.locator("#holdout label", has_text="Ensemble").click()
    assert shown.inner_text().startswith("The ensemble on 60")


def test_names_stay_text(page):
    assert page.inner_text("h1") == "Predicting <i>$y$</i>"
    assert set(AWKWARD_COLUMNS) < set(page.locator("#data dt").all_text_contents())
    assert page.locator("script").count() == 1


@pytest.mark.parametrize("width", [360, 1400])
def test_the_page_fits_its_window_and_labels_fit_their_figures(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    clipped = """texts => texts.filter(text => {
        const [a, b] = [text, text.ownerSVGElement].map(each => each.getBoundingClientRect());
        return Math.max(b.left - a.left, a.right - b.right, b.top - a.top, a.bottom - b.bottom) > 2;
    }).map(text => text.textContent)"""
    assert page.locator("svg text").evaluate_all(clipped) == []
