"""Simulated cohorts: one with planted pathways, and the paper's."""

from itertools import cycle

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from graphpath.data import Layer, PathwayNetwork, Study, Task
from graphpath.errors import InputError
from graphpath.plugin import CohortLoader, Context, Options, Register, hookimpl
from graphpath_plugins.loaders.crosstalk import Crosstalk, Omics, crosstalk_cohort, planted_edges

_PLANTED_SIZES = (10, 60)
_LARGEST_SHARED_PART = 0.2
_BACKGROUND_RATES = {"cna": 0.02, "mutation": 0.01}
_GENES_ALTERED_BY_A_HIT = {"cna": 6, "mutation": 2}
_DEEP_SHARE = 0.2
_TARGETS = {"binary": "response", "multiclass": "grade", "regression": "score"}

_PAPER_PATHWAYS = 800
_PAPER_CAUSAL_PATHWAYS = 20
_PAPER_POSITIVES, _PAPER_NEGATIVES = 566, 377
_PAPER_DEPENDENCE = 0.99
_PAPER_DEVIATION = 5


class PlantedOptions(Options):
    samples: int = Field(default=400, ge=20, le=100_000)
    """The number of patients."""
    planted: int = Field(default=6, ge=1)
    """The number of pathways that carry signal."""
    effect: float = Field(default=1.0, ge=0)
    """How strongly each planted pathway follows the outcome; 0 is no signal."""
    task: Task = "binary"
    """Which outcome is the default target."""
    crosstalk: Crosstalk | None = None
    """Plant this kind of term across three edges instead, beside three pathways' own effects."""
    layer: Omics = "expression"
    """The layer of a cohort with crosstalk."""
    seed: int = Field(default=0, ge=0)
    """The seed of the network and of the cohort."""


class PaperOptions(Options):
    seed: int = Field(default=0, ge=0)
    """The seed of the features and of the choice of causal pathways."""


def planted_pathways(network: PathwayNetwork, options: PlantedOptions | None = None) -> list[str]:
    """The ids that carry signal. The first raises the outcome, the second lowers it, and so on.

    They are drawn at random, mid-sized ones first, and share few genes with each other.
    """
    options = options or PlantedOptions()
    members = network.membership.groupby("pathway")["gene"].agg(set)
    members = members.iloc[np.random.default_rng([options.seed, 1]).permutation(len(members))]
    sizes = members.map(len)
    misfit = abs(np.log(sizes / sizes.clip(*_PLANTED_SIZES))).sort_values(kind="stable")
    chosen: list[str] = []
    taken: set[str] = set()
    for pathway, genes in members[misfit.index].items():
        if len(genes & taken) <= _LARGEST_SHARED_PART * len(genes):
            chosen.append(str(pathway))
            taken |= genes
        if len(chosen) == options.planted:
            return chosen
    raise InputError(
        f"The network has only {len(chosen)} pathways distinct enough to plant. "
        f"Use --set simulated.planted={len(chosen)} or fewer."
    )


def load_planted(location: str, options: PlantedOptions, context: Context) -> Study:
    rng, samples = np.random.default_rng([options.seed, 2]), _sample_ids(options.samples)
    draw = _with_crosstalk if options.crosstalk else _with_planted_pathways
    layers, severity, planted = draw(_network(context), samples, options, rng)
    context.tell(f"Simulated {len(samples)} patients. Planted {planted}.")
    clinical = _outcomes(severity, samples, rng)
    if options.task == "survival":
        return Study(layers, clinical, task="survival", time="time", event="event")
    return Study(layers, clinical, target=_TARGETS[options.task], task=options.task)


def _with_crosstalk(
    network: PathwayNetwork, samples: pd.Index, options: PlantedOptions, rng: np.random.Generator
) -> tuple[dict[str, Layer], np.ndarray, str]:
    assert options.crosstalk
    layer, logits = crosstalk_cohort(
        network, samples, options.crosstalk, options.layer, options.seed
    )
    severity = options.effect * logits + rng.logistic(size=len(samples))
    edges = ", ".join(" and ".join(ends) for ends in planted_edges(network, options.seed))
    return {options.layer: layer}, severity / severity.std(), f"{options.crosstalk}: {edges}"


def _with_planted_pathways(
    network: PathwayNetwork, samples: pd.Index, options: PlantedOptions, rng: np.random.Generator
) -> tuple[dict[str, Layer], np.ndarray, str]:
    planted = planted_pathways(network, options)
    severity = rng.standard_normal(options.samples)
    # Alternating directions keep the count of alterations from predicting the outcome.
    directions = np.resize([1, -1], len(planted))
    noise = rng.standard_normal((options.samples, len(planted)))
    hits = options.effect * np.outer(severity, directions) + noise > 0
    instability = rng.lognormal(0, 0.4, options.samples)
    members = network.incidence(network.genes)[:, network.ids.get_indexer(planted)].toarray().T > 0
    layers = {
        name: Layer.of(
            _calls(name, hits, members, instability, rng), samples, network.genes, "calls"
        )
        for name in _BACKGROUND_RATES
    }
    return layers, severity, f"pathways: {', '.join(planted)}"


