"""The inputs that the default model may use."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Matrix, PathwayNetwork, as_dense, picker
from graphpath.features import Features, Inputs
from graphpath.features.duplicates import merge_duplicates
from graphpath.model.design import Design, auxiliary_nodes
from graphpath.model.options import DefaultOptions

#: The deviation of a fair indicator. Continuous inputs get it too, so that all compete fairly.
_SPREAD = 0.5
#: Less, so that a pathway's sum stands in for a gene only when it adds something.
_LOAD_SPREAD = 0.2
_FEWEST_ALTERED = 3


@dataclass(frozen=True, eq=False)
class Candidates:
    """Every possible input, with a gate of 1, and its values in the training samples.

    ``matrix`` is the inputs times ``merge``, which averages those that training cannot tell apart.
    """

    design: Design
    merge: sparse.csr_array
    matrix: Matrix

    @classmethod
    def fit(
        cls, features: Features, inputs: Inputs, network: PathwayNetwork, options: DefaultOptions
    ) -> "Candidates":
        table, members = features.columns, features.membership(network)
        auxiliary = pd.Index(auxiliary_nodes(features))
        is_burden, is_member = table["feature"].to_numpy() < 0, members.sum(axis=1) > 0
        loads, load_nodes = _pathway_loads(table, members, inputs, _LOAD_SPREAD * options.loads)
        other = np.where(is_burden, auxiliary.get_indexer("(burden: " + table["layer"] + ")"), 0)
        homes = sparse.hstack([members, picker(np.where(is_member, -1, other), len(auxiliary)).T])
        feeds = sparse.vstack([picker(load_nodes, homes.shape[1]).T, homes], "csr")
        is_continuous = (np.arange(len(table)) < inputs.dense.shape[1]) & ~is_burden
        scales = np.where(is_continuous, _SPREAD, 1) * (options.other_genes | is_member | is_burden)
        mixing = sparse.hstack([loads, sparse.diags_array(scales, dtype=float)], "csr", np.float32)
        dense_count = len(load_nodes) + inputs.dense.shape[1]
        design = Design(mixing, np.zeros(dense_count, np.float32), feeds)
        dense, calls = design.blocks(inputs)
        design = replace(design, centre=dense.mean(axis=0))
        dense -= design.centre
        means = merge_duplicates(calls, _FEWEST_ALTERED)
        merge = sparse.block_diag([sparse.eye_array(dense_count), means], "csr", np.float32)
        return cls(design, merge, Inputs(dense, calls @ means, covariates=dense[:, :0]).matrix())

    def gated(self, gates: np.ndarray) -> Design:
        """The inputs whose gate is open, scaled by it."""
        design, kept = self.design, np.flatnonzero(gates)
        dense = kept[kept < len(design.centre)]
        return Design(
            design.mixing[:, kept] @ sparse.diags_array(gates[kept].astype(np.float32)),
            (design.centre[dense] * gates[dense]).astype(np.float32),
            design.feeds[kept],
        )


def _pathway_loads(
    table: pd.DataFrame, members: sparse.csr_array, inputs: Inputs, weight: float
) -> tuple[sparse.csr_array, np.ndarray]:
    """A scaled sum of each pathway's genes for each layer and level, and the node of each."""
    group = table.groupby(["layer", "level"], sort=False).ngroup().to_numpy()
    channel, node = members.nonzero()
    keys, load = np.unique(group[channel] * members.shape[1] + node, return_inverse=True)
    sums = sparse.csr_array(
        (np.ones(len(load), np.float32), (channel, load)), (len(table), len(keys))
    )
    values = inputs.combine(sums)
    spread = as_dense(values).std(axis=0)
    kept = np.flatnonzero((spread > 0) & (sums.sum(axis=0) > 1) & (weight > 0))
    scales = weight / np.maximum(spread[kept], _SPREAD)
    return sums[:, kept] @ sparse.diags_array(scales), keys[kept] % members.shape[1]
