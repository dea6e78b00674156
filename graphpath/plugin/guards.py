"""Checks on what a plugin declares and returns, so that its mistakes carry its name."""

import re
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from graphpath.data import TASKS, Cohort, Layer, Outcome, PathwayNetwork, Study
from graphpath.errors import InputError, is_out_of_memory
from graphpath.plugin.specs import (
    Model,
    OmicsLoader,
    Options,
    PathwaySource,
    Spec,
)
from graphpath.training import Fitted, Training

_MACHINERY = re.compile(r"importlib|pluggy|graphpath[/\\]plugin[/\\]")


class PluginError(InputError):
    """A plugin crashed or returned nonsense."""


def describe(error: BaseException) -> str:
    """An exception on one line, with the place in the plugin that led to it."""
    text = f"{type(error).__name__}: {' '.join(str(error).split()).rstrip('.')}"
    frames = traceback.extract_tb(error.__traceback__)
    files = [frame.filename for frame in frames if not _MACHINERY.search(frame.filename)]
    if not files:
        return text
    line = [frame.lineno for frame in frames if frame.filename == files[0]][-1]
    return f"{text} (at {Path(files[0]).name}, line {line})"


def check_declaration(spec: Spec) -> None:
    if not isinstance(spec.name, str) or not re.fullmatch(r"\w[\w+-]*", spec.name, re.ASCII):
        raise TypeError(f"the name {spec.name!r} may hold only letters, digits, '_', '+' and '-'")
    if not isinstance(spec.summary, str):
        raise TypeError(f"the summary of {spec.name!r} must be text")
    if not (isinstance(spec.options, type) and issubclass(spec.options, Options)):
        raise TypeError(f"the options of {spec.name!r} must subclass graphpath.plugin.Options")
    for function in ("load", "recognises", "fit"):
        is_optional = isinstance(spec, Model) and function == "load" and spec.load is None
        if not (is_optional or callable(getattr(spec, function, callable))):
            raise TypeError(f"{function} of {spec.name!r} must be a function")
    if isinstance(spec, Model) and not (spec.tasks and set(spec.tasks) <= set(TASKS)):
        raise TypeError(f"the tasks of {spec.name!r} must be some of {TASKS}")


def check_network(network: object) -> None:
    if not isinstance(network, PathwayNetwork):
        raise TypeError(f"it returned a {type(network).__name__}, not a PathwayNetwork")
    if network.genes.empty:
        raise ValueError("no pathway in its network has a gene")


def check_layer(layer: object) -> None:
    if not isinstance(layer, Layer):
        raise TypeError(f"it returned a {type(layer).__name__}, not a Layer")
    if (shape := np.shape(layer.values)) != (len(layer.samples), len(layer.genes)):
        raise ValueError(
            f"its layer is {shape}, for {len(layer.samples)} samples and {len(layer.genes)} genes"
        )
    if not all(isinstance(name, str) for name in (*layer.samples, *layer.genes)):
        raise TypeError("the sample ids and gene names of its layer must be text")
    if np.isinf(layer.values if isinstance(layer.values, np.ndarray) else layer.values.data).any():
        raise ValueError("its layer holds an infinity")


def check_study(study: object) -> None:
    if not isinstance(study, Study):
        raise TypeError(f"it returned a {type(study).__name__}, not a Study")
    if not study.layers:
        raise ValueError("its study has no layer")
    for layer in study.layers.values():
        check_layer(layer)


def check_fitted(fitted: object) -> None:
    if not callable(getattr(fitted, "predict", None)):
        raise TypeError(f"fit returned a {type(fitted).__name__}, which has no predict method")


def check_scores(scores: object, samples: int, outcome: Outcome) -> None:
    shape = (samples, len(outcome.classes)) if outcome.task == "multiclass" else (samples,)
    if not isinstance(scores, np.ndarray) or scores.shape != shape:
        got = f"shape {scores.shape}" if isinstance(scores, np.ndarray) else type(scores).__name__
        raise TypeError(f"predict must return a NumPy array of shape {shape}, not {got}")
    if not np.isfinite(scores).all():
        raise ValueError("predict returned a NaN or an infinity")
    if outcome.classes and (scores.min() < 0 or scores.max() > 1):
        raise ValueError("predict must return probabilities, from 0 to 1")


def guarded(spec: Spec, plugin: str) -> Spec:
    """A copy of ``spec`` whose functions raise ``PluginError`` for a crash or a wrong result."""
    who = f"{spec.name!r}, from the plugin {plugin},"
    if isinstance(spec, Model):
        prepare = spec.prepare and _Guard(spec.prepare, who)
        load = spec.load and _Guard(spec.load, who, check_fitted)
        return replace(spec, fit=_GuardedFit(spec.fit, who), prepare=prepare, load=load)
    if isinstance(spec, PathwaySource):
        return replace(spec, load=_Guard(spec.load, who, check_network))
    check = check_layer if isinstance(spec, OmicsLoader) else check_study
    recognises = _Declining(_Guard(spec.recognises, who))
    changes: dict[str, Any] = {"load": _Guard(spec.load, who, check), "recognises": recognises}
    return replace(spec, **changes)


@dataclass(frozen=True)
class _Guard:
    function: Callable[..., Any]
    who: str
    check: Callable[[Any], None] | None = None

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        try:
            result = self.function(*arguments, **options)
            if self.check:
                self.check(result)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            if is_out_of_memory(error):
                raise
            raise PluginError(f"{self.who} failed: {describe(error)}.") from error
        return result


@dataclass(frozen=True)
class _Declining:
    """Loaders are asked about each other's files, so a crash here must not stop the search."""

    recognises: _Guard

    def __call__(self, location: Any) -> bool:
        try:
            return bool(self.recognises(location))
        except InputError as error:
            warnings.warn(f"A loader was skipped. {error}", RuntimeWarning, stacklevel=2)
            return False


@dataclass(frozen=True)
class _GuardedFit:
    fit: Callable[[Training], Fitted]
    who: str

    def __call__(self, training: Training) -> Fitted:
        fitted = _Guard(self.fit, self.who, check_fitted)(training)
        return _GuardedFitted(fitted, self.who, training.train.outcome)


@dataclass(frozen=True)
class _GuardedFitted:
    fitted: Fitted
    who: str
    outcome: Outcome

    def predict(self, cohort: Cohort) -> np.ndarray:
        def check(scores: object) -> None:
            check_scores(scores, len(cohort), self.outcome)

        return _Guard(self.fitted.predict, self.who, check)(cohort)

    def __getattr__(self, name: str) -> Any:
        if name == "fitted":  # not set yet while unpickling
            raise AttributeError(name)
        found = getattr(self.fitted, name)
        is_guarded = name in ("save", "explain", "sizes", "random_scores") and found is not None
        return _Guard(found, self.who) if is_guarded else found
