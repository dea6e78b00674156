import numpy as np
import pandas as pd
import pytest

from graphpath.data import Cohort, Dataset, Layer, Outcome, PathwayNetwork
from graphpath.training.explanation import Explanation


class LinearModel:
    """An explainable model simple enough to check by hand: each gene's weight is its covariance.

    A pathway's own part is the sum over its genes, and it gets a tenth of each neighbour's.
    """

    def __init__(self, network, train):
        self.network = network
        values = train.cohort.layers["cna"].dense()
        labels = np.eye(len(train.outcome.classes))[train.outcome.values]
        labels = labels[:, 1:] if train.outcome.task == "binary" else labels
        self.genes, self.centre = train.cohort.layers["cna"].genes, values.mean(axis=0)
        self.weights = (values - self.centre).T @ labels / len(train)

    def explain(self, cohort, genes=True):
        network = self.network
        members = network.incidence(self.genes).toarray()
        linked = np.zeros((len(network.ids),) * 2)
        linked[tuple(network.edge_index)] = 0.1
        attributions = (cohort.layers["cna"].dense() - self.centre)[..., None] * self.weights
        own = members.T @ attributions
        total = own + (linked + linked.T) @ own
        burden = 100 * attributions.sum(axis=1, keepdims=True)
        own, total = (np.concatenate([part, burden], axis=1) for part in (own, total))
        nodes = pd.DataFrame(
            {
                "pathway": [*network.ids, "(burden)"],
                "name": [*network.pathways["name"], "Burden"],
                "size": [*members.sum(axis=0), 0],
                "degree": [*network.degrees, 0],
                "auxiliary": [False] * len(network.ids) + [True],
            }
        )
        outputs = self.weights.shape[1]
        constant = np.full(outputs, 0.25)
        return Explanation(
            samples=cohort.samples,
            nodes=nodes,
            logits=constant + total.sum(axis=1),
            constant=constant,
            contributions=total,
            own=own,
            covariates=(),
            covariate_contributions=np.zeros((len(cohort), 0, outputs)),
            features=pd.DataFrame({"layer": "cna", "gene": self.genes}),
            attributions=attributions,
            embedding=total[..., 0],
            output_weights=-np.arange(len(nodes), dtype=float)[:, None].repeat(outputs, 1),
            attention=network.edges.assign(head=0, weight=0.1),
        )


@pytest.fixture(scope="session")
def linear_model():
    return LinearModel


@pytest.fixture(scope="session")
def network():
    """40 pathways of 5 genes, each sharing one with the next, in a ring; and an unmeasured one."""
    ids = [f"p{number:02}" for number in range(40)]
    members = [(name, f"g{4 * n + k:03}") for n, name in enumerate(ids) for k in range(5)]
    pathways = [(name, f"Pathway {name}") for name in ids] + [("p99", "=1+1")]
    edges = zip(ids, np.roll(ids, 1), strict=True)
    return PathwayNetwork(pathways, [*members, ("p99", "absent")], list(edges))


@pytest.fixture(scope="session")
def make_dataset(network):
    """A gain of g041 (in p10) and a loss of g082 (p20) raise the outcome; g122 (p30) lowers it."""

    def make(samples=300, effect=1.0, classes=("no", "yes"), seed=0):
        rng = np.random.default_rng(seed)
        genes = pd.Index([*network.genes.drop("absent"), "outsider"])
        values = rng.choice([0, 1], (samples, len(genes)), p=[0.7, 0.3]).astype(float)
        values[:, 82] *= -1
        risk = effect * (values[:, 41] - values[:, 82] - values[:, 122])
        labels = pd.qcut(risk + rng.normal(0, 0.3, samples), len(classes), labels=False)
        ids = pd.Index([f"{number:03}" for number in range(samples)])
        cohort = Cohort({"cna": Layer.of(values, ids, genes, "calls")}, pd.DataFrame(index=ids))
        task = "binary" if len(classes) == 2 else "multiclass"
        return Dataset(cohort, Outcome(task, labels, classes), ids.to_numpy())

    return make


@pytest.fixture(scope="session")
def split():
    def parts(dataset, seed):
        rows = np.random.default_rng(seed).permutation(len(dataset))
        ends = [int(0.8 * len(rows)), int(0.9 * len(rows))]
        return tuple(dataset.take(part) for part in np.split(rows, ends))

    return parts
