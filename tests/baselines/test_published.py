from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from graphpath.data import Outcome
from graphpath.errors import InputError
from graphpath.evaluation.metrics import concordance_index
from graphpath.evaluation.random_signatures import against_random, concordant_pairs
from graphpath.plugin import Context, Training

TRAIN, TEST = np.arange(200), np.arange(200, 300)


@pytest.fixture
def published(network, tmp_path):
    def fit(text, dataset, final=False, **settings):
        (tmp_path / "genes.txt").write_text(text, encoding="utf-8")
        settings["genes"] = str(tmp_path / "genes.txt")
        context = Context({f"published.{k}": value for k, value in settings.items()}, network)
        model = context.registry.model("published")
        options = model.prepare(context.options("published", model.options), context)
        parts = dataset.take(TRAIN[:150]), dataset.take(TRAIN[150:])
        return model.fit(Training(*parts, network, options, final=final))

    return fit


@pytest.fixture(scope="module")
def dataset(make_dataset):
    return make_dataset("G05", ["expression"])


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("G05\ng06\nG39\n", [1, 1, 1]),
        ("\ufeffGene symbol\r\nG05\r\nG06\r\n\r\nG39\r\n", [1, 1, 1]),
        ("G05\t0.5\nG06\t-2\nG39\t1\n", [0.5, -2, 1]),
        ("weight;gene;note\n0,5;G05;a\n\u22122;G06;b\n1;G39;c\n", [0.5, -2, 1]),
        ("layer,gene,weight,scale\nexpression,G05,1,2\nexpression,G06,4,1\n", [0.5, 4, 0]),
    ],
)
def test_the_score_is_the_weighted_sum(text, weights, published, dataset):
    sums = dataset.cohort.layers["expression"].dense()[:, [5, 6, 39]] @ weights
    scores = published(text, dataset).predict(dataset.cohort)
    assert stats.spearmanr(scores, sums).statistic > 0.99999


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "genes.txt"),
        ("gene\n", "a gene on each line"),
        ("G05,G06,G07\n", "a gene on each line"),
        ("gene,hazard ratio\nG05,2\n", "head those two"),
        ("G05,1\nG06,high\n", "line 2"),
        ("G05,0\n", "every weight is 0"),
        ("G05\ng05\n", "twice"),
        ("TP53\n", "No gene"),
        ("layer,gene\nrna,G05\n", "'rna'"),
    ],
)
def test_a_file_that_is_unclear_is_refused(text, cause, published, dataset):
    with pytest.raises(InputError, match=cause):
        published(text, dataset)


def test_missing_genes_are_named_and_the_layer_is_asked_for(published, make_dataset):
    dataset = make_dataset("G05", ["expression", "cna"])
    with pytest.raises(InputError, match=r"published\.layer"):
        published("G05\n", dataset)
    with pytest.warns(UserWarning, match="1 of its 2 genes.*TP53"):
        fitted = published("G05\nTP53\n", dataset, layer="cna")
    assert fitted.reliance()[["layer", "gene"]].to_numpy().tolist() == [["cna", "G05"]]


def test_the_direction_is_learned_unless_it_is_given(published, dataset):
    def auc(**settings):
        scores = published("G05,-1\n", dataset, final=True, **settings).predict(dataset.cohort)
        return roc_auc_score(dataset.outcome.values, scores)

    with pytest.warns(UserWarning, match="turned round"):
        assert auc() > 0.99
    assert auc(direction="up") < 0.01 and auc(direction="down") > 0.99


def share_as_good(fitted, dataset):
    scores = fitted.random_scores(dataset.take(TRAIN), dataset.cohort.take(TEST))
    (row,) = against_random({"it": concordant_pairs(dataset.take(TEST), scores)}).itertuples()
    own = roc_auc_score(dataset.outcome.values[TEST], fitted.predict(dataset.cohort.take(TEST)))
    assert row.concordance == pytest.approx(own, abs=1e-3)
    return row.p_value, row.random_median


def test_random_signatures_do_as_well_only_where_every_gene_carries_the_signal(published, dataset):
    assert share_as_good(published("G05\nG06\n", dataset), dataset)[0] < 0.06
    layer = dataset.cohort.layers["expression"]
    values = layer.values - dataset.outcome.values[:, None]
    everywhere = replace(dataset.cohort, layers={"expression": replace(layer, values=values)})
    dataset = replace(dataset, cohort=everywhere)
    found = [
        share_as_good(published(f"G{n}\nG{n + 1}\n", dataset), dataset) for n in range(10, 40, 2)
    ]
    shares, medians = np.transpose(found)
    assert 0.3 < shares.mean() < 0.7 and medians.min() > 0.75


def test_pairs_give_the_concordance_of_survival(dataset):
    rng = np.random.default_rng(0)
    times, events, risks = rng.integers(1, 9, 300), rng.random(300) < 0.6, rng.integers(5, size=300)
    survival = replace(dataset, outcome=Outcome("survival", times, events=events))
    (row,) = concordant_pairs(survival, risks[:, None, None]).itertuples()
    assert row.right / row.pairs == pytest.approx(concordance_index(times, events, risks))


@pytest.mark.slow
@pytest.mark.parametrize("command", ["run", "validate"])
def test_the_commands_compare_it_with_random_signatures(command, invoke, dataset, tmp_path):
    frame = pd.DataFrame(dataset.cohort.to_frame()).rename(columns=lambda name: name[-3:])
    labels = pd.DataFrame({"class": dataset.outcome.values}, frame.index)
    for name, table in {"a": frame[:200], "b": frame[200:], "labels": labels}.items():
        table.to_csv(f"{name}.csv", index_label="sample")
    (tmp_path / "genes.txt").write_text("G05\nG06\n")
    (tmp_path / "sets.gmt").write_text("P\t\t" + "\t".join(frame.columns[:10]))
    given = ["--plugin=gmt", f"--pathways={tmp_path}/sets.gmt", "--omics=rna=a.csv", "--out=out"]
    given += [
        "--labels=labels.csv",
        "--model=published",
        f"--set=published.genes={tmp_path}/genes.txt",
    ]
    external = ["--external-omics=rna=b.csv", "--external-labels=labels.csv", "--jobs=1"]
    printed = invoke(command, *given, *(["--repeats=2"] if command == "run" else external))
    (row,) = pd.read_csv("out/random_signatures.csv").itertuples()
    assert row.concordance > 0.95 and row.p_value < 0.06
    assert f"{row.as_good} of 1,000 random signatures" in printed
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "Against random signatures" in page
