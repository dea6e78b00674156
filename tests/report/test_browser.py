import csv
import io
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from graphpath.files.spreadsheet import read_csv

pytestmark = pytest.mark.slow

SLIPS = re.compile(r"[−+-]0\.000\b|\b1 (neighbours|splits)|\b(nan|NaN|None|undefined|null)\b|\{'")  # noqa: RUF001
#: Whatever is wider than the box that should hold it.
CLIPPED = """() => [document.documentElement, ...document.querySelectorAll(".scroll, td, th")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1)
    .map((box) => box.textContent.slice(0, 80))"""


def number(text):
    return float(text.replace("\N{MINUS SIGN}", "-").rstrip("%"))


def column(table, heading):
    headings = table.locator("th").all_text_contents()
    return table.locator(f"td:nth-child({headings.index(heading) + 1})").all_text_contents()


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path()


def test_every_report_reads_cleanly_fits_a_phone_and_prints_whole(each_run, opened, tmp_path):
    with opened(each_run) as page:
        text = page.inner_text("main")
        assert not SLIPS.search(text.replace("is undefined", ""))
        warnings = [note["text"] for note in each_run.manifest["notes"] if note["warning"]]
        assert page.locator("header .warning").count() == len(warnings)
        assert page.locator("#controls").count() == ("controls.csv" in each_run.manifest["files"])
        assert ("Left out" in text) == ("holdout.csv" in each_run.manifest["files"])
        assert ("No baseline was run" in text) == (len(each_run.manifest["models"]) == 1)

        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert page.get_by_role("link", name="Performance").is_visible()

        headings = page.locator("#pathways-table th").all_text_contents()
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 703, "height": 1000})  # A4 within its margins
        assert page.evaluate(CLIPPED) == []
        assert not page.locator("input:visible, select:visible, .save:visible, nav:visible").count()
        page.pdf(path=tmp_path / "page.pdf", format="A4")
    if not shutil.which("pdftotext"):
        pytest.skip("put pdftotext on PATH to read the printed page")
    printed = subprocess.check_output(["pdftotext", "-raw", tmp_path / "page.pdf", "-"], text=True)
    printed = "".join(printed.split())
    assert "FDR" in headings
    assert "".join("".join(headings).split()) in printed
    assert each_run.manifest["versions"]["numpy"] in printed[printed.rindex("Versions") :]


def test_the_first_screen_answers_in_the_cohorts_words(runs, opened):
    run = runs("binary")
    auc = run.table("estimates.csv").query("model == 'graphpath' and metric == 'auc'").iloc[0]
    labels = run.predictions.drop_duplicates("sample")["label"]
    assert set(labels) == {"0", "1"}
    with opened(run) as page:
        assert page.locator("#summary").bounding_box()["height"] < 800
        text = " ".join(page.inner_text("#summary").split())
        verdicts = page.locator(".rivals b").all_text_contents()
    assert "Test tumours Predicting metastatic against primary" in text
    assert f"metastatic {(labels == '1').sum()} primary {(labels == '0').sum()}" in text
    assert f"{auc['estimate']:.3f} 95% interval {auc['low']:.3f} to {auc['high']:.3f}" in text
    assert verdicts == ["No clear difference from ridge", "Better than burden"]
    assert re.search(r"TP53 mutation towards metastatic \d", text)


def test_a_pathway_leads_to_its_genes_and_a_gene_to_its_pathways(runs, opened):
    run = runs("binary")
    members = run.table("pathway_genes.csv").query("pathway == 'P00'")
    with opened(run) as page:
        page.fill("#pathways-table input[type=search]", "prostate")
        page.locator("#pathways-table td").first.click()
        genes = page.locator("#detail .sortable").first
        assert column(genes, "Gene") == members["gene"].tolist()
        assert number(column(genes, "Importance")[0]) == pytest.approx(
            members["importance"].max(), rel=0.01
        )
        assert column(genes, "Direction")[0] == "towards metastatic"
        genes.get_by_role("button", name="TP53").press("Enter")
        assert "17p13.1" in page.inner_text("#detail")
        holders = column(page.locator("#detail .sortable").first, "Pathway")
        assert sorted(holders) == ["ESTROGEN RESPONSE EARLY", "Prostate cancer"]
        page.click("#detail-back")
        assert page.inner_text("#detail-title") == "Prostate cancer"
        page.keyboard.press("Escape")
        assert page.evaluate("document.activeElement.textContent") == "Prostate cancer"
        assert not page.is_visible("#detail")


def test_search_forgives_and_says_why_something_is_absent(runs, opened):
    wanted = {
        "prostate cancer": "Prostate cancer",
        "CANCER, prostate": "Prostate cancer",
        "prostrate": "Prostate cancer",
        "KEGG_Prostate_cancer": "Prostate cancer",
        "PI3K-Akt": "PI3K Akt signaling pathway",
        "pi3k/akt signalling": "PI3K Akt signaling pathway",
        "erbb2": "PI3K Akt signaling pathway",
        "oestrogen": "ESTROGEN RESPONSE EARLY",
        "p04": "Set A",
    }
    with opened(runs("binary")) as page:
        table = page.locator("#pathways-table")
        for query, name in wanted.items():
            table.get_by_role("searchbox").fill(query)
            assert column(table, "Pathway") == [name], query
        table = page.locator("#genes-table")
        for query, reason in {"or4f5": "was measured, but", "BRAF": "was not measured"}.items():
            table.get_by_role("searchbox").fill(query)
            assert reason in table.get_by_role("status").inner_text()
        table.get_by_role("searchbox").fill("TP35")
        assert column(table, "Gene") == ["TP53"]


