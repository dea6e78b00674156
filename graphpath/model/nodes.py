"""The terms among which a logit is split: the pathways, and a few that are no pathway."""

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import PathwayNetwork, picker
from graphpath.features import Features

OTHER_GENES = "(other genes)"


def auxiliary_nodes(features: Features) -> dict[str, str]:
    """Ids and names of the nodes that follow the pathways in the default model."""
    counted = [name for name, layer in features.layers.items() if layer.rates]
    burdens = {burden_node(layer): f"Burden of {layer} alterations" for layer in counted}
    return {OTHER_GENES: "Genes in no pathway", **burdens}


def node_table(features: Features, network: PathwayNetwork, auxiliary: bool) -> pd.DataFrame:
    """`Explanation.nodes`."""
    members = features.incidence(network)
    if len(features.layers) > 1:
        members = members[np.flatnonzero(~features.genes["gene"].duplicated())]
    count, extra = len(network.ids), auxiliary_nodes(features) if auxiliary else {}
    return pd.DataFrame(
        {
            "pathway": [*network.ids.tolist(), *extra],
            "name": [*network.pathways["name"].tolist(), *extra.values()],
            "size": np.bincount(members.indices, minlength=count + len(extra)),
            "degree": np.pad(network.degrees, (0, len(extra))),
            "auxiliary": np.arange(count + len(extra)) >= count,
        }
    )


def inputs_to_nodes(features: Features, network: PathwayNetwork) -> sparse.csr_array:
    """(columns, nodes), whose rows sum to 1: a gene is shared equally among its pathways."""
    members, extra = features.incidence(network), list(auxiliary_nodes(features))
    counts, ramps = np.diff(members.indptr), len(features.ramps)
    members.data /= counts.repeat(counts)
    of_ramps = np.array([extra.index(burden_node(ramp.layer)) for ramp in features.ramps], int)
    of_genes = np.where(counts > 0, -1, extra.index(OTHER_GENES))[features.owners[ramps:]]
    shares = picker(features.owners, len(counts)).T.tocsr() @ members
    return sparse.hstack([shares, picker(np.r_[of_ramps, of_genes], len(extra)).T.tocsr()], "csr")


def burden_node(layer: str) -> str:
    return f"(burden: {layer})"