def _calls(
    layer: str,
    hits: np.ndarray,
    members: np.ndarray,
    instability: np.ndarray,
    rng: np.random.Generator,
) -> sparse.csr_array:
    """Background alterations anywhere, and more in the genes of each pathway that is hit."""
    shape = (len(hits), members.shape[1])
    counts = rng.poisson(_BACKGROUND_RATES[layer] * shape[1] * instability)
    rows = [np.repeat(np.arange(shape[0]), counts)]
    columns = [rng.integers(shape[1], size=counts.sum())]
    signs = [rng.choice([-1, 1], counts.sum())]
    # Pathways of opposite direction pair up in sign, so gains and losses are balanced as well.
    for hit, member, sign in zip(hits.T, members, cycle([1, 1, -1, -1]), strict=False):
        genes = np.flatnonzero(member)
        rate = min(0.9, _GENES_ALTERED_BY_A_HIT[layer] / len(genes))
        row, column = np.nonzero(hit[:, None] & (rng.random((shape[0], len(genes))) < rate))
        rows.append(row)
        columns.append(genes[column])
        signs.append(np.full(len(row), sign))
    cells = np.ravel_multi_index((np.concatenate(rows), np.concatenate(columns)), shape)
    cells, first = np.unique(cells, return_index=True)
    values = np.ones(len(cells))
    if layer == "cna":
        values = np.concatenate(signs)[first] * (values + (rng.random(len(cells)) < _DEEP_SHARE))
    return sparse.csr_array((values, np.unravel_index(cells, shape)), shape=shape)


def _outcomes(severity: np.ndarray, samples: pd.Index, rng: np.random.Generator) -> pd.DataFrame:
    death = rng.exponential(36 * np.exp(-1.5 * severity))
    follow_up = rng.uniform(12, 120, len(severity))
    columns = {
        "response": (severity > np.median(severity)).astype(int),
        "grade": pd.qcut(severity, 3, labels=["low", "middle", "high"]),
        "score": severity,
        "time": np.minimum(death, follow_up).round(2) + 1,
        "event": (death <= follow_up).astype(int),
    }
    return pd.DataFrame(columns, samples).round(4).astype(str)


def load_paper(location: str, options: PaperOptions, context: Context) -> Study:
    network = _network(context)
    genes = _one_gene_each(network)
    if len(genes) != _PAPER_PATHWAYS:
        context.tell(
            f"The paper simulates {_PAPER_PATHWAYS} pathways, and this network has {len(genes)}. "
            f"For the paper's size add --set simulated.pathways={_PAPER_PATHWAYS}.",
            warning=True,
        )
    rng = np.random.default_rng([options.seed, 3])
    samples = _sample_ids(_PAPER_POSITIVES + _PAPER_NEGATIVES)
    factor = np.linalg.cholesky(_correlation(network))
    features = _PAPER_DEVIATION * rng.standard_normal((len(samples), len(genes))) @ factor.T
    causal = np.sort(rng.permutation(len(genes))[:_PAPER_CAUSAL_PATHWAYS])
    x = features[:, causal]
    y = (0.05 * x**2 + 0.01 * x**3 + np.exp(-(x**2) / 10)).sum(axis=1)
    response = (y >= np.sort(y)[_PAPER_NEGATIVES]).astype(int)
    causes = ", ".join(network.ids[causal])
    context.tell(f"Simulated {len(samples)} patients as in the paper. Causal pathways: {causes}.")
    layers = {"expression": Layer.of(features, samples, genes, "continuous")}
    return Study(layers, pd.DataFrame({"response": response}, samples).astype(str), "response")


def _one_gene_each(network: PathwayNetwork) -> pd.Series:
    private = network.membership.drop_duplicates("gene", keep=False)
    genes = private.groupby("pathway")["gene"].first().reindex(network.ids)
    if genes.isna().any():
        raise InputError(
            "The cohort 'paper-simulation' needs a gene in each pathway that no other has. "
            f"Use --plugin simulated --set simulated.pathways={_PAPER_PATHWAYS}."
        )
    return genes


def _correlation(network: PathwayNetwork) -> np.ndarray:
    """Of a Gaussian Markov field: given its neighbours, a pathway is independent of the rest."""
    precision = np.diag(np.maximum(network.degrees, 1.0))
    source, target = network.edge_index
    precision[source, target] = precision[target, source] = -_PAPER_DEPENDENCE
    covariance = np.linalg.inv(precision)
    deviations = np.sqrt(np.diag(covariance))
    return covariance / np.outer(deviations, deviations)


def _network(context: Context) -> PathwayNetwork:
    if context.network is None:
        raise InputError("A simulated cohort is drawn on a network. Load a pathway source first.")
    return context.network


def _sample_ids(count: int) -> pd.Index:
    return pd.Index([f"S{number:06}" for number in range(1, count + 1)], name="sample")


@hookimpl
def register_loaders(register: Register) -> None:
    for name, summary, load, options in (
        ("simulated", "Calls with planted pathways, on any network", load_planted, PlantedOptions),
        ("paper-simulation", "The paper's simulation study", load_paper, PaperOptions),
    ):
        register(CohortLoader(name, summary, name.__eq__, load, options))
