"""What a model's fit is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol, Self

import numpy as np
import pandas as pd

from graphpath.data import Cohort, Dataset, PathwayNetwork
from graphpath.data.narrowing import Genes
from graphpath.training.explanation import Explanation
from graphpath.training.objective import Threshold

Backend = Literal["auto", "native", "torch"]


def unreported(share: float) -> None:
    pass


@dataclass(frozen=True, eq=False)
class Training:
    """All that one fit may use. It never holds a test sample.

    ``options`` are the model's own, or what its ``prepare`` made of them. ``epochs`` asks for
    exactly that many, with no early stopping. ``trials`` is ``--set tune.trials``.
    ``final`` marks the fit that is saved, which should learn from `everything` if it can. A long
    fit calls ``progress`` with the share of it that is done.
    """

    train: Dataset
    validation: Dataset
    network: PathwayNetwork
    options: Any
    seed: int = 0
    epochs: int | None = None
    trials: int = 0
    backend: Backend = "auto"
    device: str = "cpu"
    threads: int = 1
    final: bool = False
    progress: Callable[[float], None] = field(default=unreported, repr=False)

    @cached_property
    def everything(self) -> Dataset:
        """The training part, then the validation part."""
        return self.train.followed_by(self.validation)


class Fitted(Protocol):
    """A fitted model. All but ``predict`` is optional.

    Attributes
    ----------
    threshold : float
        The score from which a binary prediction is positive; otherwise 0.5. With several
        classes, each one's share, against which its probability is called.
    history : DataFrame
        ``epoch, train_loss, validation_loss``.
    save(folder)
        Writes files, never a pickle, that the model's ``load`` reads.
    saved_as : str
        The registered model whose ``load`` reads them, if it is not this one.
    explain(cohort, genes=True)
        An `Explanation`, from which the run makes its rankings.
    reliance()
        ``layer, gene, weight``: each feature's share in the scores. Otherwise all count alike.
    coefficients(by_gene=False)
        The weights of a model that has them: see `AdditiveModel.coefficients`.
    facts : dict
        Numbers that say what was fitted, which the run's manifest keeps for each fit.
    genes : dict
        By layer, the only genes that the scores depend on. New samples are then harmonised on
        those alone, with counts as log2(value + 1).
    tables : dict
        Frames by name, which the final fit adds to the run's folder as MODEL_NAME.csv, or
        MODEL.csv. With ``genes``, rows of ``layer, gene`` gain ``chosen``: the share of the splits
        whose fit had that gene.
    sizes(training)
        The model with other numbers of genes, or with None for all, to be tested for sizes.csv.
    random_scores(training, cohort)
        (samples, signatures, outputs) scores of its genes, and then of random ones, which are
        compared in random_signatures.csv. ``training`` is the dataset that it learned from.
    """

    def predict(self, cohort: Cohort) -> np.ndarray:
        """The positive class's probability, a (samples, classes) matrix, a value, or a risk."""


class Explainer(Protocol):
    def __call__(self, cohort: Cohort, genes: bool = True) -> Explanation: ...


@dataclass(frozen=True, eq=False)
class Capabilities:
    """The optional parts of a `Fitted` model. Each is None where the model lacks it."""

    threshold: Threshold | None
    history: pd.DataFrame | None
    save: Callable[[Path], None] | None
    saved_as: str | None
    explain: Explainer | None
    reliance: Callable[[], pd.DataFrame] | None
    coefficients: Callable[..., pd.DataFrame] | None
    facts: Mapping[str, Any] | None
    backend: str | None
    genes: Genes | None
    tables: Mapping[str, pd.DataFrame] | None
    sizes: Callable[[Training], Mapping[int | None, Fitted]] | None
    random_scores: Callable[[Dataset, Cohort], np.ndarray] | None

    @classmethod
    def of(cls, fitted: Fitted) -> Self:
        found: dict[str, Any] = {name: getattr(fitted, name, None) for name in cls.__annotations__}
        return cls(**found)


@dataclass(frozen=True)
class Saved:
    """What a model's ``load`` is given. ``folder`` holds what ``save`` wrote."""

    folder: Path
    network: PathwayNetwork
    backend: Backend = "auto"
    device: str = "cpu"
