"""Crosstalk: does one pathway's effect on the outcome depend on its neighbour's activity?

Each edge gets a score test of the product of its ends' activities, against an additive model.
docs/method.md says what that model allows for, and why.
"""

from itertools import product
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from graphpath.data import Dataset, Matrix, PathwayNetwork, as_dense
from graphpath.data.matrices import squared
from graphpath.features import Features
from graphpath.features.activity import activity_values, activity_weights, ulm
from graphpath.findings.changes import directions
from graphpath.findings.nuisance import basis, nuisance, without
from graphpath.linear import AdditiveFit, fit_additive, one_thread
from graphpath.linear.solver import Regressors, conjugate_gradient
from graphpath.training import Loss, Objective

COLUMNS = [
    *("source", "target", "p_value", "fdr", "z", "source_name", "target_name"),
    *("source_layer", "target_layer", "class", "direction"),
]
#: With fewer, the normal approximation fails in the tail, and nothing could be found anyway.
FEWEST_PATIENTS = 50
#: More are not used, to bound time and memory.
_MOST_PATIENTS = 4000

#: Activities are pulled in to this many standard deviations, so that no patient is a product.
FURTHEST_ACTIVITY = 3
#: An edge whose plain product has a smaller z is not worth adjusting.
_WORTH_ADJUSTING = 2
#: Main effects that compete with the products: so many of each kind, from this z up.
_RIVALS, _RIVAL_Z = 20, 3
#: The correlation from which two edges' products tell one story.
_ALIKE = 0.5
_CELLS_AT_ONCE = 2**19


def crosstalk_table(dataset: Dataset, network: PathwayNetwork) -> pd.DataFrame:
    """The rows of crosstalk.csv: each edge that could be tested, the smallest p-value first."""
    with one_thread():
        if not (tests := EdgeTests.of(dataset, network)):
            return pd.DataFrame(columns=COLUMNS).astype({"p_value": float, "fdr": float})
        found = tests.run(np.arange(tests.patients))
    ends, names = network.edge_index[:, found["edge"]], network.pathways["name"].to_numpy()
    layers, outcome = np.array(tests.layers, object), dataset.outcome
    table = found.assign(
        source=network.ids[ends[0]],
        target=network.ids[ends[1]],
        fdr=stats.false_discovery_control(found["p_value"]),
        direction=directions(found["z"].to_numpy(), outcome, found["output"].to_numpy()),
        source_name=names[ends[0]],
        target_name=names[ends[1]],
        source_layer=layers[found["source_layer"]],
        target_layer=layers[found["target_layer"]],
    )
    is_multiclass = outcome.task == "multiclass"
    table["class"] = np.array(outcome.classes)[found["output"]] if is_multiclass else ""
    return table[COLUMNS]


def retest(edges: pd.DataFrame, dataset: Dataset, network: PathwayNetwork) -> pd.DataFrame:
    """``z, correlation, p_value`` of rows of a `crosstalk_table`; NaN where one cannot be tested.

    Each is tested in the layers and the class that it names, so there is no choice to allow for.
    """
    table = pd.DataFrame(np.nan, edges.index, ["z", "correlation", "p_value"])
    classes = pd.Index(dataset.outcome.classes)
    is_multiclass = dataset.outcome.task == "multiclass"
    edges = edges.assign(output=classes.get_indexer(edges["class"]) if is_multiclass else 0)
    edges = edges[(np.ptp(dataset.outcome.scores(), axis=0) > 0)[edges["output"]]]
    with one_thread():
        if edges.empty or not (tests := EdgeTests.of(dataset, network)):
            return table
        ends = zip(
            *(network.ids.get_indexer(edges[end]) for end in ("source", "target")), strict=True
        )
        chosen = edges.assign(
            edge=pd.MultiIndex.from_arrays(network.edge_index).get_indexer([*ends]),
            source_layer=pd.Index(tests.layers).get_indexer(edges["source_layer"]),
            target_layer=pd.Index(tests.layers).get_indexer(edges["target_layer"]),
        )
        table.loc[edges.index, "z"] = tests.z_of(chosen)
    z = table["z"]
    return table.assign(correlation=z / tests.patients**0.5, p_value=_two_sided(z, tests.patients))


def has_edges_to_test(network: PathwayNetwork) -> bool:
    """Not if one end of each edge holds all the other's genes, as in Reactome's hierarchy."""
    return bool(_has_own(network.incidence(network.genes), network.edge_index).all(axis=0).any())


