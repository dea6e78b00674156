import numpy as np
import pandas as pd
import pytest

from graphpath.data import Assay
from graphpath.errors import InputError
from graphpath.inputs import load_cohort
from graphpath.plugin import Context

TARGETS = {"cg-1": ["AR", "MYC"], "cg-2": ["AR"], "cg-3": ["TTN"], "cg-4": [], "cg-5": []}
MAPS = {
    "pairs.tsv": "cg-1\tAR\ncg-1\tmyc\ncg-2\tAR\ncg-3\tTTN\ncg-9\tPTEN\n",
    "genes_first.csv": "gene,probe\nAR,cg-1\nMYC,cg-1\nAR,cg-2\nTTN,cg-3\n",
    "manifest.csv": "# Platform\nIndex,Name,CHR,UCSC_RefGene_Name,Group\n1,cg-1,X,AR;AR;MYC,Body\n"
    "2,cg-2,X,AR,TSS200\n3,cg-3,2,TTN,Body\n4,cg-4,2,,\n",
    "platform.txt": "ID\tGene Symbol\ncg-1\tAR /// MYC\ncg-2\tAR\ncg-3\tTTN\ncg-4\t---\n",
    "sets.gmt": "cg-1\tx\tAR\tMYC\ncg-2\tx\tAR\ncg-3\tx\tTTN\n",
}


@pytest.fixture
def probes(matrix):
    return matrix.set_axis(list(TARGETS), axis=1)


@pytest.mark.parametrize("name", MAPS)
def test_features_keep_their_names_and_reach_pathways(load, frame, write, probes, network, name):
    cohort = load(probes.T, settings={"features.x": write(name, MAPS[name])}).cohort
    np.testing.assert_allclose(frame(cohort), probes, rtol=1e-6)
    assert cohort.layers["x"].targets == TARGETS
    reached = cohort.membership(network, pd.DataFrame({"layer": "x", "gene": list(TARGETS)}))
    assert reached.toarray().tolist() == [[1, 1, 0], [1, 0, 0], *[[0, 0, 0]] * 3]


def test_a_model_remembers_the_map(load, frame, write, probes, network):
    cohort = load(probes, settings={"features.x": write("m.tsv", MAPS["pairs.tsv"])}).cohort
    assay = Assay.model_validate_json(Assay.of(cohort).model_dump_json())
    one = probes[:1].rename(columns=lambda name: name.replace("-", ".")).T
    found = load_cohort(network, None, assay, omics={"x": write("one.csv", one)})
    assert found.layers["x"].targets == TARGETS
    np.testing.assert_allclose(frame(found), probes[:1], rtol=1e-6)


def test_probes_are_averaged_for_a_model_of_genes(load, frame, write, probes, network):
    context = Context({"features.x": write("m.tsv", MAPS["pairs.tsv"])})
    found = load_cohort(network, context, Assay.of(load().cohort), omics={"x": probes})
    np.testing.assert_allclose(frame(found)["AR"], probes[["cg-1", "cg-2"]].mean(axis=1), atol=1e-6)


def test_a_map_of_another_platform_or_layer_is_refused(load, write):
    path = write("m.tsv", MAPS["pairs.tsv"])
    with pytest.raises(InputError, match=r"No feature in .*x\.csv"):
        load(settings={"features.x": path})
    with pytest.raises(InputError, match="no layer 'y'"):
        load(settings={"features.y": path})
