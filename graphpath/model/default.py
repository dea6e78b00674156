"""The default model: a blend of linear fits scores each pathway, and attention mixes the scores."""

import numpy as np
import torch
from scipy import sparse

from graphpath.data import Outcome, as_dense
from graphpath.data.matrices import picker, row_span
from graphpath.features import Features, Inputs
from graphpath.linear import Blend, Candidates, blend_priors, one_thread
from graphpath.model.attending import LeftOut, SharedHeads
from graphpath.model.design import Design, auxiliary_nodes, burden_node
from graphpath.model.explaining import training_means
from graphpath.model.fitted import Blueprint, GraphPathModel
from graphpath.model.options import DefaultOptions
from graphpath.model.tuning import Space, tuned
from graphpath.plugin import Training
from graphpath.training import Objective

_SEARCHED: Space = {"learning_rate": (0.02, 0.5), "residual": (0.5, 16), "dropout": (0, 0.4)}
#: Attention has a handful of weights, and so many patients settle them.
_ENOUGH_PATIENTS = 200
#: The share of a fit's time that its linear start takes.
_START_SHARE = 0.7


def fit(training: Training) -> GraphPathModel:
    dataset, network, given = training.everything, training.network, training.options
    features = Features.fit(
        dataset.cohort,
        levels=given.levels,
        squash=given.squash,
        burden=given.burden,
        dilute=given.dilute,
    )
    objective = Objective.balanced(dataset.outcome)
    readings = features.read(dataset.cohort)
    with one_thread():
        start = _Start(training, features, features.inputs(readings, training=True), objective)

    def attempt(options: DefaultOptions) -> SharedHeads:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(training.seed)
            heads = SharedHeads(start.left_out, objective, training, options)
            heads.fit(training.epochs or options.epochs)
        return heads

    heads = tuned(attempt, training, _SEARCHED)
    blueprint = Blueprint(
        features=features,
        objective=objective,
        heads=heads.options.heads,
        width=heads.options.width,
        dropout=heads.options.dropout,
        residual=heads.options.residual,
        separate_heads=True,
        pathway_scores=True,
    )
    with torch.random.fork_rng(devices=[]):
        model = GraphPathModel(
            blueprint, start.design(heads.gains), network, training.backend, training.device
        )
    heads.install(model.module)
    model.history = heads.history
    model.means = means = training_means(
        model,
        features.inputs(readings),
        lambda done: training.progress(np.interp(done, (0, 1), (_START_SHARE, 1))),
    )
    with torch.no_grad():
        module = model.module
        module.covariate_weight.copy_(torch.tensor(start.covariate_weight))
        mean_logit = np.tensordot(means["embedding"], module.output_weight.cpu().numpy())
        mean_logit += means["covariates"] @ start.covariate_weight
        module.output_bias.copy_(torch.tensor(start.intercept - mean_logit))
    return model


class _Start:
    """The linear start, as a score for each node. It keeps none of the cohort's inputs."""

    def __init__(
        self, training: Training, features: Features, inputs: Inputs, objective: Objective
    ) -> None:
        dataset, options = training.everything, training.options
        members = features.incidence(training.network)
        candidates = Candidates.of(
            features, inputs, members, loads=options.loads and options.sparse
        )
        blend = blend_priors(
            candidates,
            dataset,
            objective,
            training.seed,
            options.penalty,
            options.sparse,
            lambda done: training.progress(_START_SHARE * done),
        )
        self._homes = _homes(features, members)
        ramps, columns = len(features.ramps), len(features.owners)
        self._home_rows = np.r_[np.arange(ramps), ramps + features.owners[ramps:]]
        self._first_load = first_load = len(candidates.prior)
        self._direct = candidates.basis[:, :first_load]
        self._loads = row_span(candidates.basis[:, first_load:].tocsr(), 0, columns)
        self._load_nodes = candidates.pathways
        self._means = inputs.means()
        self.weights, self.intercept = blend.weights.mean(axis=0), blend.intercept
        self.covariate_weight = (self._direct @ self.weights[:, :first_load].T)[columns:]
        self.left_out = self._left_out(blend, inputs, dataset.outcome)

    def design(self, gains: np.ndarray) -> Design:
        mixing, outputs = self._mixing(self.weights), len(self.weights)
        mixing.data *= np.tile(gains, outputs)[mixing.indices]
        is_fed = np.bincount(mixing.indices % len(gains), minlength=len(gains)) > 0
        nodes = np.where(is_fed, np.arange(len(gains)), -1)
        feeds = picker(np.tile(nodes, outputs), len(gains)).T.tocsr()
        return Design(mixing, self._means @ mixing, feeds)

    def _mixing(self, weights: np.ndarray) -> sparse.csr_array:
        """From the columns to each output's node scores, for (outputs, candidates) weights."""
        (rows, nodes), blocks = self._homes.shape, []
        for each in weights:
            of_columns = (self._direct @ each[: self._first_load])[: len(self._home_rows)]
            direct = _placed(of_columns, self._home_rows, rows)
            of_loads = _placed(each[self._first_load :], self._load_nodes, nodes)
            blocks.append(direct @ self._homes + self._loads @ of_loads)
        return sparse.hstack(blocks, "csr") if len(blocks) > 1 else blocks[0]

    def _left_out(self, blend: Blend, inputs: Inputs, outcome: Outcome) -> LeftOut:
        taken: list[np.ndarray] = []
        scores, first = [], 0
        for weights, rows in zip(blend.weights, blend.left_out, strict=True):
            if sum(len(each) for each in taken) < _ENOUGH_PATIENTS * 0.75:
                spaced = np.arange(0, len(rows), -(-len(rows) // _ENOUGH_PATIENTS))
                mixing = self._mixing(weights)
                scores.append(
                    as_dense(inputs.take(rows[spaced]).combine(mixing)) - self._means @ mixing
                )
                taken.append(first + spaced)
            first += len(rows)
        chosen = np.concatenate(taken)
        return LeftOut(
            np.vstack(scores).reshape(len(chosen), -1, self._homes.shape[1]),
            blend.logits[chosen],
            outcome.take(np.concatenate(blend.left_out)[chosen]),
        )


def _placed(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    """A row for each value, which holds it in its column."""
    starts = np.arange(len(values) + 1, dtype=np.int32)
    placed = sparse.csr_array((values, columns.astype(np.int32), starts), (len(values), width))
    placed.eliminate_zeros()
    return placed


def _homes(features: Features, members: sparse.csr_array) -> sparse.csr_array:
    """(ramps + genes, nodes): a gene's weight is shared equally among its pathways."""
    extra, counts = list(auxiliary_nodes(features)), np.diff(members.indptr)
    of_ramps = [extra.index(burden_node(ramp.layer)) for ramp in features.ramps]
    auxiliary = picker(np.r_[np.array(of_ramps, int), np.where(counts > 0, -1, 0)], len(extra))
    genes = np.r_[np.full(len(of_ramps), -1), np.arange(len(counts))]
    shares = picker(genes, len(counts)).T.tocsr()
    shares.data /= np.maximum(counts, 1)
    return sparse.hstack([shares @ members, auxiliary.T.tocsr()], "csr")
