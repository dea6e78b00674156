"""From a user's files to a network, a cohort or a dataset."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that importing the request does not import pandas.
_HOMES = {
    "CohortRequest": "request",
    "GeneOptions": "genes",
    "load_cohort": "loading",
    "load_dataset": "loading",
    "load_external": "loading",
    "load_labelled": "loading",
    "load_network": "loading",
    "resolve_genes": "genes",
    "sample_key": "samples",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
