"""What the estimators share: settings, and the fit and the scoring of ``graphpath run``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from graphpath.data import Assay, Cohort, Dataset, Outcome, PathwayNetwork
from graphpath.errors import InputError
from graphpath.estimators.columns import Columns, count_seen, require_members
from graphpath.evaluation.missingness import without_telling_gaps
from graphpath.evaluation.splits import deal_folds, split_rows
from graphpath.experiment.plan import missing_policy, screened_for_fits
from graphpath.experiment.scoring import Scored, score
from graphpath.explain import model_tables
from graphpath.inputs import is_annotated
from graphpath.plugin import Context, Explanation, Training
from graphpath.store.models import SavedModel, write_model
from graphpath.store.provenance import Entry, Provenance
from graphpath.store.run import Run
from graphpath.training import Backend, Capabilities, Fitted

_FOLDS = 5


class GraphPathEstimator(TransformerMixin, BaseEstimator):
    """The parameters and methods of all three estimators.

    ``X`` is a `Cohort`, an AnnData, a MuData, or a frame or matrix with a column ``gene`` or
    ``layer:gene`` for each feature. NaN is unmeasured, and sparse input stays sparse.

    Parameters
    ----------
    network
        Without one, each gene is a pathway of its own and there are no edges.
    model
        ``graphpath``, ``graphpath-paper``, or any other that ``graphpath plugins`` lists.
    heads, width, dropout, learning_rate
        None keeps the model's default.
    options
        The model's other settings, as ``graphpath plugins`` lists them.
    covariates
        Columns of X, or of its ``obs``, that are clinical numbers or text rather than genes.
    feature_names
        The names of the columns of a bare matrix, dense or sparse.
    settings
        Other settings, such as ``kind.LAYER``, ``genes.hgnc`` and ``predict.min_measured``.
    epochs
        Train exactly this many epochs.
    trials
        How many other settings to try, choosing on the validation part.
    validation_fraction
        The share of the samples that a model may hold out for stopping or tuning.
    backend, device
        ``auto``, ``native`` or ``torch``; and ``cpu`` or a CUDA device.
    random_state
        Seeds the validation split and the fit.

    Attributes
    ----------
    model_
        What ``graphpath run`` fits as its final model.
    """

    def __init__(
        self,
        network: PathwayNetwork | None = None,
        *,
        model: str = "graphpath",
        heads: int | None = None,
        width: int | None = None,
        dropout: float | None = None,
        learning_rate: float | None = None,
        options: dict[str, Any] | None = None,
        covariates: Sequence[str] = (),
        feature_names: Sequence[str] | None = None,
        settings: dict[str, Any] | None = None,
        epochs: int | None = None,
        trials: int = 0,
        validation_fraction: float = 0.1,
        backend: Backend = "auto",
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.network = network
        self.model = model
        self.heads = heads
        self.width = width
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.options = options
        self.covariates = covariates
        self.feature_names = feature_names
        self.settings = settings
        self.epochs = epochs
        self.trials = trials
        self.validation_fraction = validation_fraction
        self.backend = backend
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the model to all of the samples.

        Parameters
        ----------
        X
            The samples.
        y
            Their outcomes, in the order of X's rows.
        groups
            Samples that share a value stay on one side of every inner split.
        """
        if y is None:
            raise InputError("GraphPath requires y to be passed, but the target y is None.")
        if not 0 < self.validation_fraction < 1:
            raise InputError("validation_fraction must lie between 0 and 1.")
        context = self._context()
        context.check_settings()
        columns = Columns.of(X, self.feature_names, self.covariates, type(self).__name__)
        cohort, outcome = columns.cohort(X, context), self._outcome(y)
        groups = np.arange(len(cohort)) if groups is None else np.asarray(groups)
        check_consistent_length(cohort.samples, outcome.values, groups)
        if isinstance(X, Cohort) or is_annotated(X):
            _require_same_order(cohort.samples, y)
        network = self.network or _gene_by_gene(cohort)
        require_members(cohort, network)

        dataset, self._kept = screened_for_fits(Dataset(cohort, outcome, groups), context)
        fitted = self._fitted(dataset, network, context)
        saved_as = Capabilities.of(fitted).saved_as or self.model
        entry = Entry.of(fitted, dataset, saved_as, self.model)
        provenance = Provenance.of(dataset, {self.model: entry}, context.settings)
        return self._adopt(SavedModel(self.model, [fitted], provenance, network), columns, dataset)

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> pd.DataFrame:
        """`fit`, and then `transform` each patient with a model that did not learn her outcome.

        Five more fits each leave out a fifth of the patients, so this is not
        ``fit(X, y).transform(X)``. The parameters are those of `fit`.
        """
        dataset, context = self.fit(X, y, **params)._source, self._context()
        assert isinstance(dataset, Dataset)
        cohort, network = self._columns.cohort(X, context), self._saved.network
        values = np.zeros((len(cohort), len(network.ids)))
        if len(unused := np.setdiff1d(np.arange(len(cohort)), self._kept)):
            values[unused] = self._contributions(self.model_, cohort.take(unused))
        rng = np.random.default_rng(self._seed())
        fold_of = deal_folds(dataset.outcome, dataset.groups, _FOLDS, rng)
        for fold in range(fold_of.max() + 1):
            rest, own = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
            fitted = self._fitted(dataset.take(rest), network, context)
            values[self._kept[own]] = self._contributions(fitted, dataset.cohort.take(own))
        return pd.DataFrame(values, cohort.samples, self.get_feature_names_out())

    @property
    def pathways_(self) -> pd.DataFrame:
        """The rows of ``pathways.csv``. Importances here are those of the training patients."""
        return self._ranking("pathways")

    @property
    def genes_(self) -> pd.DataFrame:
        """The rows of ``genes.csv``. Importances here are those of the training patients."""
        return self._ranking("genes")

    @property
    def coef_(self) -> np.ndarray:
        """The additive part's weights: (outputs, columns of X), or one row if there are no classes.

        A weight is per unit of the scaled input, or for calls the mean effect on carriers, with
        a loss's negated. A text covariate has the largest gap between two of its categories.
        """
        weights, provenance = self._coefficients(by_gene=True), self._saved.provenance
        aligned = self._columns.aligned(weights, provenance.profile.assay)
        return aligned.T if provenance.classes else aligned[:, 0]

    @property
    def coefficients_(self) -> pd.DataFrame:
        """Every weight of the additive part, by ``layer, gene, term``."""
        return self._coefficients(by_gene=False)

    def explain(self, X: Any) -> Explanation:
        """Each pathway's contribution to each sample's logit, and attributions to genes."""
        cohort = self._scored(X).cohort
        return self.model_.explain(cohort)

    def transform(self, X: Any) -> pd.DataFrame:
        """Patients by pathways: what each pathway adds to each patient's logit.

        With several classes it is what the pathway adds to the patient's predicted class, beyond
        what it adds to the mean class. `explain` has every class.

        Training patients' values reflect their outcomes, so use `fit_transform` for them. To draw
        or cluster patients, use `graphpath.activity`, which sees no outcome.
        """
        check_is_fitted(self, "model_")
        context = self._context(self._saved.provenance.profile.assay)
        cohort = self._columns.cohort(X, context)
        trained = self._source.cohort if isinstance(self._source, Dataset) else None
        if seen := count_seen(cohort, self._saved.provenance.samples or (), trained):
            context.tell(
                f"{seen:,} of these {len(cohort):,} patients were in training, so their values "
                "separate the outcomes even where the data hold no signal. Use fit_transform, "
                "which leaves each patient out, or graphpath.activity, which uses no labels.",
                warning=True,
            )
        cohort = score(self._saved, cohort, context).cohort
        values = self._contributions(self.model_, cohort)
        return pd.DataFrame(values, cohort.samples, self.get_feature_names_out())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The ids of the pathways, which are the columns of `transform`."""
        check_is_fitted(self, "model_")
        return self._saved.network.ids.to_numpy(object)

    def save(self, folder: Path | str, *, overwrite: bool = False) -> None:
        """Write the model and its rankings, for `graphpath.load` and ``graphpath predict``.

        Parameters
        ----------
        folder
            A new or empty folder.
        overwrite
            Replace an estimator that was saved there before.
        """
        tables, parameters = self._tables(), self.get_params()
        if not isinstance(self.random_state, int):
            parameters["random_state"] = None
        described = {
            "parameters": parameters | {"network": self.network is not None, "feature_names": None},
            "columns": self._columns.names,
            "classes": getattr(self, "classes_", np.zeros(0)).tolist(),
        }
        write_model(Path(folder), self._saved, tables, {"estimator": described}, overwrite)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _coefficients(self, by_gene: bool) -> pd.DataFrame:
        check_is_fitted(self, "model_")
        if not (coefficients := Capabilities.of(self.model_).coefficients):
            raise AttributeError(f"This fit of {self.model!r} has no coefficients.")
        return coefficients(by_gene=by_gene)

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31))

    def _fitted(self, dataset: Dataset, network: PathwayNetwork, context: Context) -> Fitted:
        spec, seed = context.registry.model(self.model), self._seed()
        fractions = (1 - self.validation_fraction, self.validation_fraction)
        rng = np.random.default_rng(seed)
        parts = tuple(
            map(dataset.take, split_rows(dataset.outcome, dataset.groups, fractions, rng))
        )
        if missing_policy(context) != "keep":
            parts = without_telling_gaps(parts)
        named = ("heads", "width", "dropout", "learning_rate")
        given = {name: value for name in named if (value := getattr(self, name)) is not None}
        options = spec.options(**(self.options or {}) | given)
        return spec.fit(
            Training(
                parts[0],
                parts[1],
                network,
                spec.prepare(options, context.given(network=network)) if spec.prepare else options,
                seed,
                self.epochs,
                self.trials,
                self.backend,
                self.device,
                final=True,
            )
        )

    def _contributions(self, fitted: Fitted, cohort: Cohort) -> np.ndarray:
        if not (explain := Capabilities.of(fitted).explain):
            raise InputError(f"The model {self.model!r} does not split its scores among pathways.")
        found = explain(cohort, genes=False)
        values = found.contributions[:, : len(self._saved.network.ids)]
        own = values[np.arange(len(values)), :, found.logits.argmax(axis=1)]
        return own - values.mean(axis=2) if values.shape[2] > 1 else own

    def _adopt(self, saved: SavedModel, columns: Columns, source: Dataset | Run) -> Self:
        """The rankings take a while, so they are made from ``source`` only when they are read."""
        self.model_: Any = saved.fits[0]
        self._saved, self._columns, self._source = saved, columns, source
        self._rankings: dict[str, pd.DataFrame] = {}
        self.n_features_in_ = len(columns.names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in columns.names):
            self.feature_names_in_ = np.asarray(columns.names, dtype=object)
        return self

    def _ranking(self, name: str) -> pd.DataFrame:
        if name not in (tables := self._tables()):
            raise AttributeError(f"This model was stored without a ranking of {name}. See coef_.")
        return tables[name]

    def _tables(self) -> dict[str, pd.DataFrame]:
        check_is_fitted(self, "model_")
        if not self._rankings and isinstance(self._source, Run):
            self._rankings |= self._source.tables
        elif not self._rankings and isinstance(self._source, Dataset):
            self._rankings |= model_tables(self.model_, self._source, self._saved.network)
        return self._rankings

    def _outcome(self, y: Any) -> Outcome:
        raise NotImplementedError

    def _scored(self, X: Any) -> Scored:
        check_is_fitted(self, "model_")
        context = self._context(self._saved.provenance.profile.assay)
        return score(self._saved, self._columns.cohort(X, context), context)

    def _vouched(self, X: Any) -> np.ndarray:
        """Scores whose level can be trusted, and not only their order."""
        return self._scored(X).vouched(self._context())

    def _context(self, assay: Assay | None = None) -> Context:
        return Context({"genes.hgnc": "never", **(self.settings or {})}, self.network, assay=assay)


def _gene_by_gene(cohort: Cohort) -> PathwayNetwork:
    itself = [(gene, gene) for layer in cohort.layers.values() for gene in layer.genes]
    return PathwayNetwork(itself, itself)


def _require_same_order(samples: pd.Index, y: Any) -> None:
    """A cohort is sorted by id, so a column of the user's own table may not line up with it."""
    if isinstance(y, pd.Series | pd.DataFrame):
        ids = y.index.astype(str)
        if set(ids) == set(samples) and not ids.equals(samples):
            raise InputError(
                "y has X's samples in another order. Line it up first, as y.loc[cohort.samples] "
                "or y.loc[adata.obs_names] does."
            )
