import numpy as np
import pytest

from graphpath import load_dataset, load_network
from graphpath.model import PaperOptions, fit_paper
from graphpath.plugin import Context, Training
from graphpath.training import Saved


@pytest.mark.parametrize("one_way", [False, True])
def test_edges_can_go_one_way_and_stay_so_when_saved(one_way, tmp_path):
    context = Context({"simulated.pathways": 10})
    network = load_network("simulated", context=context)
    dataset = load_dataset(network, context, cohort="simulated")
    train, held_out = dataset.take(np.arange(60)), dataset.take(np.arange(60, 80))
    model = fit_paper(Training(train, held_out, network, PaperOptions(one_way=one_way), epochs=1))
    model.save(tmp_path)
    loaded = type(model).load(Saved(tmp_path, network))
    np.testing.assert_array_equal(loaded.predict(held_out.cohort), model.predict(held_out.cohort))
    edges = loaded.explain(held_out.cohort, genes=False).attention.query("source != target")
    assert len(edges[["source", "target"]].drop_duplicates()) == len(network.edges) * (2 - one_way)
