import subprocess
import sys
from pathlib import Path

import pytest

from graphpath import InputError, load_network
from graphpath.testing import check_source

SAMPLE = Path(__file__).parents[1] / "sample.txt"


def test_conforms():
    network = check_source("flatfile", SAMPLE)
    assert (len(network.ids), len(network.edges)) == (8, 8)


def test_a_small_pathway_leaves_with_its_edges():
    network = check_source("flatfile", SAMPLE, settings={"flatfile.min_genes": "6"})
    assert "wnt" not in network.ids
    assert len(network.edges) == 7


def test_a_mistake_is_placed(tmp_path):
    (tmp_path / "bad.txt").write_text("ID one\nGENE TP53\n")
    with pytest.raises(InputError, match=r"bad\.txt, line 2"):
        load_network("flatfile", str(tmp_path / "bad.txt"))


def test_runs_from_the_command_line(tmp_path):
    options = ["--plugin", "flatfile", "--pathways", SAMPLE, "--cohort", "simulated"]
    quick = ["--repeats", "1", "--epochs", "2", "--out", tmp_path / "run"]
    subprocess.run([sys.executable, "-m", "graphpath", "run", *options, *quick], check=True)
    assert "Androgen receptor" in (tmp_path / "run" / "pathways.csv").read_text()
