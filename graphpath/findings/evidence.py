"""What the cohort itself says of genes and pathways. No model enters it, and it feeds no fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse, stats

from graphpath.data import Dataset, PathwayNetwork, picker
from graphpath.findings.association import DRAWS, activity_z, associations
from graphpath.findings.changes import CHANGES, readable, symbols
from graphpath.findings.enrichment import SIDES, set_p_values
from graphpath.findings.places import places
from graphpath.findings.score_test import ScoreTest, two_sided

#: The false discovery rate at which a finding passes.
FDR = 0.05


class Catalogue:
    """A dataset's genes and the changes that they can have: the axes of every array here.

    ``changes`` has ``layer, change``, and ``weights`` and ``members`` are (genes, pathways).
    """

    def __init__(self, dataset: Dataset, network: PathwayNetwork) -> None:
        self.dataset, self.network = dataset, network
        self.layers = readable(dataset.cohort)
        self.copy_number = [
            name for name, (sort, _) in self.layers.items() if sort == "copy number"
        ]
        self.places = {
            name: places(layer, name in self.copy_number)
            for name, (_, layer) in self.layers.items()
        }
        self.changes = pd.MultiIndex.from_tuples(
            [(name, change) for name, (sort, _) in self.layers.items() for change in CHANGES[sort]],
            names=["layer", "change"],
        )
        features = pd.concat(self.places, names=["layer", "gene"])
        rows, self.genes = pd.factorize(features.index.get_level_values("gene"), sort=True)
        targets = {name: layer.targets for name, (_, layer) in self.layers.items()}
        weights = network.weights_of(features.index.to_frame(index=False), targets)
        self.weights: sparse.csr_array = picker(rows, len(self.genes)) @ weights
        self.members: sparse.csr_array = abs(self.weights).sign()
        self.bands = features["band"].groupby(rows).first().to_numpy(object, na_value="")
        self.names = symbols(self.genes, dataset.cohort)

    @property
    def outputs(self) -> int:
        outcome = self.dataset.outcome
        return len(outcome.classes) if outcome.task == "multiclass" else 1


@dataclass(frozen=True, eq=False)
class Evidence:
    """The tests of all genes and pathways. NaN marks where there was nothing to test.

    ``z`` is (changes, genes, outputs), as is ``is_reversed``, which marks where adjustment turned
    its sign. ``prevalence`` is (changes, genes). ``sets`` has one-sided p-values,
    (changes, pathways, outputs, sides), and ``activity`` has z, (layers, pathways, outputs).
    ``confounded`` names the layers in which the nuisance leaves nothing of the outcome.
    """

    catalogue: Catalogue
    z: np.ndarray
    is_reversed: np.ndarray
    prevalence: np.ndarray
    sets: np.ndarray
    activity: np.ndarray
    confounded: list[str]

    @classmethod
    def of(cls, catalogue: Catalogue) -> "Evidence":
        changes, (genes, pathways) = catalogue.changes, catalogue.members.shape
        z = np.full((len(changes), genes, catalogue.outputs), np.nan, np.float32)
        prevalence = np.full(z.shape[:2], np.nan, np.float32)
        is_reversed = np.zeros(z.shape, bool)
        sets = np.full((len(changes), pathways, catalogue.outputs, len(SIDES)), np.nan)
        activity = np.full((len(catalogue.layers), *sets.shape[1:3]), np.nan)
        dataset, confounded = catalogue.dataset, []
        for position, (name, (sort, layer)) in enumerate(catalogue.layers.items()):
            if not (test := ScoreTest.of(dataset, layer, DRAWS)):
                continue
            if np.isnan(test.deviation).all():
                confounded.append(name)
                continue
            activity[position] = activity_z(dataset, name, layer, catalogue.network)
            for each in associations(name, sort, layer, test):
                change, tested = changes.get_loc((name, each.change)), each.tested
                rows = catalogue.genes.get_indexer(each.genes)
                z[change, rows], prevalence[change, rows] = tested.z, tested.prevalence
                is_reversed[change, rows] = tested.z * tested.unadjusted < 0
                placed = catalogue.places[name].loc[each.genes]
                sets[change] = set_p_values(each, catalogue.weights[rows], placed)
        return cls(catalogue, z, is_reversed, prevalence, sets, activity, confounded)

    def gene_tests(self, where: tuple[np.ndarray | int, ...], effects: np.ndarray) -> pd.DataFrame:
        """``p_value, fdr, reversed`` at some positions of ``z``, if it has the effect's sign."""
        agrees = self.z[where] * np.sign(effects) > 0
        p_value, fdr = np.where(agrees, self._gene_tests[where].T, 1)
        turned = agrees & self.is_reversed[where]
        return pd.DataFrame({"p_value": p_value, "fdr": fdr, "reversed": turned})

    @cached_property
    def _gene_tests(self) -> np.ndarray:
        return tests(two_sided(self.z), over=()).to_numpy().reshape(*self.z.shape, 2)

    def gene_weights(self) -> np.ndarray:
        """How far each gene's strongest association goes beyond the usual, squared."""
        strongest = np.abs(np.nan_to_num(self.z)).max(axis=(0, 2))
        return np.maximum(strongest - np.median(strongest), 0) ** 2


def tests(p_values: np.ndarray, over: tuple[int, ...]) -> pd.DataFrame:
    """``p_value, fdr`` of each item, from its tests along the axes ``over``; NaN is no test.

    An item's smallest p-value is multiplied by its number of tests (Bonferroni), and the FDR is
    Benjamini and Hochberg's among the items that have any.
    """
    count = (~np.isnan(p_values)).sum(axis=over).ravel()
    smallest = np.nan_to_num(p_values, nan=1).min(axis=over).ravel().astype(float)
    p = np.minimum(smallest * np.maximum(count, 1), 1)
    fdr = np.ones(len(p))
    fdr[count > 0] = stats.false_discovery_control(p[count > 0])
    return pd.DataFrame({"p_value": p, "fdr": fdr})
