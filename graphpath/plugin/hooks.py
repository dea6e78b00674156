"""The three hooks. Each is handed a function to call once for every thing that it offers."""

from collections.abc import Callable

import pluggy

from graphpath.plugin.specs import CohortLoader, Model, OmicsLoader, PathwaySource, Spec

Register = Callable[[Spec], None]

hookspec = pluggy.HookspecMarker("graphpath")
hookimpl = pluggy.HookimplMarker("graphpath")


@hookspec
def register_sources(register: Callable[[PathwaySource], None]) -> None:
    """Offer pathway sources, for ``--plugin``."""


@hookspec
def register_loaders(register: Callable[[OmicsLoader | CohortLoader], None]) -> None:
    """Offer readers of one omics file, for ``--omics``, or of a whole study, for ``--cohort``."""


@hookspec
def register_models(register: Callable[[Model], None]) -> None:
    """Offer models, for ``--model``."""
