import shutil

import pytest


@pytest.fixture(scope="module")
def page(odd_run):
    chromium = shutil.which("chromium") or pytest.skip("put chromium on PATH to test the page")
    api = pytest.importorskip("playwright.sync_api", reason="install playwright to test the page")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        page = browser.new_page(offline=True)
        problems = []
        for event in ("pageerror", "console", "dialog", "requestfailed"):
            page.on(event, lambda problem: problems.append(problem))
        page.goto((odd_run.folder / "report.html").as_uri())
        yield page
        assert not page.locator("img").count()
        assert not problems


def test_tables_sort_filter_and_turn_pages(page, odd_run):
    pathways = odd_run.table("pathways.csv")
    table = page.locator("#pathways-table")
    names = table.locator("tbody td:nth-child(2)")
    assert names.all_text_contents() == pathways["name"][:12].tolist()
    table.locator(".next").click()
    assert names.all_text_contents() == pathways["name"][12:24].tolist()
    table.get_by_role("button", name="Degree").dblclick()
    assert names.first.text_content() == pathways["name"][pathways["degree"].idxmax()]
    table.locator("input").fill(pathways["pathway"][20].lower())
    assert names.all_text_contents() == [pathways["name"][20]]


def test_the_network_answers_hover_and_search(page, odd_run):
    pathways = odd_run.table("pathways.csv")
    page.locator("#network-search").fill(pathways["pathway"][0])
    assert page.locator("#figure-network .dim").count() == len(pathways) - 1
    page.locator("#figure-network .found").hover()
    assert page.locator("#tip b").text_content() == pathways["name"][0]
    assert page.locator("#links").get_attribute("d").count("M") == pathways["degree"][0]


def test_a_patients_own_explanation_is_shown(page, odd_run):
    terms = odd_run.table("patient_pathways.csv")
    sample = terms["sample"].iloc[-1]
    terms = terms[terms["sample"] == sample]
    page.locator("#patient-search").fill(sample)
    assert page.locator("#patient-facts b").text_content() == sample
    names = page.locator("#patient-terms .pathway > :first-child").all_text_contents()
    assert names == terms.query("kind == 'pathway'")["name"][:10].tolist()
    shown = page.locator("#patient-terms b").all_text_contents()
    values = [float(text.replace("\N{MINUS SIGN}", "-")) for text in shown]
    assert values[:-1] == pytest.approx(terms["contribution"][: len(values) - 1].tolist(), rel=0.05)
    assert sum(values) == pytest.approx(terms["logit"].iloc[0], abs=0.01)
    assert page.locator("#patient-genes li").count() == 10
