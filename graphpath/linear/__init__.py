"""Penalised linear models: their solvers, their blend, and the additive model that they make."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