def _has_own(members: sparse.sparray, edges: np.ndarray) -> np.ndarray:
    """(ends, edges): whether that end has a gene that the other lacks."""
    members = abs(members.tocsc()).sign()
    return members.sum(axis=0)[edges] > (members[:, edges[0]] * members[:, edges[1]]).sum(axis=0)


def testable_rows(dataset: Dataset, seed: int, first: np.ndarray | None = None) -> np.ndarray:
    """A random sample of each patient whose covariates are known; of too many, those ``first``.

    Two samples of one patient are not twice the evidence, and where a covariate is missing, a
    product that reveals it would seem to add to it.
    """
    order = np.random.default_rng(seed).permutation(len(dataset))
    order = order[dataset.cohort.covariates.notna().all(axis=1).to_numpy(bool)[order]]
    order = order[~pd.Index(dataset.groups[order]).duplicated()]
    order = order if first is None else order[np.argsort(~first[order], kind="stable")]
    return np.sort(order[:_MOST_PATIENTS])


class NullFit(NamedTuple):
    """A fit of the outcome on (samples, terms) ``columns``. The others are (outputs, samples)."""

    columns: np.ndarray
    residuals: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, loss: Loss, columns: np.ndarray) -> "NullFit":
        columns = basis(np.column_stack([np.ones(len(columns)), columns]))
        rows, regressors = np.ones((1, len(columns))), Regressors.of(columns * len(columns) ** 0.5)
        fit = conjugate_gradient(regressors, loss, rows, l2=1.0, axes=0)
        (gradient,) = loss.summed(fit.logits, rows)[1]
        return cls(columns, -gradient, loss.variances(gradient))

    def z(self, terms: np.ndarray) -> np.ndarray:
        """(terms, outputs) score statistics of (terms, samples) that ``columns`` do not explain.

        The variance is the larger of the model's and the sandwich estimate.
        """
        weights = np.vstack([self.variances, self.residuals**2]).astype(terms.dtype)
        variance = np.maximum(*np.split(terms**2 @ weights.T, 2, axis=1))
        return terms @ self.residuals.T.astype(terms.dtype) / np.sqrt(variance + 1e-3)


