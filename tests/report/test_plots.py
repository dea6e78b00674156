import inspect
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from graphpath.errors import InputError
from graphpath.report import plots

pytestmark = pytest.mark.slow

#: A run that each plot suits, where the binary one does not.
SUITS = {
    "heatmap": "multiclass",
    "predicted": "regression",
    "residuals": "regression",
    "kaplan_meier": "survival",
    "time_auc": "survival",
    "training": "hostile",
}


def axes():
    return Figure().subplots()


def texts(ax):
    return [text.get_text() for text in ax.texts]


def texts_of(path):
    return " ".join(" ".join(ElementTree.parse(path).getroot().itertext()).split())


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in plots.__all__
        if not name.startswith(("replication", "signature", "subtype"))
    ],
)
def test_each_plot_draws_on_the_given_axes_and_changes_nothing_else(runs, name):
    plot, ax = getattr(plots, name), axes()
    settings, size = dict(matplotlib.rcParams), ax.figure.get_size_inches()
    assert list(inspect.signature(plot).parameters)[:2] == ["run", "ax"]
    assert plot(str(runs(SUITS.get(name, "binary")).folder), ax) is ax
    assert ax.has_data()
    assert ax.figure.axes == [ax]
    assert dict(matplotlib.rcParams) == settings
    assert (ax.figure.get_size_inches() == size).all()


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_ranking_takes_its_frame_and_makes_its_own_figure(runs):
    from matplotlib import pyplot

    genes = runs("hostile").table("genes.csv")
    ax = plots.genes(genes, top=5)
    ax.figure.canvas.draw()  # a name with dollar signs is no formula
    pyplot.close(ax.figure)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(genes["importance"][:5])


@pytest.mark.parametrize(
    ("plot", "run", "options", "message"),
    [
        (plots.roc, "survival", {}, "for classes"),
        (plots.kaplan_meier, "binary", {}, "nothing in survival_curves.csv"),
        (plots.confusion, "binary", {"model": "lasso"}, "only graphpath, ridge"),
        (plots.genes, "multiclass", {"of_class": "Normal"}, "not ranked for a class"),
        (plots.network, "baselines", {}, "no GraphPath model"),
    ],
)
def test_a_plot_that_does_not_suit_the_run_says_why(runs, plot, run, options, message):
    with pytest.raises(InputError, match=message):
        plot(runs(run), axes(), **options)


def test_the_areas_under_the_curves_are_the_headline_figures(runs):
    run = runs("binary")
    estimates = run.table("estimates.csv").set_index(["metric", "model"])["estimate"]
    for plot, metric in ((plots.roc, "auc"), (plots.precision_recall, "aupr")):
        for line, model in zip(plot(run, axes()).lines, run.manifest["models"], strict=False):
            area = line.get_ydata()[-200:].mean()
            assert area == pytest.approx(estimates[metric, model], abs=0.006)


def test_the_confusion_matrix_has_observed_classes_in_its_rows(runs):
    run = runs("baselines")
    rows, classes = run.predictions.query("model == 'burden'"), run.manifest["classes"]
    shares = pd.crosstab(rows["label"], rows["prediction"], normalize="index")
    drawn = plots.confusion(run, axes(), model="burden").collections[0].get_array()
    np.testing.assert_allclose(drawn, shares.reindex(index=classes, columns=classes, fill_value=0))


def test_kaplan_meier_counts_those_at_risk_and_ends_before_the_last_patient(runs):
    run = runs("survival")
    ax = plots.kaplan_meier(run, axes())
    rows = run.predictions.query("model == 'graphpath'").astype({"label": float})
    for line, group in zip(ax.lines[::2], ("low", "high"), strict=True):
        times = rows.loc[rows["prediction"] == group, "label"]
        start = texts(ax).index(f"{group.title()} risk") + 1
        at_risk = [str((times >= tick).sum()) for tick in ax.get_xticks()]
        assert texts(ax)[start : start + len(at_risk)] == at_risk
        assert line.get_xdata().max() == pytest.approx(times.nlargest(5).min())
    test = run.table("risk_groups.csv").iloc[0]
    assert ax.get_title("left").startswith(f"Hazard ratio {test['hazard_ratio']:.2f} (")
    assert "log-rank p" in ax.get_title("left")


def test_gains_point_up_and_losses_down_at_their_places():
    loci = pd.DataFrame(
        [
            ("17q12", "gain", "ERBB2, GRB7", 2.0, "focal", "17", 39.6e6, 39.8e6),
            ("1p", "loss", "CDKN2C", 1.0, "arm", "1", 0, 120e6),
        ],
        columns=["locus", "change", "genes", "importance", "scale", "chromosome", "start", "end"],
    ).assign(direction="towards yes", reversed=[False, True], **{"class": ""})
    ax = plots.genome(loci, axes())
    arm, peak = (path.get_extents() for path in ax.collections[-1].get_paths())
    assert (arm.y0, arm.y1, peak.y0, peak.y1) == (-1, 0, 0, 2)
    # Of 3,088 million bases, 2,491 million lie before chromosome 17.
    assert (arm.x1, peak.x0) == pytest.approx((120 / 3088, 2531 / 3088), abs=0.003)
    assert {"17q12\nERBB2", "1p †"} <= set(texts(ax))


def test_saved_figures_keep_whole_names_and_leave_out_what_is_flat(runs, odd_name):
    binary, hostile = (runs(name).folder / "figures" for name in ("binary", "hostile"))
    assert {path.stem for path in binary.iterdir()} >= {
        *("curves", "confusion", "comparison", "controls", "network", "pathways", "genes"),
        *("genome", "tsne"),
    }
    assert not (binary / "paper-pathways.svg").exists()
    long_name = (
        runs("binary").table("pathways.csv").query("pathway == 'P03'").assign(representative=True)
    )
    drawn = plots.pathways(long_name, axes()).get_yticklabels()[0].get_text()
    assert drawn.replace("\n", " ") == long_name["name"].item()
    assert all(title in texts_of(binary / "curves.svg") for title in ("ROC", "Calibration"))
    for name in ("paper-pathways", "paper-genes", "network", "tsne"):
        assert "".join(odd_name.split()) in "".join(texts_of(hostile / f"{name}.svg").split())
    assert "_no" in texts_of(hostile / "tsne.svg")


@pytest.mark.parametrize("size", [(6.4, 4.8), (12, 5)])
def test_the_network_fits_half_a_figure(runs, size):
    figure = Figure(size, layout="constrained")
    ax = plots.network(runs("binary"), figure.subplots(1, 2)[0])
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    for box in (*boxes, ax.get_legend().get_window_extent()):
        assert 0 <= box.x0 < box.x1 < figure.bbox.width / 2
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
