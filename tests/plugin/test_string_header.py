import pytest

from graphpath.plugin import Context
from graphpath_plugins.sources.interactions import read_interactions


@pytest.mark.parametrize("score", ["combined_score", "COMBINED_SCORE", "Combined Score"])
def test_low_scores_are_dropped_however_the_header_is_spelled(tmp_path, score):
    path = tmp_path / "links.tsv"
    path.write_text(f"node1\tnode2\t{score}\nG1\tG2\t900\nG3\tG4\t100\n")
    assert read_interactions(str(path), None, 700, Context()).to_numpy().tolist() == [["G1", "G2"]]