class EdgeTests:
    """Tests of a network's edges, on any rows of a dataset of `testable_rows`.

    Attributes
    ----------
    layers
        Those with a gene that varies.
    activity : (layers, pathways, samples)
    """

    def __init__(self, dataset: Dataset, network: PathwayNetwork, additive: AdditiveFit) -> None:
        cohort, self._edges = dataset.cohort.on_model_scale(), network.edge_index
        encodings = {
            name: each for name, each in additive.model.features.layers.items() if each.genes
        }
        self.layers, self._outcome = list(encodings), dataset.outcome
        self._values = [activity_values(cohort.layers[n], each) for n, each in encodings.items()]
        self._weights = [activity_weights(each, network).tocsc() for each in encodings.values()]
        shape = len(self.layers), len(network.ids), len(dataset)
        self.activity = np.empty(shape, np.float32)
        for layer, values in enumerate(self._values):
            self.activity[layer] = ulm(values, self._weights[layer]).T
        assayed = [layer.assayed for layer in cohort.layers.values()]
        burdens = additive.burdens, np.log1p(additive.burdens)
        known = np.column_stack([nuisance(dataset, ()), *assayed, *burdens])
        self._nuisance = basis(known).astype(np.float32)
        self._known = np.hstack([self._nuisance, additive.logits])
        self._adjusted = self._standardised(self.activity.reshape(-1, shape[2])).reshape(shape)
        has_own = np.array([_has_own(weights, self._edges) for weights in self._weights], bool)
        has_own = has_own.reshape(shape[0], *self._edges.shape)
        self._testable = has_own[:, None, 0] & has_own[None, :, 1]

    @classmethod
    def of(cls, dataset: Dataset, network: PathwayNetwork) -> Self | None:
        """With an additive model of its own; None if there are too few patients, or no edge."""
        dataset = dataset.take(testable_rows(dataset, seed=0))
        if len(dataset) < FEWEST_PATIENTS or not has_edges_to_test(network):
            return None
        return cls(dataset, network, fit_additive(Features.fit(dataset.cohort), dataset, network))

    @property
    def patients(self) -> int:
        return len(self._known)

    def run(self, rows: np.ndarray, most: int | None = None) -> pd.DataFrame:
        """``edge, source_layer, target_layer, output, z, p_value, distinct``, the best first.

        Each edge is tested in its most promising layers and output, and ``p_value`` allows for
        that choice. An edge is ``distinct`` if its product is unlike any stronger one.
        With ``most``, only so many of the most promising edges are returned.
        """
        loss = self._loss(rows)
        null = NullFit.of(loss, self._known[rows])
        table = self._screen(rows, null).head(most).assign(distinct=False)
        shortlist = table.head(max(1, (table["z"].abs() > _WORTH_ADJUSTING).sum()))
        if len(shortlist):
            z, products = self._examine(shortlist, rows, loss, null)
            table.loc[shortlist.index, "z"] = z
            order = np.argsort(-np.abs(z), kind="stable")
            alike = np.abs(np.atleast_2d(np.corrcoef(products[order]))) > _ALIKE
            table.loc[order, "distinct"] = ~np.triu(alike, 1).any(axis=0)
        choices = self._testable.sum(axis=(0, 1))[table["edge"]] * loss.outputs
        p_values = _two_sided(table["z"], len(rows)) * choices
        table["p_value"] = p_values.clip(upper=1)
        return table.iloc[p_values.argsort(kind="stable")].reset_index(drop=True)

    def z_of(self, edges: pd.DataFrame) -> np.ndarray:
        """For given ``edge, source_layer, target_layer, output``, where a layer of -1 is absent."""
        z, rows = np.full(len(edges), np.nan), np.arange(self.patients)
        *layers, edge = edges[["source_layer", "target_layer", "edge"]].to_numpy(int).T
        can = (np.min(layers, axis=0) >= 0) & self._testable[*layers, edge]
        if can.any():
            loss = self._loss(rows)
            z[can] = self._examine(edges[can], rows, loss, NullFit.of(loss, self._known))[0]
        return z

    @property
    def has_edges(self) -> bool:
        return bool(self._testable.any())

    def main_effects(self, pathways: np.ndarray) -> NullFit:
        """The additive model with these pathways' own effects, straight or bent, added."""
        rows = np.arange(self.patients)
        own = spline(self._adjusted[:, pathways]).reshape(-1, len(rows))
        return NullFit.of(self._loss(rows), np.hstack([self._known, own.T]))

    def _loss(self, rows: np.ndarray) -> Loss:
        outcome = self._outcome.take(rows)
        return Loss(Objective.fit(outcome), outcome)

    def _standardised(self, variables: np.ndarray) -> np.ndarray:
        """(variables, samples), less what burden, the covariates and the batch predict of them."""
        residuals = variables - variables @ self._nuisance @ self._nuisance.T
        deviations = residuals.std(axis=1, keepdims=True)
        residuals /= np.where(deviations > 1e-4, deviations, np.inf)
        return residuals.clip(-FURTHEST_ACTIVITY, FURTHEST_ACTIVITY)

    def _screen(self, rows: np.ndarray, null: NullFit) -> pd.DataFrame:
        """Each testable edge's strongest plain product, the strongest edges first."""
        activity, edges = self._adjusted.take(rows, axis=2), self._edges.shape[1]
        z = np.zeros((edges, len(self.layers), len(self.layers), len(null.residuals)), np.float32)
        for one, other in product(range(len(self.layers)), repeat=2):
            testable = np.flatnonzero(self._testable[one, other])
            for some in np.array_split(testable, 1 + len(testable) * len(rows) // _CELLS_AT_ONCE):
                source, target = self._edges[:, some]
                products = activity[one, source] * activity[other, target]
                z[some, one, other] = null.z(products - products.mean(axis=1, keepdims=True))
        tested = np.flatnonzero(self._testable.any(axis=(0, 1)))
        sizes = np.where(self._testable.transpose(2, 0, 1)[..., None], np.abs(z), -1)
        best = np.unravel_index(sizes.reshape(edges, -1).argmax(axis=1)[tested], z.shape[1:])
        columns = dict(zip(("source_layer", "target_layer", "output"), best, strict=True))
        table = pd.DataFrame({"edge": tested, **columns, "z": z[tested, *best].astype(float)})
        return table.sort_values("z", key=abs, ascending=False, ignore_index=True)

    def _examine(
        self, edges: pd.DataFrame, rows: np.ndarray, loss: Loss, null: NullFit
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each edge's z, given all that could fake it, and the (edges, rows) products."""
        source, target, shared = self._apart(edges)[..., rows]
        products = source * target
        rivals = np.vstack([shared, *self._strongest_main_effects(rows, null)])
        rivals = _winning_rivals(products, rivals, null)
        columns = np.hstack([null.columns, *spline(rivals).swapaxes(1, 2)])
        null, z = NullFit.of(loss, columns), np.zeros(len(edges))
        for output, own in edges.groupby("output").indices.items():
            z[own] = _product_z(source[own], target[own], null, int(output))
        return z, products

    def _apart(self, edges: pd.DataFrame) -> np.ndarray:
        """(3, edges, samples): the activity of each end's own genes, and of those in both."""
        found = np.zeros((3, len(edges), self.activity.shape[2]), np.float32)
        ends = self._edges[:, edges["edge"]]
        layers = edges[["source_layer", "target_layer", "source_layer"]].to_numpy().T
        for layer in np.unique(layers):
            source, target = (self._weights[layer][:, end] for end in ends)
            shared = source * (target != 0)
            parts = sparse.hstack([source - shared, target - target * (source != 0), shared], "csc")
            wanted = layers == layer
            found[wanted] = self._standardised(ulm(self._values[layer], parts[:, wanted.ravel()]).T)
        return found

    def _strongest_main_effects(self, rows: np.ndarray, null: NullFit) -> list[np.ndarray]:
        """The (variables, rows) activities and genes that the residuals follow most closely."""
        residuals = np.zeros((self.activity.shape[2], len(null.residuals)), np.float32)
        residuals[rows] = null.residuals.T - null.residuals.mean(axis=1)
        found = []
        for matrix in (self._adjusted.reshape(-1, len(residuals)).T, *self._values):
            found.append(as_dense(matrix[:, _most_correlated(matrix, residuals)])[rows].T)
        return found


def spline(variables: np.ndarray) -> np.ndarray:
    """(4, variables, samples): a parabola on each side of 0, so that an effect may bend."""
    sides = np.maximum(variables, 0), np.minimum(variables, 0)
    return np.stack([*sides, *(side**2 for side in sides)])


def _two_sided(z: np.ndarray | pd.Series, patients: int) -> np.ndarray | pd.Series:
    """A product has heavy tails, so its variance has Satterthwaite's n / 4 degrees of freedom."""
    return 2 * special.stdtr(patients / 4, -abs(z))


def _most_correlated(matrix: Matrix, residuals: np.ndarray) -> np.ndarray:
    """The columns that follow the residuals most closely, and those whose squares do."""
    squares = squared(matrix).T @ np.column_stack([residuals, np.ones(len(residuals), "f")])
    sums = np.stack([matrix.T @ residuals, squares[:, :-1]])
    scores = np.abs(sums).max(axis=2) / np.sqrt(squares[:, -1] + 1)
    return np.unique(np.argsort(-scores)[:, :_RIVALS])


def _winning_rivals(products: np.ndarray, rivals: np.ndarray, null: NullFit) -> np.ndarray:
    """The main effects that forward selection takes, when it is offered the products too.

    The square of two pathways' shared genes follows their product, and the reverse. Whichever
    follows the outcome more closely is taken to be the cause.
    """
    terms = without(null.columns, np.vstack([products, rivals, rivals**2]).T).T.astype(np.float32)
    chosen = []
    for _ in range(2 * _RIVALS):
        sizes = np.abs(null.z(terms)).max(axis=1)
        if sizes.max() < _RIVAL_Z:
            break
        chosen.append(best := sizes.argmax())
        unit = terms[best] / np.linalg.norm(terms[best])
        terms -= np.outer(terms @ unit, unit)
    positions = np.array(chosen, int) - len(products)
    return rivals[np.unique(positions[positions >= 0] % len(rivals))]


def _product_z(source: np.ndarray, target: np.ndarray, null: NullFit, output: int) -> np.ndarray:
    """For (edges, samples) activities, given ``null`` and any effect of each end by itself."""
    roots = np.sqrt(null.variances[output] + 1e-6)
    terms = np.stack([source * target, *spline(source), *spline(target)], axis=1) * roots
    known = basis(null.columns * roots[:, None])
    terms = without(known, terms.reshape(-1, len(roots)).T).T.reshape(terms.shape)
    products, own = terms[:, :1], terms[:, 1:]
    gram = own @ own.swapaxes(1, 2) + 1e-6 * np.eye(own.shape[1])
    products = products - np.linalg.solve(gram, own @ products.swapaxes(1, 2)).swapaxes(1, 2) @ own
    return null.z(products[:, 0] / roots)[:, output]
