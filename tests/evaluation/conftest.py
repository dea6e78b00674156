import numpy as np
import pandas as pd
import pytest

from graphpath.data import Cohort, Dataset, Outcome


@pytest.fixture(scope="session")
def dataset_of():
    """A dataset from an outcome or from class numbers, and the columns of its labels table."""

    def make(outcome, groups=None, layers=None, covariates=None, **clinical):
        if not isinstance(outcome, Outcome):
            classes = tuple("abcdefgh"[: np.max(outcome) + 1])
            task = "binary" if len(classes) == 2 else "multiclass"
            outcome = Outcome(task, np.asarray(outcome), classes)
        ids = pd.Index([f"s{number}" for number in range(len(outcome))])
        cohort = Cohort(layers or {}, pd.DataFrame(covariates, ids))
        groups = np.arange(len(ids)) if groups is None else np.asarray(groups)
        return Dataset(cohort, outcome, groups, pd.DataFrame(clinical, ids))

    return make
