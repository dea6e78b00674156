import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

from graphpath.data import Cohort, Dataset, Layer, Outcome
from graphpath.errors import InputError
from graphpath.inputs import load_dataset, load_network
from graphpath.plugin import Context, Training
from graphpath_plugins.models.baselines.masked import MaskedLinear
from graphpath_plugins.models.baselines.pnet_knowledge import build_knowledge
from graphpath_plugins.models.baselines.pnet_network import PNet, describe
from graphpath_plugins.models.built_in import PnetOptions


def test_masked_layer_matches_a_dense_one_with_its_gradients():
    allowed = np.random.default_rng(0).random((9, 6)) < 0.4
    allowed[3], allowed[:, 5] = False, False
    layer = MaskedLinear(sparse.csr_array(allowed.astype(np.float32)), 1.0)
    inputs, upstream = torch.randn(9, 5, requires_grad=True), torch.randn(6, 5)
    dense = torch.zeros(6, 9).masked_scatter(torch.tensor(allowed.T), layer.weight)
    results = [
        (outputs, *torch.autograd.grad(outputs, (inputs, layer.weight), upstream))
        for outputs in (layer(inputs), dense @ inputs)
    ]
    torch.testing.assert_close(*results)


def test_levels_follow_the_shortest_path_and_leaves_repeat():
    pairs = ["ab", "bc", "cd", "de", "ef", "ax", "cx", "cy"]
    hierarchy = pd.DataFrame(map(tuple, pairs), columns=["parent", "child"])
    membership = pd.DataFrame({"pathway": list("aefxy"), "gene": list("AEFXY")})
    knowledge = build_knowledge(hierarchy, membership, None)
    masks = [mask.toarray().tolist() for mask in knowledge.masks(list("AEFXY"))]
    assert masks == [
        [[0, 0, 0], [1, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0, 1]],  # genes to e, x, y
        [[1, 0, 0], [0, 1, 0], [0, 0, 1]],  # to d, x, y
        [[1, 0], [0, 1], [1, 0]],  # to c, x
        [[1, 0], [0, 1]],  # to b, x
        [[1], [1]],  # to a
    ]


pnet = Context().registry.model("pnet")


@pytest.fixture
def small():
    """An untrained network of three genes, and its cohort."""
    layers = {
        "cna": Layer.of([[2, 1], [-2, -1]], ["s", "t"], ["A", "B"], "calls"),
        "mutation": Layer.of([[0, 3], [1, 0]], ["s", "t"], ["B", "C"], "calls"),
    }
    cohort = Cohort(layers, pd.DataFrame(index=["s", "t"]))
    dataset = Dataset(cohort, Outcome("binary", np.arange(2), ("a", "b")), np.arange(2))
    masks = [sparse.csr_array(np.ones(shape, np.float32)) for shape in [(3, 2), *[(2, 2)] * 4]]
    return PNet(describe(dataset, None), masks), cohort


def test_inputs_are_deep_gains_deep_losses_and_mutations(small):
    network, cohort = small
    features, _ = network.encode(cohort)
    assert features.toarray().tolist() == [[1, 0, 0, 0, 0, 0, 0, 0, 1], [0, 0, 0, 1, 0, 0, 0, 1, 0]]


def test_sparse_and_dense_inputs_give_the_same_logits(small):
    network = small[0]
    features = (np.random.default_rng(0).random((7, 9)) < 0.4).astype(np.float32)
    none = np.zeros((7, 0), np.float32)
    torch.testing.assert_close(network(sparse.csr_array(features), none), network(features, none))


def test_refuses_genes_that_reactome_lacks(fit, make_dataset):
    dataset = make_dataset("G05", ["cna"])
    layer = dataset.cohort.layers["cna"]
    dataset.cohort.layers["cna"] = Layer.of(
        layer.values, layer.samples, "mouse-" + layer.genes, "calls"
    )
    with pytest.raises(InputError, match=r"'mouse-G00'.* in Reactome"):
        fit("pnet", dataset)


def test_refuses_an_archive_without_the_gene_lists(reactome):
    options = PnetOptions(reactome=str(reactome), genes=str(reactome / "ReactomePathways.txt"))
    with pytest.raises(InputError, match="lacks the two lists"):
        pnet.prepare(options, Context())


@pytest.mark.slow
def test_widths_on_p1000_are_the_published_ones(real_data):
    context = Context()
    network = load_network("table", real_data / "pathways/kegg511", context)
    dataset = load_dataset(network, context, cohort=str(real_data / "cohorts/p1000/_database.zip"))
    options = PnetOptions(reactome=str(real_data / "pathways/reactome_pnet"))
    part = dataset.take(np.arange(0, 1013, 10))
    fitted = pnet.fit(Training(part, part, network, pnet.prepare(options, context), epochs=1))
    assert fitted.network.widths == (27687, 9229, 1387, 1066, 447, 147, 26)
    assert 71_000 < sum(weights.numel() for weights in fitted.network.parameters()) < 72_000
