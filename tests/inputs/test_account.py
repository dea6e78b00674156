import numpy as np

from graphpath.data import Layer
from graphpath.inputs.assembly.layers import describe
from graphpath.plugin import Context


def test_genes_in_no_pathway_are_said_to_be_kept():
    layer, context = Layer.of([[1, 0]], ["s1"], ["TP53", "A1BG"], "calls"), Context()
    for in_pathways in ([True, False], [True, True]):
        describe("mutation", layer, np.array(in_pathways), context)
    some, every = (note.text for note in context.notes)
    assert "The other 1 ('A1BG') are kept" in some
    assert "kept" not in every
