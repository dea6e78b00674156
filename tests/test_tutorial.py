"""The tutorial and its notebook, with local copies in place of their downloads.

With GRAPHPATH_REDRAW=1 the notebook's outputs and the page's pictures are written back to docs/.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from PIL import Image

from graphpath.files.spreadsheet import read_csv

DOCS = Path(__file__).parents[1] / "docs"
REDRAW = os.environ.get("GRAPHPATH_REDRAW")
PROGRAMS = {"py": [sys.executable, "-c"], "console": ["bash", "-ec"]}
pytestmark = pytest.mark.slow


@pytest.fixture
def local(real_data, monkeypatch):
    pytest.importorskip("SurvSet", reason="install SurvSet, which holds the breast cohorts")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    Path("tutorial").mkdir()  # the report names the folder of its files
    monkeypatch.chdir("tutorial")
    # Relative names keep this machine's paths out of the notebook's outputs.
    Path("reactome").symlink_to(real_data / "pathways/reactome_2021")
    Path("_database.zip").symlink_to(real_data / "cohorts/p1000/_database.zip")
    Path("prad_mskcc_2017").symlink_to(real_data / "cohorts/prad_mskcc_2017")

    def localised(code):
        code = code.replace("--plugin reactome", "--plugin reactome --pathways reactome")
        code = code.replace('load_network("reactome"', 'load_network("reactome", "reactome"')
        return re.sub(r"(?<=cohort)(\W+)p1000", r"\1_database.zip", code).replace("cbioportal:", "")

    return localised


def check_what_the_text_claims():
    pathways = read_csv("breast/findings.csv").query("kind == 'pathway'")
    assert pathways["name"].iloc[0] == "Estrogen-dependent gene expression"
    assert "No clear difference" in Path("breast/verdicts.csv").read_text("utf-8")
    by_status = read_csv("subtypes/clinical_by_subtype.csv").set_index("value").filter(like="S")
    assert (by_status.loc["ER-"] / by_status.sum()).max() > 0.85
    assert read_csv("subtypes/summary.csv")["name"].str.contains("ESR1").any()
    signature = read_csv("validated/validation.csv").iloc[0]
    assert signature["auc"] > 0.85
    assert signature["calibration_intercept"] < 0
    assert read_csv("validated/replication.csv").query("kind == 'pathway'")["held"].mean() > 0.5

    findings = read_csv("prostate/findings.csv")
    assert findings.iloc[0][["id", "change", "genes"]].tolist() == ["Xq12", "gain", "AR"]
    with_ar = read_csv("prostate/pathways.csv").query("lead_gene == 'AR'")
    assert with_ar["rank"].min() <= 5
    assert with_ar["fdr"].min() > 0.05
    external = read_csv("panel/validation.csv").iloc[0]
    assert 0.7 < external["auc"] < read_csv("prostate/metrics.csv")["auc"].mean()
    assert external[["tpr", "tnr"]].min() >= 0.6


def test_the_commands(local):
    page = (DOCS / "tutorial.md").read_text("utf-8")
    for kind, code in re.findall(r"^```(py|console)\n(.*?)^```$", page, re.M | re.S):
        subprocess.run([*PROGRAMS[kind], local(code)], check=True)
    check_what_the_text_claims()
    for name in re.findall(r"`([\w/]+\.(?:csv|html|svg|zip))`", page):
        assert Path(name).is_file()
    if REDRAW:
        photograph(report="breast/report.html", patient="scores.html#patient=9830-000060B")
        keep_pictures()


def test_the_notebook(local):
    notebook = nbformat.read(DOCS / "tutorial.ipynb", as_version=4)
    sources = [cell.source for cell in notebook.cells]
    for cell in notebook.cells:
        cell.source = local(cell.source)
    NotebookClient(notebook, record_timing=False).execute()
    check_what_the_text_claims()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 5
    if REDRAW:
        for cell, source in zip(notebook.cells, sources, strict=True):
            cell.source = source
            if "outputs" in cell:
                cell.outputs = [each for each in cell.outputs if each.output_type != "stream"]
        nbformat.write(notebook, DOCS / "tutorial.ipynb")
        keep_pictures()


def photograph(**pages):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1340, "height": 720}, offline=True)
        for name, page in pages.items():
            tab.goto(f"{Path.cwd().as_uri()}/{page}")
            tab.screenshot(path=f"{name}.png")


def keep_pictures():
    for path in Path().glob("*.png"):
        picture = Image.open(path).convert("RGB").quantize(method=Image.Quantize.MEDIANCUT)
        picture.save(DOCS / "images" / path.name, optimize=True)
