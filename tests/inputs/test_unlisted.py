import numpy as np
import pandas as pd
import pytest

from graphpath.data import Assay, Layer, LayerAssay, panels
from graphpath.errors import InputError
from graphpath.inputs import load_cohort
from graphpath.plugin import Context

HEADER = "Hugo_Symbol\tVariant_Classification\tTumor_Sample_Barcode\n"
GENES = np.array(["TP53", *(f"G{number}" for number in range(1, 5000))])


def assay_of(genes, altered):
    layer = LayerAssay(kind="calls", looked="calls", genes=list(genes), altered=list(altered))
    return Assay(layers={"x": layer})


@pytest.fixture
def read(network, write):
    def run(mutations, assay, **settings):
        lines = [
            f"{gene}\tMissense_Mutation\t{s}\n" for s, genes in mutations.items() for gene in genes
        ]
        text = f"#sequenced_samples: {' '.join(mutations)}\n{HEADER}{''.join(lines)}"
        context = Context({f"maf.{key}": value for key, value in settings.items()})
        cohort = load_cohort(network, context, assay, omics={"x": write("m.maf", text)})
        run.warned = any(note.warning for note in context.notes)
        return cohort

    return run


@pytest.fixture(scope="module")
def exomes():
    """Tumours with a driver or two among ten, and 0 to 60 passengers."""
    random = np.random.default_rng(0)
    return {
        f"s{i}": {*random.choice(GENES[:10], 2), *random.choice(GENES, i % 60)} for i in range(300)
    }


@pytest.fixture(scope="module")
def exome_assay(exomes):
    genes = pd.Index(sorted(set().union(*exomes.values())))
    calls = [genes.isin(mutated) for mutated in exomes.values()]
    return Assay(layers={"x": LayerAssay.of(Layer.of(calls, list(exomes), genes, "calls"))})


def test_a_patient_is_read_alone_as_among_others(read, frame):
    assay = assay_of(["AR", "MYC", "TP53"], [3, 2, 5])
    patients = {"a": ["TP53"], "b": ["AR", "TP53"], "quiet": []}
    together = frame(read(patients, assay))
    assert together.to_numpy().tolist() == [[0, 0, 1], [1, 0, 1], [0, 0, 0]]
    for sample, genes in patients.items():
        assert frame(read({sample: genes}, assay)).equals(together.loc[[sample]])


def test_a_declared_panel_leaves_other_genes_unmeasured(read, frame, write):
    assay, panel = (
        assay_of(["AR", "MYC", "TP53"], [3, 2, 5]),
        write("p.csv", "n,Gene\n1,ar\n2,TP53"),
    )
    found = frame(read({"a": ["TP53", "TTN"], "b": []}, assay, panel=str(panel)))
    assert list(found) == ["AR", "TP53", "TTN"]
    np.testing.assert_array_equal(found, [[0, 1, 1], [0, 0, np.nan]])
    assert list(frame(read({"a": ["TP53"]}, assay, panel="listed"))) == ["TP53"]


@pytest.mark.parametrize("count", [1, 5, 30])
def test_even_the_quietest_exomes_of_training_are_not_refused(read, exomes, exome_assay, count):
    quietest = dict(sorted(exomes.items(), key=lambda item: len(item[1]))[:count])
    assert len(read(quietest, exome_assay).layers["x"].genes) == len(exome_assay.layers["x"].genes)


def test_a_panel_is_not_taken_for_quiet_exomes(read, exome_assay):
    random = np.random.default_rng(1)
    panel = {
        f"p{i}": [random.choice(GENES[:10]), *random.choice(GENES[:300], 2)] for i in range(40)
    }
    with pytest.raises(InputError, match=r"maf\.panel=FILE.*maf\.panel=exome"):
        read(panel, exome_assay)
    assert len(read(panel, exome_assay, panel="exome")) == 40
    with pytest.raises(InputError, match=r"maf\.panel"):  # by its drivers alone
        trained = exome_assay.layers["x"]
        read(panel, assay_of(trained.genes, trained.altered))
    with pytest.raises(InputError, match=r"maf\.panel"):
        read({"one": ["TP53", "G200"]}, exome_assay)
    read({"one": GENES[:8]}, exome_assay)
    assert read.warned
    assert len(read({"none": []}, exome_assay)) == 1


def test_one_panel_sample_with_many_mutations_is_asked_about(read, exome_assay):
    cancer = ["ATM", "BRAF", "EGFR", "KRAS", "MET", "NF1", "RB1", "RET", "ROS1", "TP53"]
    with pytest.raises(InputError, match=r"maf\.panel"):
        read({"one": [*cancer, *GENES[100:105]]}, exome_assay)
    assert len(read({"one": [*cancer, *GENES[100:130]]}, exome_assay)) == 1


def test_implicit_gaps_act_as_written_ones(monkeypatch):
    random = np.random.default_rng(0)
    layer = Layer.of(random.random((12, 6)) < 0.2, [*"abcdefghijkl"], [*"UVWXYZ"], "calls")
    used = dict.fromkeys("abcd", frozenset("UV")) | dict.fromkeys("efg", frozenset("VWX"))
    written = panels.on_panels(layer, used)
    monkeypatch.setattr(panels, "_MOST_GAPS_WRITTEN", 0)
    implicit = panels.on_panels(layer, used)
    assert implicit.values.nnz == layer.values.nnz < written.values.nnz
    weights, rows = pd.Series(range(6), [*"ZYXWVU"]), np.array([9, 0, 5])
    one, other = (x.take(rows).followed_by(x.take(rows + 1)) for x in (written, implicit))
    np.testing.assert_array_equal(one.dense(), other.dense())
    np.testing.assert_array_equal(one.gaps().toarray(), other.gaps().toarray())
    np.testing.assert_allclose(one.measured(weights), other.measured(weights))
