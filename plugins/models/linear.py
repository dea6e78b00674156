"""The linear baselines: ``lasso`` and ``burden``."""

from graphpath.plugin import Fitted, Model, Register, Training, hookimpl


def fit_lasso(training: Training) -> Fitted:
    from graphpath_plugins.models.baselines.features import DistinctGenes
    from graphpath_plugins.models.baselines.lasso import fit_path

    return fit_path(training, DistinctGenes(training.train.cohort, by_level=True))


def fit_burden(training: Training) -> Fitted:
    from graphpath_plugins.models.baselines.features import AlterationCounts
    from graphpath_plugins.models.baselines.lasso import fit_path

    return fit_path(training, AlterationCounts(training.train.cohort))


@hookimpl
def register_models(register: Register) -> None:
    register(Model("lasso", "L1-penalised linear model of every gene", fit_lasso))
    register(Model("burden", "Linear model of each sample's counts of alterations", fit_burden))
