import pytest
from playwright.sync_api import expect

from hpsearch.runs.folder.files import MODELS
from hpsearch.wording import MODEL_NAMES
from tests.report.helpers import AWKWARD_COLUMNS

BROKEN_WORDS = r"""() => {
    const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    const broken = [], range = document.createRange();
    while (texts.nextNode()) {
        if (texts.currentNode.parentElement.closest("svg, pre")) continue;
        for (const word of texts.currentNode.data.matchAll(/\w+/g)) {
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            const lines = new Set([...range.getClientRects()].map(box => box.top));
            if (lines.size > 1) broken.push(word[0]);
        }
    }
    return broken;
}"""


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
    return page.locator(
        f".sortable tr:not(.params) td:nth-child({headings.index(heading) + 1})"
    ).all_inner_texts()


def test_the_table_sorts_numbers_and_text_both_ways(page):
    def size(text):
        return int(text.replace(",", ""))

    ranks, sizes = column(page, "rank"), column(page, "weights")
    assert sizes != sorted(sizes, key=size) != sorted(sizes)
    for descending in (False, True):
        page.get_by_role("button", name="weights").click()
        assert column(page, "weights") == sorted(sizes, key=size, reverse=descending)
    page.get_by_role("button", name="standing").click()
    assert column(page, "standing") == sorted(column(page, "standing"))
    page.get_by_role("button", name="rank").click()
    assert column(page, "rank") == ranks


def test_a_switch_shows_every_parameter(page, awkward):
    first = page.locator(".sortable .params").first
    expect(first).to_be_hidden()
    page.get_by_label("Show every parameter").check()
    assert f"neurons {awkward.read_summary().best_params['neurons']}" in first.inner_text()


def test_the_advised_model_comes_first_and_a_switch_shows_the_others(page, awkward):
    main = awkward.read_summary().main_model
    first, *others = (MODEL_NAMES[key] for key in sorted(MODELS, key=lambda key: key != main))
    shown = page.locator("#holdout .view:visible")
    assert f"never saw, the {first} classifies" in page.inner_text(".lead")
    assert shown.inner_text().startswith(f"The {first} on 60")
    for other in others:
        page.locator("#holdout label", has_text=other).click()
        assert shown.inner_text().startswith(f"The {other} on 60")


def test_names_stay_text(page):
    assert page.inner_text("h1") == "Predicting <i>$y$</i>"
    assert set(AWKWARD_COLUMNS) < set(page.locator("#readings th").all_text_contents())
    assert page.locator("script").count() == 1


@pytest.mark.parametrize("width", [360, 870, 1090, 1200])
def test_nothing_is_clipped_and_no_word_is_broken(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.get_by_label("Show every parameter").check()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    overflowing = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).length"
    assert page.locator("section, .card, td, th, dl > div").evaluate_all(overflowing) == 0
    assert page.evaluate(BROKEN_WORDS) == []
    clipped = """texts => texts.filter(text => {
        const [a, b] = [text, text.ownerSVGElement].map(each => each.getBoundingClientRect());
        return Math.max(b.left - a.left, a.right - b.right, b.top - a.top, a.bottom - b.bottom) > 2;
    }).map(text => text.textContent)"""
    assert page.locator("svg text").evaluate_all(clipped) == []
