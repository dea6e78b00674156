import csv
import io
import re
import shutil
from xml.etree import ElementTree

import pytest
from PIL import Image

from graphpath.files.spreadsheet import read_csv
from graphpath.report import write_report
from tests.report.reading import CLIPPED, column, download, number, on_a_phone, saved, search

pytestmark = pytest.mark.slow

SLIPS = re.compile(r"[−+-]0\.000\b|\b1 (neighbours|splits)|\b(nan|NaN|None|undefined|null)\b|\{'")  # noqa: RUF001


def test_every_report_reads_cleanly_fits_a_phone_and_prints_whole(each_run, opened, printed):
    with opened(each_run) as page:
        text = page.inner_text("main")
        assert not SLIPS.search(text.replace("is undefined", ""))
        warnings = [note["text"] for note in each_run.manifest["notes"] if note["warning"]]
        assert page.locator("header .warning").count() == len(warnings)
        assert page.locator("#controls").count() == ("controls.csv" in each_run.manifest["files"])
        assert ("Left out" in text) == ("holdout.csv" in each_run.manifest["files"])
        assert ("No baseline was run" in text) == (len(each_run.manifest["models"]) == 1)

        assert on_a_phone(page).evaluate(CLIPPED) == []
        assert page.get_by_role("link", name="Performance").is_visible()

        headings = page.locator("#pathways-table th").all_text_contents()
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 703, "height": 1000})  # A4 within its margins
        assert page.evaluate(CLIPPED) == []
        assert not page.locator("input:visible, select:visible, .save:visible, nav:visible").count()
        paper = "".join(printed(page).split())
    assert "FDR" in headings
    assert "".join("".join(headings).split()) in paper
    assert each_run.manifest["versions"]["numpy"] in paper[paper.rindex("Versions") :]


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
        search(page.locator("#pathways-table"), "prostate")
        page.locator("#pathways-table td").first.click()
        genes = page.locator("#detail .sortable").first
        assert column(genes, "Gene") == members["gene"].tolist()
        assert number(column(genes, "Importance")[0]) == pytest.approx(
            members["importance"].max(), rel=0.01
        )
        assert column(genes, "Direction")[0] == "towards metastatic"
        search(genes, "tp5")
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
            search(table, query)
            assert column(table, "Pathway") == [name], query
        table = page.locator("#genes-table")
        for query, reason in {"or4f5": "was measured, but", "BRAF": "was not measured"}.items():
            search(table, query)
            assert reason in table.get_by_role("status").inner_text()
        search(table, "TP35")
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
        search(page.locator("#network"), "prostate")
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.id") == "zoom-in"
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
        x, box = float(node.get_attribute("cx")), page.locator("#map").bounding_box()
        page.mouse.move(box["x"] + 300, box["y"] + 300)
        page.mouse.down()
        page.mouse.move(box["x"] + 200, box["y"] + 300, steps=3)
        assert float(node.get_attribute("cx")) == x  # nothing is drawn again until the drag ends
        page.mouse.up()
        assert float(node.get_attribute("cx")) < x - 50
        page.click("#zoom-reset")
        node.click()
        assert page.inner_text("#network-side h3") == node.text_content()


def test_an_exact_name_comes_first_and_a_band_finds_its_arm(runs, opened):
    with opened(runs("binary")) as page:
        # Rows of the page's own kind, since this cohort has no such names.
        first = page.evaluate("""() => [
            searchPathways([{name: "Cell cycle checkpoints", pathway: "a"},
                            {name: "Cell cycle", pathway: "b"}], "cell cycle").found[0].name,
            named([{id: "TCGA-A1-A0SB-01"}, {id: "TCGA-A1-A0SD-01"}], "id",
                  "TCGA-A1-A0SD-01A-11D-A142-09").map((row) => row.id).join(),
            named([{id: "S1"}], "id", "S10").length,
            ...["17q12", "chr17q25", "ERBB2", "17q loss", "17p"].map((query) =>
                searchLoci([{locus: "17q", change: "loss", genes: "NF1"}], query).found.length),
            ["Xp22", "10q", "2q11.2", "2p11", "2q", "2p25.3", "2q3"]
                .sort((a, b) => genomeOrder(a) - genomeOrder(b)).join(" "),
        ]""")
        order = "2p25.3 2p11 2q 2q3 2q11.2 10q Xp22"
        assert first == ["Cell cycle", "TCGA-A1-A0SD-01", 0, 1, 1, 1, 1, 0, order]
        table = page.locator("#genes-table")
        table.get_by_role("button", name="Locus", exact=True).press("Enter")
        assert all(band.startswith("1p") for band in column(table, "Locus"))
        search(page.locator("#loci-table"), "erbb2")
        page.keyboard.press("Enter")
        assert page.inner_text("#detail-title") == "17q12"


def test_the_chosen_class_reaches_the_panel_the_paper_and_the_saved_file(runs, opened, printed):
    run = runs("multiclass")
    her2 = run.table("genes_by_class.csv").query("`class` == 'Her2' and gene == 'TP53'").iloc[0]
    with opened(run) as page:
        loci = page.locator("#loci-table")
        loci.get_by_role("combobox").select_option("Her2")
        search(loci, "17q12 gain")
        assert column(loci, "Of the class") == ["100%"]
        assert number(column(loci, "Of all patients")[0]) < 50
        table = page.locator("#genes-table")
        table.get_by_role("combobox").select_option("Her2")
        search(table, "TP53")
        assert "for Her2, matching “TP53”" in printed(page)
        file = download(page, table.get_by_role("button", name="Save CSV"))
        assert file.suggested_filename == "genes-for-her2-matching-tp53.csv"
        table.get_by_role("button", name="TP53", exact=True).press("Enter")
        panel = printed(page)
    assert "TP53, for Her2" in panel
    assert f"rank {her2['rank']} In the model {her2['change']} {her2['direction']}" in panel
    assert "Performance" not in panel


def test_the_first_screen_says_how_many_findings_it_leaves_out(runs, opened, tmp_path, monkeypatch):
    folder = shutil.copytree(runs("multiclass").folder, tmp_path / "run")
    count = len(read_csv(folder / "findings.csv"))
    monkeypatch.setattr("graphpath.report.summary._ROWS", 1)
    monkeypatch.setattr("graphpath.report.page.write_figures", lambda results: {})
    with opened(write_report(folder)) as page:
        card = page.locator("#findings")
        assert f"These are 1 of the {count} leading findings" in card.inner_text()
        assert len(read_csv(saved(page, card.get_by_role("button", name="Save CSV")))) == count
        assert card.locator("tr:visible").count() == 2
        card.get_by_role("button", name="Show all").press("Enter")
        assert card.locator("tr:visible").count() == count + 1


def test_figures_and_tables_are_saved_from_the_page_with_names_as_text(runs, opened, odd_name):
    run = runs("hostile")
    with opened(run) as page:
        assert page.locator(".panel, .table, .sortable").count() == page.locator(".save").count()
        for holder in ("#figure-pathways", ".explorer"):
            svg = saved(page, page.locator(holder).get_by_role("button", name="Save SVG"))
            assert "onerror=alert(1)>$" in "".join(ElementTree.parse(svg).getroot().itertext())
        png = saved(page, page.locator("#figure-genes").get_by_role("button", name="Save PNG"))
        assert Image.open(png).info["dpi"] == pytest.approx((300, 300), abs=0.01)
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
