"""The two GraphPath models."""

from graphpath.model import SPECIFICATIONS
from graphpath.plugin import Register, hookimpl


@hookimpl
def register_models(register: Register) -> None:
    for model in SPECIFICATIONS:
        register(model)
