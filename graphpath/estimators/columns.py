"""Reading a data frame's columns as layers, genes and covariates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from graphpath.data import Assay, Cohort, Layer, PathwayNetwork, as_dense
from graphpath.errors import InputError, examples
from graphpath.inputs import settle_kinds
from graphpath.plugin import Context

_UNNAMED_LAYER = "omics"


class Columns:
    """The meaning of each column, learned in ``fit`` and applied by name from then on.

    A name is ``gene``, ``layer:gene`` or a ``(layer, gene)`` pair, unless it is a covariate.
    """

    def __init__(
        self, names: Sequence[Any], covariates: Sequence[str], network: PathwayNetwork | None
    ) -> None:
        self.names, self.covariates = pd.Index(names, tupleize_cols=False), list(covariates)
        if self.names.has_duplicates:
            raise InputError(
                f"X repeats {examples(self.names[self.names.duplicated()])}. Keep one."
            )
        if absent := [name for name in covariates if name not in self.names]:
            raise InputError(f"X has no column for the covariates {examples(absent)}.")
        self.positions = np.flatnonzero(~self.names.isin(self.covariates))
        pairs = [_layer_and_gene(name) for name in self.names[self.positions]]
        self.features = pd.DataFrame(pairs, columns=["layer", "gene"])
        if network is not None:
            self._adopt_names(network)

    def cohort(
        self, X: Any, estimator: object, context: Context, assay: Assay | None = None
    ) -> Cohort:
        """A frame is aligned by name; a bare matrix must have the columns of ``fit``."""
        carried = X.attrs.get("kinds", {}) if isinstance(X, pd.DataFrame) else {}
        if has_names(X):
            columns = pd.Index(X.columns.tolist(), tupleize_cols=False)
            if columns.has_duplicates or len(absent := self.names.difference(columns, sort=False)):
                detail = (
                    "repeats a column" if columns.has_duplicates else f"lacks {examples(absent)}"
                )
                raise InputError(f"X {detail}. Give each once, with NaN for what is unmeasured.")
            X = X.iloc[:, columns.get_indexer(self.names)]
            values = as_matrix(X.iloc[:, self.positions], estimator)
            covariates = X[self.covariates].set_axis(self.covariates, axis=1)
        else:
            matrix = as_matrix(X, estimator)
            if matrix.shape[1] != len(self.names):
                raise InputError(
                    f"X has {matrix.shape[1]} features, but {type(estimator).__name__} is "
                    f"expecting {len(self.names)} features as input."
                )
            values, extra = (
                matrix[:, self.positions],
                matrix[:, self.names.get_indexer(self.covariates)],
            )
            extra = as_dense(extra)
            covariates = pd.DataFrame(extra, columns=self.covariates)
        layers = {
            str(name): _layer(values[:, part.index], covariates.index, part["gene"])
            for name, part in self.features.groupby("layer")
        }
        layers = {name: replace(layer, kind=carried.get(name)) for name, layer in layers.items()}
        return Cohort(settle_kinds(layers, context.section("kind"), assay), covariates)

    def _adopt_names(self, network: PathwayNetwork) -> None:
        given = self.features["gene"]
        context = Context({"genes.hgnc": "never"}, network)
        known = context.resolve_genes(given.unique(), network.genes)
        found = given.map(lambda gene: known.get(gene, gene))
        renamed = self.features.assign(gene=found)
        self.features["gene"] = found.mask(renamed.duplicated(keep=False), given)
        if not self.features["gene"].isin(network.genes).any():
            raise InputError(
                f"No column of X ({examples(self.names)}) names a gene of the network "
                f"({examples(network.genes)}). Name columns 'gene' or 'layer:gene'. In a Pipeline, "
                "call set_output(transform='pandas') so that the names reach this step."
            )


def has_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and not isinstance(X.columns, pd.RangeIndex)


def as_matrix(X: Any, estimator: object) -> Any:
    return check_array(
        X,
        "csr",
        dtype=np.float32,
        ensure_all_finite="allow-nan",
        estimator=estimator,
        input_name="X",
    )


def _layer_and_gene(name: Any) -> tuple[str, str]:
    layer, gene = name if isinstance(name, tuple) else str(name).rpartition(":")[::2]
    return str(layer) or _UNNAMED_LAYER, str(gene)


def _layer(values: Any, samples: pd.Index, genes: pd.Series) -> Layer:
    layer = Layer.of(values, samples, genes)
    layer.assayed[:] = layer.gaps().sum(axis=1) < len(genes)
    return layer
