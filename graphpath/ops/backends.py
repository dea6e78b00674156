"""Choosing between the native kernel and PyTorch, never silently."""

import threading
import warnings
from functools import cache
from typing import Literal

import torch

from graphpath.errors import InputError, suggestion
from graphpath.ops import binary
from graphpath.ops.selfcheck import compare_with_reference

_BACKENDS = ("auto", "native", "torch")
_disagreements: dict[torch.device, str | None] = {}
_comparing = threading.Lock()


def resolve_backend(
    backend: str = "auto", device: str | torch.device = "cpu"
) -> Literal["native", "torch"]:
    """``auto`` warns with the reason when it falls back, and ``native`` raises instead."""
    if backend not in _BACKENDS:
        raise InputError(f"There is no back end {backend!r}. {suggestion(backend, _BACKENDS)}")
    device = _usable(device)
    if backend == "torch":
        return "torch"
    obstacle = _obstacle(device)
    if obstacle is None:
        return "native"
    problem = f"The native kernel cannot be used on {device}: {obstacle}."
    if backend == "native":
        raise InputError(f"{problem} Reinstall it, or choose the back end 'torch'.")
    warnings.warn(f"{problem} Using the slower PyTorch path.", RuntimeWarning, stacklevel=1)
    return "torch"


@cache
def _usable(name: str | torch.device) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # torch raises all three
        reason = str(error).splitlines()[0]
        raise InputError(
            f"Cannot use the device {name!s}: {reason}. Try the device 'cpu'."
        ) from error


def _obstacle(device: torch.device) -> str | None:
    if binary.missing_because or device.type == "cpu":
        return binary.missing_because
    if device.type != "cuda":
        return f"it has no {device.type} kernels"
    if not binary.extension.has_cuda:
        return f"it was built without CUDA, since {binary.extension.no_cuda_because}"
    return disagreement(device)


def disagreement(device: torch.device) -> str | None:
    """How the kernels differ from the reference on a small case there, or None if they agree."""
    with _comparing:
        if device not in _disagreements:
            try:
                compare_with_reference(device)
                _disagreements[device] = None
            except Exception as error:
                reason = " ".join(str(error).split())
                _disagreements[device] = f"it failed its comparison with the reference ({reason})"
        return _disagreements[device]
