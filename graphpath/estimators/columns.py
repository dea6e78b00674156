"""Reading an estimator's X as layers, genes and covariates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from graphpath.data import Assay, Cohort, Layer, PathwayNetwork, as_dense
from graphpath.data.assay import UNNAMED_LAYER
from graphpath.errors import InputError, counted, examples
from graphpath.inputs import anndata_study, is_annotated, settle_kinds
from graphpath.plugin import Context

_GENES_COMPARED = 300


@dataclass(frozen=True)
class Columns:
    """The names of the columns in ``fit``, which a bare matrix is then taken to have.

    A name is ``gene``, ``layer:gene`` or a ``(layer, gene)`` pair, unless it is a covariate.
    """

    names: list[Any]
    covariates: list[str]
    owner: str

    @classmethod
    def of(
        cls, X: Any, given: Sequence[Any] | None, covariates: Sequence[str], owner: str
    ) -> "Columns":
        names: list[Any]
        if isinstance(X, Cohort) or is_annotated(X):
            layers, table = _unpacked(X, covariates)
            covariates = list(table)
            names = [f"{name}:{gene}" for name, each in layers.items() for gene in each.genes]
            names += covariates
        elif _has_names(X):
            names = X.columns.tolist()
        else:
            names = list(range(_as_matrix(X, owner).shape[1]) if given is None else given)
        if absent := set(covariates).difference(names):
            raise InputError(f"X has no column for the covariates {examples(absent)}.")
        return cls(names, list(covariates), owner)

    def cohort(self, X: Any, context: Context) -> Cohort:
        """X's rows in their order, with the genes under the names of the context's network."""
        if isinstance(X, Cohort) or is_annotated(X):
            layers, covariates = _unpacked(X, self.covariates)
        else:
            layers, covariates = self._split(X, context)
        layers = context.assay.named(layers) if context.assay else layers
        layers = {name: _matched(layer, context) for name, layer in layers.items()}
        return Cohort(settle_kinds(layers, context.section("kind"), context.assay), covariates)

    def aligned(self, weights: pd.DataFrame, assay: Assay) -> np.ndarray:
        """A row of ``weights``, which are by ``layer, gene``, for each name; 0 if it has none."""
        # Genes were renamed to the network's, and kept their order within each layer.
        genes = {name: iter(layer.genes) for name, layer in assay.layers.items()}
        keys = []
        for name in self.names:
            layer = "" if name in self.covariates else _layer_among(name, assay.layers)
            keys.append((layer, next(genes[layer]) if layer else str(name)))
        rows = weights.reindex(pd.MultiIndex.from_tuples(keys), fill_value=0).to_numpy(copy=True)
        for position, (layer, name) in enumerate(keys):
            if not layer and (levels := assay.covariates[name]):
                own = (
                    weights.reindex([("", f"{name}={each}") for each in levels])
                    .fillna(0)
                    .to_numpy()
                )
                rows[position] = np.ptp(own, axis=0) * np.sign(own.argmax(0) - own.argmin(0))
        return rows

    def _split(self, X: Any, context: Context) -> tuple[dict[str, Layer], pd.DataFrame]:
        names, attrs = _index(self.names), {}
        if _has_names(X):
            columns, attrs = _index(X.columns.tolist()), X.attrs
            if len(absent := names.difference(columns, sort=False)):
                text = f"X lacks columns, which count as unmeasured: {counted(absent)}."
                context.tell(text, warning=True)
            # Another platform's genes count towards a sample's library and ranks, as in a file.
            is_number = X.dtypes.map(pd.api.types.is_numeric_dtype).to_numpy(bool)
            is_feature = (columns.isin(names) | is_number) & ~columns.isin(self.covariates)
            values, names = _as_matrix(X.loc[:, is_feature], self.owner), columns[is_feature]
            covariates = X.loc[:, columns.isin(self.covariates)]
            covariates = covariates.set_axis(columns[columns.isin(self.covariates)], axis=1)
        else:
            matrix = _as_matrix(X, self.owner)
            if matrix.shape[1] != len(names):
                raise InputError(
                    f"X has {matrix.shape[1]} features, but {self.owner} is expecting "
                    f"{len(names)} features as input."
                )
            extra = as_dense(matrix[:, names.get_indexer(self.covariates)])
            covariates = pd.DataFrame(extra, columns=self.covariates)
            is_feature = ~names.isin(self.covariates)
            values, names = matrix[:, np.flatnonzero(is_feature)], names[is_feature]
        features = pd.DataFrame(map(_layer_and_gene, names), columns=["layer", "gene"])
        layers = {
            str(name): replace(
                Layer.of(values[:, rows.index], covariates.index, rows["gene"]),
                kind=attrs.get("kinds", {}).get(name),
                targets=attrs.get("targets", {}).get(name, {}),
            )
            for name, rows in features.groupby("layer")
            if not context.assay or name in context.assay.layers or len(features) == len(rows)
        }
        return layers, covariates


def require_members(cohort: Cohort, network: PathwayNetwork) -> None:
    layers = cohort.layers.values()
    if not any(layer.targets or layer.genes.isin(network.genes).any() for layer in layers):
        raise InputError(
            f"No column of X ({examples(next(iter(layers)).genes)}) names a gene of the network "
            f"({examples(network.genes)}). Name columns 'gene' or 'layer:gene', or give a bare "
            "matrix's names as feature_names. In a Pipeline, call set_output(transform='pandas') "
            "so that the names reach this step."
        )


def count_seen(cohort: Cohort, ids: Sequence[str], trained: Cohort | None) -> int:
    """How many samples were in training: by their ``ids``, and by their values if it is at hand."""
    is_named = not pd.api.types.is_integer_dtype(cohort.samples)
    seen = cohort.samples.astype(str).isin(ids) if is_named else np.full(len(cohort), bool(trained))
    for name, theirs in trained.layers.items() if trained else ():
        if ours := cohort.layers.get(name):
            genes = theirs.alterations().nlargest(_GENES_COMPARED).index
            genes = genes.intersection(ours.genes)
            rows = [pd.DataFrame(each.with_genes(genes).dense()) for each in (ours, theirs)]
            if len(genes):
                seen &= np.isin(*(pd.util.hash_pandas_object(each, index=False) for each in rows))
    # Without ids, a few patients with few mutations may match by chance.
    return int(seen.sum()) if is_named or seen.mean() > 0.5 else 0


def _unpacked(X: Any, covariates: Sequence[str]) -> tuple[dict[str, Layer], pd.DataFrame]:
    """A cohort brings its own covariates; an AnnData's or a MuData's are named in ``obs``."""
    if isinstance(X, Cohort):
        return dict(X.layers), X.covariates
    study, layers = anndata_study(X, source="X"), {}
    samples = pd.Index(X.obs_names.astype(str))
    for name, layer in study.layers.items():
        if not layer.samples.equals(samples):  # a modality that lacks some samples
            rows = layer.samples.get_indexer(samples)
            values = layer.values[rows] * (rows >= 0)[:, None]
            layer = replace(Layer.of(values, samples, layer.genes), assayed=rows >= 0)
        layers[name] = layer
    return layers, study.clinical.filter(covariates).set_axis(samples)


def _matched(layer: Layer, context: Context) -> Layer:
    given = layer.genes.to_series()
    if given.duplicated().any():
        raise InputError(f"X repeats {examples(given[given.duplicated()])}. Keep one.")
    assayed = layer.assayed & (layer.gaps().sum(axis=1) < len(given))
    if context.network is None or layer.targets:
        return replace(layer, assayed=assayed)
    names = context.resolve_genes(given, context.network.genes)
    found = given.map(lambda name: names.get(name, name))
    genes = pd.Index(found.mask(found.duplicated(keep=False), given).tolist())
    return replace(layer, genes=genes, assayed=assayed)


def _index(names: list[Any]) -> pd.Index:
    return pd.Index(names, tupleize_cols=False)


def _has_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and not isinstance(X.columns, pd.RangeIndex)


def _as_matrix(X: Any, owner: str) -> Any:
    return check_array(
        X, "csr", dtype=np.float32, ensure_all_finite="allow-nan", estimator=owner, input_name="X"
    )


def _layer_among(name: Any, layers: Iterable[str]) -> str:
    """A cohort's own features may have a colon in their names."""
    text = ":".join(map(str, name)) if isinstance(name, tuple) else str(name)
    return max(
        (each for each in layers if text.startswith(f"{each}:")), key=len, default=UNNAMED_LAYER
    )


def _layer_and_gene(name: Any) -> tuple[str, str]:
    layer, gene = name if isinstance(name, tuple) else str(name).rpartition(":")[::2]
    return str(layer) or UNNAMED_LAYER, str(gene)
