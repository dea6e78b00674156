"""A table of clinical covariates as numbers, for fits and for tests."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphpath.features.encoding import CovariateEncoding


class CovariateDesign(NamedTuple):
    """``columns`` is (samples, terms), centred, with a term for every category and no NaN.

    A test that allows for the covariates must use the ``complete`` rows alone. In the others, a
    gene that reveals the missing value would seem to add to it, however the gap was filled.
    """

    columns: np.ndarray
    complete: np.ndarray


def covariate_design(covariates: pd.DataFrame) -> CovariateDesign:
    columns = encode_covariates(fit_covariates(covariates), covariates)
    return CovariateDesign(columns, covariates.notna().all(axis=1).to_numpy(bool))


def fit_covariates(covariates: pd.DataFrame) -> list[CovariateEncoding]:
    """The terms, each with its regression on the other covariates, which fills its gaps.

    No term marks a gap, so a model cannot learn whose records were kept.
    """
    terms = [term for _, values in covariates.items() for term in CovariateEncoding.fit(values)]
    columns = encode_covariates(terms, covariates).astype(float)
    owners = np.array([term.column for term in terms])
    for name in dict.fromkeys(owners):
        known, is_own = columns[covariates[name].notna()], owners == name
        others = np.column_stack([known * ~is_own, np.ones(len(known))])
        gram = others.T @ others + np.eye(others.shape[1])
        weights = np.linalg.solve(gram, others.T @ known[:, is_own])
        for position, own in zip(np.flatnonzero(is_own), weights.T, strict=True):
            terms[position].imputation = own.tolist()
    return terms


def encode_covariates(terms: Sequence[CovariateEncoding], covariates: pd.DataFrame) -> np.ndarray:
    """A float32 (samples, terms) matrix."""
    nothing = np.zeros((len(covariates), 0), np.float32)
    given = np.column_stack([nothing, *(term.transform(covariates) for term in terms)])
    filled = given.copy()
    for position, term in enumerate(terms):
        if term.imputation:
            gaps = covariates[term.column].isna().to_numpy()
            filled[gaps, position] = given[gaps] @ term.imputation[:-1] + term.imputation[-1]
    return filled
