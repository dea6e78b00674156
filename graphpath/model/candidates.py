"""The inputs that the default model may use."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from graphpath.data import Encoded, PathwayNetwork
from graphpath.data.cohort import Matrix, as_dense
from graphpath.data.duplicates import MergeDuplicates
from graphpath.model.channels import LEVELS, Channels, Signals
from graphpath.model.design import Design, picker
from graphpath.model.options import DefaultOptions

_BURDEN_QUANTILES = np.linspace(0.05, 0.95, 19)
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
        cls, channels: Channels, signals: Signals, network: PathwayNetwork, options: DefaultOptions
    ) -> "Candidates":
        table = channels.table()
        pathways, nodes = len(network.ids), len(network.ids) + len(channels.auxiliary_nodes())
        members = network.incidence(table["gene"])
        steps = _burden_steps(signals.burden if options.burden else signals.burden[:, :0])
        loads, load_nodes = _pathway_loads(table, members, signals, _LOAD_SPREAD * options.loads)
        outside = sparse.csr_array((members.sum(axis=1) == 0)[:, None], dtype=np.float32)
        homes = sparse.hstack([members, outside], "csr")
        homes.resize(len(table), nodes)
        step_nodes = pathways + 1 + steps[0].astype(int) // LEVELS
        feeds = sparse.vstack([picker(np.r_[step_nodes, load_nodes], nodes).T, homes], "csr")
        scales = np.where(np.arange(len(table)) < signals.scaled.shape[1], _SPREAD, 1)
        scales = scales * (options.other_genes | (members.sum(axis=1) > 0))
        unmixed = sparse.csr_array((len(table), len(step_nodes)))
        mixing = sparse.hstack([unmixed, loads, sparse.diags_array(scales)], "csr", np.float32)

        dense_count = len(step_nodes) + len(load_nodes) + signals.scaled.shape[1]
        design = Design(mixing, np.zeros(dense_count, np.float32), steps, feeds)
        dense, calls = design.blocks(signals)
        design = replace(design, centre=dense.mean(axis=0))
        dense -= design.centre
        means = MergeDuplicates(_FEWEST_ALTERED).fit(calls).means_
        merge = sparse.block_diag([sparse.eye_array(dense_count), means], "csr", np.float32)
        return cls(design, merge, Encoded(dense, calls @ means, covariates=dense[:, :0]).matrix())

    def gated(self, gates: np.ndarray) -> Design:
        """The inputs whose gate is open, scaled by it."""
        design, kept = self.design, np.flatnonzero(gates)
        steps, dense = kept[kept < design.steps.shape[1]], kept[kept < len(design.centre)]
        gated_steps = design.steps[:, steps]
        gated_steps[2] *= gates[steps]
        return Design(
            design.mixing[:, kept] @ sparse.diags_array(gates[kept].astype(np.float32)),
            (design.centre[dense] * gates[dense]).astype(np.float32),
            gated_steps,
            design.feeds[kept],
        )


def _burden_steps(burden: np.ndarray) -> np.ndarray:
    """Thresholds at quantiles of each count, so that its effect may take any shape."""
    steps = []
    for column, counts in enumerate(burden.T):
        if len(known := counts[~np.isnan(counts)]):
            thresholds = np.unique(np.quantile(known, _BURDEN_QUANTILES))
            steps += [(column, value, 1) for value in thresholds[thresholds < known.max()]]
    return np.array(steps, np.float32).reshape(-1, 3).T


def _pathway_loads(
    table: pd.DataFrame, members: sparse.csr_array, signals: Signals, weight: float
) -> tuple[sparse.csr_array, np.ndarray]:
    """A scaled sum of each pathway's genes for each layer and level, and the node of each."""
    group = table.groupby(["layer", "level"], sort=False).ngroup().to_numpy()
    channel, node = members.nonzero()
    keys, load = np.unique(group[channel] * members.shape[1] + node, return_inverse=True)
    sums = sparse.csr_array(
        (np.ones(len(load), np.float32), (channel, load)), (len(table), len(keys))
    )
    values = signals.combine(sums)
    spread = as_dense(values).std(axis=0)
    kept = np.flatnonzero((spread > 0) & (sums.sum(axis=0) > 1) & (weight > 0))
    scales = weight / np.maximum(spread[kept], _SPREAD)
    return sums[:, kept] @ sparse.diags_array(scales), keys[kept] % members.shape[1]
