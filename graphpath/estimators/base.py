"""What the estimators share: settings, the validation split, and the fit of ``graphpath run``."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from graphpath.data import Dataset, Outcome, PathwayNetwork
from graphpath.errors import InputError, suggestion
from graphpath.estimators.columns import Columns, as_matrix, has_names
from graphpath.evaluation.decision import Decision
from graphpath.evaluation.splits import split_rows
from graphpath.experiment.scoring import Scored, score
from graphpath.model import SPECIFICATIONS
from graphpath.plugin import Context, Explanation, Training
from graphpath.store.models import SavedModel
from graphpath.store.provenance import Entry, Provenance
from graphpath.training import Backend


class GraphPathEstimator(BaseEstimator):
    """
    Parameters
    ----------
    network
        Without one, each gene is a pathway of its own and there are no edges.
    model : {"graphpath", "graphpath-paper"}
    heads, width, dropout, learning_rate
        None keeps the model's default.
    options
        The model's other settings, as ``graphpath plugins`` lists them.
    covariates
        Columns of X that are clinical covariates, numbers or text, rather than genes.
    settings
        ``--set`` keys that are no model's, such as ``kind.LAYER`` and ``predict.min_measured``.
    epochs
        Train exactly this many epochs.
    trials
        How many other settings to try, choosing on the validation part.
    validation_fraction
        The share of the samples held out for stopping and calibration.
    backend : {"auto", "native", "torch"}

    Attributes
    ----------
    model_ : graphpath.model.fitted.GraphPathModel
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
        self.settings = settings
        self.epochs = epochs
        self.trials = trials
        self.validation_fraction = validation_fraction
        self.backend = backend
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """X has a column ``gene`` or ``layer:gene`` for each feature; NaN is unmeasured.

        Samples that share a value of ``groups`` stay on one side of the validation split.
        """
        if y is None:
            raise InputError("GraphPath requires y to be passed, but the target y is None.")
        if not 0 < self.validation_fraction < 1:
            raise InputError("validation_fraction must lie between 0 and 1.")
        spec = self._specification()
        names = X.columns.tolist() if has_names(X) else range(as_matrix(X, self).shape[1])
        self.columns_ = Columns(names, self.covariates, self.network)
        cohort, outcome = self.columns_.cohort(X, self, self._context()), self._outcome(y)
        groups = np.arange(len(cohort)) if groups is None else np.asarray(groups)
        check_consistent_length(cohort.samples, outcome.values, groups)
        seed = int(check_random_state(self.random_state).randint(2**31))
        fractions = (1 - self.validation_fraction, self.validation_fraction)
        rows = split_rows(outcome, groups, fractions, np.random.default_rng(seed))
        dataset = Dataset(cohort, outcome, groups)
        train, validation = map(dataset.take, rows)
        named = ("heads", "width", "dropout", "learning_rate")
        given = {name: value for name in named if (value := getattr(self, name)) is not None}
        options = spec.options(**(self.options or {}) | given)
        settings = seed, self.epochs, self.trials, self.backend, self.device
        network = self._network()
        self.model_: Any = spec.fit(
            Training(train, validation, network, options, *settings, final=True)
        )
        decision = Decision.of(self.model_, dataset)
        entry = Entry(saved_as=spec.name, decision=decision, folders=[spec.name])
        provenance = Provenance.of(dataset, {spec.name: entry}, {})
        self._saved = SavedModel(spec.name, [self.model_], provenance, network)
        self.n_features_in_ = len(names)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.asarray(names, dtype=object)
        return self

    def explain(self, X: Any) -> Explanation:
        """Each pathway's contribution to each sample's logit, and attributions to genes."""
        cohort = self._scored(X).cohort
        return self.model_.explain(cohort)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _outcome(self, y: Any) -> Outcome:
        raise NotImplementedError

    def _scored(self, X: Any) -> Scored:
        check_is_fitted(self, "model_")
        context, assay = self._context(), self._saved.provenance.profile.assay
        return score(self._saved, self.columns_.cohort(X, self, context, assay), context)

    def _context(self) -> Context:
        context = Context(self.settings or {})
        if context.settings:
            context.check_settings()
        return context

    def _specification(self) -> Any:
        known = {spec.name: spec for spec in SPECIFICATIONS}
        if self.model not in known:
            raise InputError(f"There is no model {self.model!r}. {suggestion(self.model, known)}")
        return known[self.model]

    def _network(self) -> PathwayNetwork:
        if self.network is not None:
            return self.network
        itself = [(gene, gene) for gene in self.columns_.features["gene"]]
        return PathwayNetwork(itself, itself)
