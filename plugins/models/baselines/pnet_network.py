"""P-NET's inputs, layers and training."""

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn

from graphpath.data import Cohort, Encoding
from graphpath.data.cohort import Matrix, as_dense
from graphpath.data.levels import DEEP_CALL
from graphpath.errors import InputError, examples
from graphpath.plugin import Training
from graphpath.training import Objective, Schedule
from graphpath_plugins.models.baselines.masked import MaskedLinear
from graphpath_plugins.models.baselines.neural import FittedNetwork, Network, fit_network, seeded
from graphpath_plugins.models.baselines.pnet_knowledge import Knowledge

_HIDDEN_PENALTY = 0.001
_GENE_HEAD_PENALTY = 0.005
_PATHWAY_HEAD_PENALTY = 0.01
_BATCH = 50


class GeneInputs:
    """One block of columns for each kind of input, with a column for each gene in every block.

    Signed calls give deep gains and deep losses, other calls give their presence, and a
    continuous layer gives its standardised value.
    """

    def __init__(self, cohort: Cohort, allowed: pd.Index | None) -> None:
        self.encoding = Encoding.fit(cohort)
        genes = pd.Index([gene for layer in cohort.layers.values() for gene in layer.genes])
        self.genes = (genes if allowed is None else genes.intersection(allowed)).unique()
        self.genes = self.genes.sort_values()
        #: A layer, and the call that counts from zero outwards (None for the value itself).
        self.blocks: list[tuple[str, float | None]] = []
        for name, layer in self.encoding.layers.items():
            if layer.kind != "calls":
                self.blocks.append((name, None))
                continue
            calls = np.asarray(layer.transform(cohort.layers[name], len(cohort)).data)
            deep = min(DEEP_CALL, np.abs(calls).max(initial=0))
            cuts = (deep, -deep) if (calls < 0).any() else (calls.min(initial=1),)
            self.blocks += [(name, float(cut)) for cut in cuts]

    def __call__(self, cohort: Cohort) -> tuple[Matrix, np.ndarray]:
        blocks = []
        for name, cut in self.blocks:
            layer = self.encoding.layers[name]
            values = layer.transform(cohort.layers.get(name), len(cohort))
            if cut is not None:
                values = values >= cut if cut > 0 else values <= cut
            units = self.genes.get_indexer(layer.genes)
            known = np.flatnonzero(units >= 0)
            ones, shape = np.ones(len(known), np.float32), (len(units), len(self.genes))
            blocks.append(values @ sparse.csr_array((ones, (known, units[known])), shape))
        covariates = self.encoding.transform(cohort).covariates
        if any(cut is None for _, cut in self.blocks):
            return np.hstack([as_dense(b) for b in blocks]), covariates
        return sparse.hstack(blocks, format="csr"), covariates


class PNet(Network):
    head_weights = (2.0, 7.0, 20.0, 54.0, 148.0, 400.0)

    def __init__(
        self, blocks: int, masks: list[sparse.csr_array], covariates: int, outputs: int
    ) -> None:
        super().__init__()
        genes = masks[0].shape[0]
        bound = _bound(blocks * genes)
        self.gene_weight = nn.Parameter(torch.empty(blocks, genes).uniform_(-bound, bound))
        self.gene_bias = nn.Parameter(torch.zeros(genes, 1))
        self.pathways = nn.ModuleList(MaskedLinear(mask, _bound(mask.nnz)) for mask in masks)
        widths = [genes, *(mask.shape[1] for mask in masks)]
        self.heads = nn.ModuleList(nn.Linear(width, outputs) for width in widths)
        self.covariate_weight = nn.Parameter(torch.zeros(covariates, outputs))
        self.widths = (blocks * genes, *widths)

    def forward(self, features: Matrix, covariates: np.ndarray) -> Tensor:
        units = [self._gene_sums(features).tanh_()]
        for layer in self.pathways:
            units.append(layer(units[-1]).tanh_())
        pairs = zip(self.heads, units, strict=True)
        logits = torch.stack([head(values.T) for head, values in pairs])
        return logits + self.tensor(covariates) @ self.covariate_weight

    def _gene_sums(self, features: Matrix) -> Tensor:
        """Each gene's weighted inputs, as (genes, samples)."""
        samples, genes = features.shape[0], len(self.gene_bias)
        if isinstance(features, np.ndarray):
            terms = self.tensor(features).view(samples, -1, genes) * self.gene_weight
            return terms.sum(dim=1).T.contiguous() + self.gene_bias
        rows, columns = (index.astype(np.int64) for index in features.tocoo().coords)
        # Sparse inputs are all ones.
        terms = self.gene_weight.flatten().index_select(0, self.tensor(columns))
        sums = self.gene_bias.expand(genes, samples).flatten()
        cells = self.tensor(columns % genes * samples + rows)
        return sums.index_add(0, cells, terms).view(genes, samples)

    def parameter_groups(self) -> list[dict]:
        """Adam's weight decay is the gradient of half a sum-of-squares penalty."""
        heads = [head.weight for head in self.heads]
        penalised = {
            _HIDDEN_PENALTY: [self.gene_weight, *(layer.weight for layer in self.pathways)],
            _GENE_HEAD_PENALTY: heads[:1],
            _PATHWAY_HEAD_PENALTY: heads[1:],
            0: [self.covariate_weight, *(v for k, v in self.named_parameters() if "bias" in k)],
        }
        return [{"params": group, "weight_decay": 2 * cost} for cost, group in penalised.items()]


def fit(training: Training) -> FittedNetwork:
    knowledge: Knowledge = training.options
    inputs = GeneInputs(training.train.cohort, knowledge.genes)
    masks = knowledge.masks(inputs.genes)
    if not masks[0].nnz:
        genes = next(iter(training.train.cohort.layers.values())).genes
        raise InputError(
            f"pnet found none of the cohort's genes ({examples(genes)}) in Reactome "
            f"({examples(knowledge.bottom.genes)}). Use a cohort of human genes, or leave pnet out."
        )
    objective = Objective.balanced(training.train.outcome)
    with seeded(training):
        network = PNet(
            len(inputs.blocks), masks, len(inputs.encoding.covariates), objective.outputs
        ).to(training.device)
        optimiser = torch.optim.Adam(network.parameter_groups(), lr=0.001, fused=True)
        decay = torch.optim.lr_scheduler.StepLR(optimiser, step_size=50, gamma=0.25)
        epochs = training.epochs or _default_epochs(len(training.train))
        schedule = Schedule(_BATCH, epochs, exact_epochs=epochs)
        return fit_network(network, optimiser, inputs, objective, training, schedule, decay.step)


def _default_epochs(samples: int) -> int:
    """The published 300, cut to as few as 100 where 1,600 steps have been taken by then.

    From epoch 100 on the rate is at most a sixteenth of the first, and scores hardly move.
    """
    return int(np.clip(1600 * _BATCH // samples, 100, 300))


def _bound(weights: int) -> float:
    return (3 / max(weights, 1) ** 0.5) ** 0.5
