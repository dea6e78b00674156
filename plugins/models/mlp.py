"""The paper's perceptron baselines: ``mlp`` and ``pafe-mlp``."""

from graphpath.plugin import Fitted, Model, Register, Training, hookimpl


def fit_mlp(training: Training) -> Fitted:
    from graphpath_plugins.models.baselines.perceptron import fit

    return fit(training, masked=False)


def fit_pafe_mlp(training: Training) -> Fitted:
    from graphpath_plugins.models.baselines.perceptron import fit

    return fit(training, masked=True)


@hookimpl
def register_models(register: Register) -> None:
    register(Model("mlp", "Dense perceptron on every gene", fit_mlp))
    register(Model("pafe-mlp", "Perceptron on pathway units, with no graph", fit_pafe_mlp))
