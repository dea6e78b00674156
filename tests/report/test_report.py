import csv
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from graphpath.report.figures import curves
from graphpath.report.results import Results


def texts_of(path):
    return [text.strip() for text in ElementTree.parse(path).getroot().itertext() if text.strip()]


def test_the_page_has_every_section_and_needs_no_other_file(odd_run):
    page = (odd_run.folder / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'<section id="(\w+)"', page) == [
        *("performance", "controls", "network", "pathways", "genes"),
        *("patient", "tsne", "training", "account"),
    ]
    assert not re.findall(r"https?://|@import|<script src", page)
    first_screen = page[page.index("<header") : page.index("</header>")]
    for wanted in ("Batch predicts the label", "Is it more than burden?", "<dd>120</dd>"):
        assert wanted in first_screen
    for auc in odd_run.metrics.groupby("model")["auc"].mean():
        assert f"{auc:.3f}" in first_screen
    assert "smallest attainable p" in page


def test_names_stay_text_in_the_page_the_figures_and_the_tables(odd_run, odd_name):
    assert "<img" not in (odd_run.folder / "report.html").read_text(encoding="utf-8")
    figures = {path.stem: texts_of(path) for path in odd_run.folder.glob("figures/*.svg")}
    assert len(figures) == 10
    for name in ("pathways", "genes", "paper-pathways", "paper-genes"):
        assert sum(text.startswith(odd_name[:41]) for text in figures[name]) == 20
    assert "_no" in figures["tsne"]
    for path in odd_run.folder.glob("*.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row), path


@pytest.mark.parametrize(
    ("outcome", "title"),
    [
        ({"target": "grade"}, "Precision-recall"),
        ({"target": "score", "task": "regression"}, "Residuals"),
        ({"time": "time", "event": "event"}, "Kaplan-Meier: graphpath"),
    ],
)
def test_each_task_gets_its_own_curves_and_exact_explanations(small_run, outcome, title):
    run = small_run(outcome=outcome, controls=True, repeats=1, epochs=1)
    assert title in texts_of(run.folder / "figures/curves.svg")
    assert run.table("pathways.csv")["p_value"].between(0, 1, inclusive="right").all()
    terms = run.table("patient_pathways.csv")
    patients = terms.groupby([key for key in ("sample", "class") if key in terms])
    np.testing.assert_allclose(patients["contribution"].sum(), patients["logit"].first(), atol=1e-4)


def test_a_run_of_baselines_alone_has_a_report(small_run):
    run = small_run(models=("burden",), repeats=1)
    assert {path.stem for path in run.folder.glob("figures/*")} == {"curves", "comparison", "tsne"}
    assert 'id="pathways"' not in (run.folder / "report.html").read_text(encoding="utf-8")


def test_the_areas_under_the_drawn_curves_are_the_mean_metrics():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"repeat": rng.integers(3, size=600), "truth": rng.random(600) < 0.3})
    rows["score"] = (rows["truth"] + rng.normal(size=600)).round(1)
    metrics = (roc_auc_score, average_precision_score)
    for curve, metric in zip(curves.mean_curves(rows), metrics, strict=True):
        expected = np.mean([metric(r["truth"], r["score"]) for _, r in rows.groupby("repeat")])
        assert curve.mean() == pytest.approx(expected, abs=0.005)


def test_kaplan_meier_counts_each_patient_once(tmp_path):
    manifest = '{"task": "survival", "classes": [], "models": ["m"], "explained_model": null}'
    manifest = manifest.replace("{", '{"format_version": 1, "files": [], ')
    (tmp_path / "manifest.json").write_text(manifest)
    rows = ["a,1,1", "a,1,1", "b,2,0", "c,3,1", "d,4,0"]
    lines = ["sample,label,event,model,prediction", *(f"{row},m,high" for row in rows)]
    (tmp_path / "predictions.csv").write_text("\n".join(lines))
    steps = curves.draw(Results(tmp_path)).axes[0].lines[0].get_xydata()
    assert steps.tolist() == [[0, 1], [1, 0.75], [2, 0.75], [3, 0.375], [4, 0.375]]
