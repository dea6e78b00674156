"""The tree baselines: ``random-forest`` and ``boosting``."""

from functools import partial
from typing import Any

from graphpath.plugin import Fitted, Model, Register, Training, hookimpl
from graphpath.plugin.scikit import scikit_model

_LEAF = 4


def forest(*, classify: bool) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
    from sklearn.pipeline import Pipeline

    from graphpath.data.duplicates import MergeDuplicates

    trees = RandomForestClassifier(class_weight="balanced") if classify else RandomForestRegressor()
    trees.set_params(n_estimators=100, min_samples_leaf=_LEAF)
    # A column that is non-zero in fewer samples than a leaf holds can never be split on.
    return Pipeline([("merge", MergeDuplicates(fewest=_LEAF, dense=True)), ("trees", trees)])


def fit_boosting(training: Training) -> Fitted:
    from graphpath_plugins.models.baselines.boosting import fit

    return fit(training)


@hookimpl
def register_models(register: Register) -> None:
    register(
        scikit_model(
            "random-forest",
            "Random forest on every gene",
            classifier=partial(forest, classify=True),
            regressor=partial(forest, classify=False),
            grid={"trees__max_features": ["sqrt", 0.08]},
        )
    )
    register(Model("boosting", "Gradient-boosted trees (LightGBM) on every gene", fit_boosting))
