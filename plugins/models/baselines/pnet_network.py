"""P-NET's inputs, layers and training."""

from functools import partial

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn

from graphpath.data import DEEP_CALL, Cohort, Dataset, Matrix, as_dense, picker
from graphpath.errors import InputError, examples
from graphpath.features import Features
from graphpath.plugin import Training
from graphpath.training import Objective, Schedule
from graphpath_plugins.models.baselines.masked import MaskedLinear
from graphpath_plugins.models.baselines.neural import (
    Description,
    FittedNetwork,
    Network,
    fit_network,
    fitting,
    load_network,
)
from graphpath_plugins.models.baselines.pnet_knowledge import Knowledge

_HIDDEN_PENALTY = 0.001
_GENE_HEAD_PENALTY = 0.005
_PATHWAY_HEAD_PENALTY = 0.01
_BATCH = 50


def describe(train: Dataset, allowed: pd.Index | None) -> Description:
    """One block of inputs for each kind of input, with a column for each gene in every block.

    Signed calls give deep gains and deep losses, other calls give their presence, and a
    continuous layer gives its standardised value. A block is a layer, and the call that counts
    from zero outwards (None for the value itself).
    """
    cohort = train.cohort.on_model_scale()
    features = Features.plain(cohort)
    genes = pd.Index([gene for layer in cohort.layers.values() for gene in layer.genes])
    genes = (genes if allowed is None else genes.intersection(allowed)).unique().sort_values()
    blocks: list[tuple[str, float | None]] = []
    for name, layer in features.layers.items():
        if layer.kind != "calls":
            blocks.append((name, None))
            continue
        calls = np.asarray(layer.transform(cohort.layers[name], len(cohort)).data)
        deep = min(DEEP_CALL, np.abs(calls).max(initial=0))
        cuts = (deep, -deep) if (calls < 0).any() else (calls.min(initial=1),)
        blocks += [(name, float(cut)) for cut in cuts]
    objective = Objective.balanced(train.outcome)
    return Description(features=features, objective=objective, genes=genes.tolist(), blocks=blocks)


class PNet(Network):
    saved_as = "pnet"
    head_weights = (2.0, 7.0, 20.0, 54.0, 148.0, 400.0)

    def __init__(self, description: Description, masks: list[sparse.csr_array]) -> None:
        super().__init__(description, masks)
        blocks, outputs = len(description.blocks), description.objective.outputs
        covariates = len(description.features.covariates)
        genes = masks[0].shape[0]
        bound = _bound(blocks * genes)
        self.gene_weight = nn.Parameter(torch.empty(blocks, genes).uniform_(-bound, bound))
        self.gene_bias = nn.Parameter(torch.zeros(genes, 1))
        self.pathways = nn.ModuleList(MaskedLinear(mask, _bound(mask.nnz)) for mask in masks)
        widths = [genes, *(mask.shape[1] for mask in masks)]
        self.heads = nn.ModuleList(nn.Linear(width, outputs) for width in widths)
        self.covariate_weight = nn.Parameter(torch.zeros(covariates, outputs))
        self.widths = (blocks * genes, *widths)

    def encode(self, cohort: Cohort) -> tuple[Matrix, np.ndarray]:
        features, genes = self.description.features, self.description.genes
        inputs, blocks = features.transform(cohort), []
        pairs = pd.MultiIndex.from_frame(features.genes)
        for name, cut in self.description.blocks:
            columns = pairs.get_indexer(pd.MultiIndex.from_product([[name], genes]))
            values = inputs.combine(picker(columns, len(pairs)))
            if cut is not None:
                values = (values >= cut if cut > 0 else values <= cut).astype(np.float32)
            blocks.append(values)
        if any(cut is None for _, cut in self.description.blocks):
            return np.hstack([as_dense(block) for block in blocks]), inputs.covariates
        return sparse.hstack(blocks, format="csr"), inputs.covariates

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


load = partial(load_network, PNet)


def fit(training: Training) -> FittedNetwork:
    knowledge: Knowledge = training.options
    description = describe(training.train, knowledge.genes)
    masks = knowledge.masks(description.genes)
    if not masks[0].nnz:
        genes = next(iter(training.train.cohort.layers.values())).genes
        raise InputError(
            f"pnet found none of the cohort's genes ({examples(genes)}) in Reactome "
            f"({examples(knowledge.bottom.genes)}). Use a cohort of human genes, or leave pnet out."
        )
    with fitting(training):
        network = PNet(description, masks).to(training.device)
        optimiser = torch.optim.Adam(network.parameter_groups(), lr=0.001, fused=True)
        decay = torch.optim.lr_scheduler.StepLR(optimiser, step_size=50, gamma=0.25)
        epochs = training.epochs or _default_epochs(len(training.train))
        schedule = Schedule(_BATCH, epochs, exact_epochs=epochs)
        return fit_network(network, optimiser, training, schedule, decay.step)


def _default_epochs(samples: int) -> int:
    """The published 300, cut to as few as 100 where 1,600 steps have been taken by then.

    From epoch 100 on the rate is at most a sixteenth of the first, and scores hardly move.
    """
    return int(np.clip(1600 * _BATCH // samples, 100, 300))


def _bound(weights: int) -> float:
    return (3 / max(weights, 1) ** 0.5) ** 0.5
