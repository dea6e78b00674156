"""The two GraphPath models and the baselines, whose slow libraries load only when one is used."""

from functools import partial
from importlib import import_module
from typing import Any

from graphpath.model import SPECIFICATIONS
from graphpath.plugin import Context, Model, Options, Register, hookimpl


class PnetOptions(Options):
    reactome: str | None = None
    """A folder or base URL with Reactome's three download files, instead of its public address."""
    genes: str | None = None
    """P-NET's _database.zip, for its gene filter. By default, the cohort's own archive, if any."""


def _call(module: str, function: str, *arguments: Any, **options: Any) -> Any:
    found = import_module(f"graphpath_plugins.models.baselines.{module}")
    return getattr(found, function)(*arguments, **options)


def _prepare_pnet(options: PnetOptions, context: Context) -> Any:
    return _call("pnet_knowledge", "load_knowledge", options.reactome, options.genes, context)


def _baseline(
    name: str, summary: str, module: str, given: dict | None = None, **rest: Any
) -> Model:
    fit = partial(_call, module, "fit", **given or {})
    return Model(name, summary, fit, load=partial(_call, module, "load"), **rest)


BASELINES = (
    _baseline("mlp", "Dense perceptron on every gene", "perceptron"),
    _baseline(
        "pafe-mlp", "Perceptron on pathway units, with no graph", "perceptron", {"masked": True}
    ),
    _baseline(
        "pnet",
        "P-NET: sparse layers that follow Reactome's hierarchy",
        "pnet_network",
        options=PnetOptions,
        prepare=_prepare_pnet,
    ),
    _baseline("lasso", "L1-penalised linear model", "lasso"),
    _baseline("ridge", "L2-penalised linear model", "ridge"),
    _baseline("burden", "Linear model of the counts of alterations", "lasso", {"part": "burden"}),
    _baseline(
        "covariates", "Linear model of the covariates alone", "lasso", {"part": "covariates"}
    ),
    _baseline(
        "random-forest", "Random forest", "forest", tasks=("binary", "multiclass", "regression")
    ),
    _baseline("boosting", "Gradient-boosted trees (LightGBM)", "boosting"),
)


@hookimpl
def register_models(register: Register) -> None:
    for model in (*SPECIFICATIONS, *BASELINES):
        register(model)
