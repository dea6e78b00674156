"""The built-in models, whose slow libraries load only when one is used."""

from functools import partial
from importlib import import_module
from typing import Any, Literal

from pydantic import PositiveInt

from graphpath.model import SPECIFICATIONS
from graphpath.plugin import Context, Fitted, Model, Options, Register, Saved, Training, hookimpl


class PnetOptions(Options):
    reactome: str | None = None
    """A folder or base URL with Reactome's three download files, instead of its public address."""
    genes: str | None = None
    """P-NET's _database.zip, for its gene filter. By default, the cohort's own archive, if any."""


class SignatureOptions(Options):
    genes: PositiveInt = 20
    """The number of genes. One that is taken from two layers counts twice."""


class PublishedOptions(Options):
    genes: str | None = None
    """A file with a gene on each line, and perhaps its weight beside it."""
    layer: str | None = None
    """The layer that the genes are measured in, if the cohort has several."""
    direction: Literal["learned", "up", "down"] = "learned"
    """Whether a higher sum means the positive class, a higher value or a higher risk."""


def _fit_signature(training: Training) -> Fitted:
    from graphpath.model.signature import Signature

    return Signature.fit(training)


def _load_signature(saved: Saved) -> Fitted:
    from graphpath.model.signature import Signature

    return Signature.load(saved)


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


SIGNATURE = Model(
    "signature",
    "A few genes, chosen and weighted to reproduce the default model's scores",
    _fit_signature,
    SignatureOptions,
    load=_load_signature,
)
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
    _baseline(
        "published",
        "A published signature, from a file of its genes",
        "published",
        options=PublishedOptions,
        prepare=partial(_call, "published_file", "prepare"),
    ),
)


@hookimpl
def register_models(register: Register) -> None:
    for model in (*SPECIFICATIONS, SIGNATURE, *BASELINES):
        register(model)