def test_tables_sort_turn_pages_and_rank_by_class(runs, opened):
    run = runs("multiclass")
    genes, by_class = run.table("genes.csv"), run.table("genes_by_class.csv")
    with opened(run) as page:
        table = page.locator("#pathways-table")
        table.get_by_role("checkbox").uncheck()
        table.get_by_role("button", name="Next").click()
        assert column(table, "Model's rank") == [*map(str, run.table("pathways")["rank"][12:])]
        table = page.locator("#genes-table")
        assert column(table, "Gene") == genes["gene"][:12].tolist()
        table.get_by_role("combobox").select_option("Basal")
        assert column(table, "Gene") == by_class.query("`class` == 'Basal'")["gene"][:12].tolist()
        for _ in range(2):
            table.get_by_role("button", name="FDR").click()
        shown = [number(text) for text in column(table, "FDR")]
        assert shown == sorted(shown, reverse=True)
        assert "17q12 gain" in page.locator("#classes tr", has_text="Her2").inner_text()


def test_the_network_names_neighbours_that_the_keyboard_can_follow(runs, opened):
    with opened(runs("binary")) as page:
        page.fill("#network-search", "prostate")
        page.press("#network-search", "Enter")
        neighbours = page.locator("#network-side li button")
        assert sorted(neighbours.all_text_contents()) == ["PI3K Akt signaling pathway", "Set B"]
        names = set(page.locator("#map text").all_text_contents())
        assert names == {"Prostate cancer", *neighbours.all_text_contents()}
        second = neighbours.first.text_content()
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        assert page.inner_text("#network-side h3") == second
        node = page.locator("#map circle").last
        page.press("#map", "0")
        radius = float(node.get_attribute("r"))
        page.press("#map", "+")
        x = float(node.get_attribute("cx"))
        page.press("#map", "ArrowLeft")
        assert float(node.get_attribute("r")) > radius
        assert float(node.get_attribute("cx")) > x
        page.click("#zoom-reset")
        node.click()
        assert page.inner_text("#network-side h3") == node.text_content()


def test_a_patient_has_a_probability_a_call_and_her_own_values(runs, opened):
    run = runs("binary")
    patient = run.predictions.query("model == 'graphpath' and label == '1'").iloc[-1]
    terms = run.table("patient_pathways.csv").query("sample == @patient['sample']")
    tp53 = run.table("patient_genes.csv").query(
        "sample == @patient['sample'] and gene == 'TP53' and layer == 'mutation'"
    )
    with opened(run) as page:
        page.fill("#patients-table input", patient["sample"].lower())
        assert page.inner_text("#patient-name") == patient["sample"]
        observed, call, probability, _ = page.locator("#patient-facts dd").all_text_contents()
        assert observed == "metastatic"
        assert call == {"1": "metastatic (right)", "0": "primary (wrong)"}[patient["prediction"]]
        assert number(probability.lstrip("<> ")) == pytest.approx(100 * patient["score"], abs=0.1)
        *parts, logit = map(number, column(page.locator("#patient-terms"), "Contribution"))
        assert logit == pytest.approx(terms["logit"].iloc[0], abs=0.001)
        assert sum(parts) == pytest.approx(logit, abs=0.01)
        assert f"TP53 {tp53['value'].item()} (mutation" in page.text_content("#patient-genes")
        page.fill("#patients-table input", "nobody")
        assert not page.is_visible("#patient-panel")
        assert "No sample here" in page.inner_text("#patients-table")


def test_a_patient_has_each_classs_probability_or_a_risk_group(runs, opened):
    run = runs("multiclass")
    with opened(run) as page:
        patient = run.predictions.set_index("sample").loc[page.inner_text("#patient-name")]
        table = page.locator("#patient-classes")
        names = column(table, "Class")
        assert len(names) == 3
        for name, text in zip(names, column(table, "Probability"), strict=True):
            expected = 100 * patient[f"score_{name.strip()}"]
            assert number(text.lstrip("<> ")) == pytest.approx(expected, abs=0.1)
    run = runs("survival")
    with opened(run) as page:
        rows = run.predictions.query("model == 'graphpath'").set_index("sample")
        patient = rows.loc[page.inner_text("#patient-name")]
        observed, group, score = page.locator("#patient-facts dd").all_text_contents()
        assert observed.startswith("event" if patient["event"] else "censored")
        assert (group, number(score)) == (patient["prediction"], round(patient["score"], 3))
        assert run.table("verdicts.csv")["text"][0] in page.inner_text("#result")


def test_figures_and_tables_are_saved_from_the_page_with_names_as_text(runs, opened, odd_name):
    run = runs("hostile")
    with opened(run) as page:
        assert page.locator(".panel, .table, .sortable").count() == page.locator(".save").count()
        for holder in ("#figure-pathways", ".explorer"):
            svg = saved(page, page.locator(holder).get_by_role("button", name="Save SVG"))
            assert "onerror=alert(1)>$" in "".join(ElementTree.parse(svg).getroot().itertext())
        png = saved(page, page.locator("#figure-genes").get_by_role("button", name="Save PNG"))
        assert png.read_bytes().startswith(b"\x89PNG")
        table = saved(page, page.locator("#genes-table").get_by_role("button", name="Save CSV"))
        assert read_csv(table)["gene"].tolist() == run.table("genes.csv")["gene"].tolist()
        own = saved(page, page.locator("#patient-genes").get_by_role("button", name="Save CSV"))
        for path in (table, own):
            cells = [
                cell for row in csv.reader(io.StringIO(path.read_text("utf-8"))) for cell in row
            ]
            assert any(cell.startswith(f"'{odd_name}") for cell in cells)
            assert not any(cell.startswith("=") for cell in cells)
        assert "We used GraphPath" in saved(page, page.locator("#methods-save")).read_text("utf-8")
