import pytest

from graphpath.errors import InputError
from graphpath.inputs import load_cohort
from graphpath.plugin import Context

HEADER = "Hugo_Symbol\tStart_Position\tVariant_Classification\tTumor_Sample_Barcode\n"


def maf(samples, *more):
    rows = [f"TP53\t1\tMissense_Mutation\t{number:03}" for number in samples]
    return HEADER + "\n".join([*rows, *(row.replace(" ", "\t") for row in more)])


def test_classes_that_do_not_count_leave_a_row_of_zeros(load, frame):
    classes = ["Silent", "Intron", "3'UTR", "5'UTR", "3'Flank", "5'Flank", "IGR", "RNA"]
    text = maf(range(9), *(f"AR {i} {name} 009" for i, name in enumerate(classes)))
    assert frame(load(text)).loc["009"].tolist() == [0, 0]
    assert frame(load(text, settings={"maf.ignore": "Silent"})).loc["009", "AR"] == 7


def test_mutations_are_counted_once_each_under_any_spelling(load, frame):
    text = maf([*range(10), 0], "tp53 2 Nonsense_Mutation 001", "Unknown 3 Nonsense_Mutation 001")
    found = frame(load(text))
    assert found.to_dict("list") == {"TP53": [1, 2] + [1] * 8}


def test_a_listed_sample_is_wild_type_and_an_unlisted_one_is_left_out(load, frame, write):
    by_header = load("#sequenced_samples: 008\n" + maf(range(8)))
    assert "unmeasured in every layer: 1 ('009')" in load.told
    by_file = load(maf(range(8)), settings={"maf.sequenced": str(write("list.txt", "008\n"))})
    for dataset in (by_header, by_file):
        assert frame(dataset)["TP53"].tolist() == [1] * 8 + [0]


def test_a_lone_maf_keeps_a_few_absent_samples_but_not_many(load, frame):
    assert frame(load(maf(range(8))))["TP53"].tolist() == [1] * 8 + [0, 0]
    assert "kept as sequenced with no mutation: 2" in load.told
    assert len(load(maf(range(7)))) == 7


def test_beside_another_layer_an_absent_sample_is_unmeasured(load, matrix):
    layer = load({"cna": matrix, "mutation": maf(range(9))}).cohort.layers["mutation"]
    assert layer.assayed.tolist() == [True] * 9 + [False]
    assert "mutation: samples kept but unmeasured" in load.told


def test_a_models_gene_is_wild_type_in_an_exome_and_unmeasured_off_a_panel(network, write, frame):
    def genes(text, **settings):
        omics = {"x": write("m.maf", text)}
        cohort = load_cohort(network, Context(settings), ["AR", "MYC", "TP53"], omics=omics)
        return frame(cohort).iloc[0].to_dict()

    exome, recurrent = maf([0], "TTN 1 Missense_Mutation 000"), maf(range(10))
    assert genes(exome) == {"AR": 0, "MYC": 0, "TP53": 1, "TTN": 1}
    assert genes(recurrent) == {"TP53": 1}
    assert genes(recurrent, **{"maf.panel": "exome"}) == {"AR": 0, "MYC": 0, "TP53": 1}
    panel = {"maf.panel": str(write("panel.txt", "AR\nTP53\n"))}
    assert genes(exome, **panel) == {"AR": 0, "TP53": 1, "TTN": 1}


def test_a_cut_off_row_is_an_error(load):
    with pytest.raises(InputError, match="line 12: no Tumor_Sample_Barcode"):
        load(maf(range(10), "AR 5 Miss"))
