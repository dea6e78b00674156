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

from graphpath.files.spreadsheet import read_csv

DOCS = Path(__file__).parents[1] / "docs"
pytestmark = pytest.mark.slow


@pytest.fixture
def local(real_data, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    # Relative names keep this machine's paths out of the notebook's outputs.
    Path("reactome").symlink_to(real_data / "pathways/reactome_2021")
    Path("_database.zip").symlink_to(real_data / "cohorts/p1000/_database.zip")
    Path("prad_mskcc_2017").symlink_to(real_data / "cohorts/prad_mskcc_2017")

    def localised(code):
        code = code.replace("--plugin reactome", "--plugin reactome --pathways reactome")
        code = code.replace('load_network("reactome"', 'load_network("reactome", "reactome"')
        return code.replace("p1000", "_database.zip").replace("cbioportal:", "")

    return localised


def check_what_the_text_claims():
    findings = read_csv("prostate/findings.csv")
    assert findings.iloc[0][["id", "change", "genes"]].tolist() == ["Xq12", "gain", "AR"]
    with_ar = read_csv("prostate/pathways.csv").query("lead_gene == 'AR'")
    assert with_ar["rank"].min() <= 5
    assert with_ar["fdr"].min() > 0.05
    external = read_csv("validated/validation.csv").iloc[0]
    assert 0.7 < external["auc"] < read_csv("prostate/metrics.csv")["auc"].mean()
    assert external[["tpr", "tnr"]].min() >= 0.6


def test_the_commands(local):
    page = (DOCS / "tutorial.md").read_text("utf-8")
    commands = "".join(re.findall(r"^```console\n(.*?)^```$", page, re.M | re.S))
    subprocess.run(["bash", "-ec", local(commands)], check=True)
    check_what_the_text_claims()
    for name in re.findall(r"`([\w/]+\.(?:csv|html|svg))`", page):
        assert Path(name).is_file()


def test_the_notebook(local):
    notebook = nbformat.read(DOCS / "tutorial.ipynb", as_version=4)
    sources = [cell.source for cell in notebook.cells]
    for cell in notebook.cells:
        cell.source = local(cell.source)
    NotebookClient(notebook, record_timing=False).execute()
    check_what_the_text_claims()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 2
    if os.environ.get("GRAPHPATH_REDRAW"):
        for cell, source in zip(notebook.cells, sources, strict=True):
            cell.source = source
            if "outputs" in cell:
                cell.outputs = [each for each in cell.outputs if each.output_type != "stream"]
        nbformat.write(notebook, DOCS / "tutorial.ipynb")
        for name in ("genome", "validation"):
            shutil.copy(f"{name}.png", DOCS / "images" / f"tutorial-{name}.png")
