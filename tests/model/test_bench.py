import pandas as pd
import pytest
import torch

from graphpath import load_dataset, load_network
from graphpath.bench import Workloads, contenders
from graphpath.model import PaperOptions
from graphpath.plugin import Context

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("cohort", ["simulated", "paper-simulation"])
def test_every_contender_computes_the_same_model(cohort):
    context = Context({"simulated.pathways": 25})
    network = load_network("simulated", context=context)
    dataset = load_dataset(network, context, cohort=cohort)
    logits = []
    for name in contenders():
        work = Workloads(name, network, dataset, PaperOptions(dropout=0))
        torch.manual_seed(1)
        work.epoch()
        logits.append(work.prediction())
    assert contenders()[-1] == "pyg"
    for other in logits[1:]:
        torch.testing.assert_close(other, logits[0], rtol=1e-4, atol=1e-5)


def test_the_command(cli, tmp_path):
    out = tmp_path / "times.csv"
    result = cli("bench", "--rounds", 1, "--set", "simulated.pathways=20", "--out", out)
    table = pd.read_csv(out, index_col="case")
    assert table.index.tolist() == ["operator", "epoch", "prediction"]
    assert (table[["torch (ms)", "pyg (ms)"]] > 0).all(axis=None)
    assert "pyg (ms)" in result.stdout
