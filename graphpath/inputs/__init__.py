"""From a user's files to a network, a cohort or a dataset."""

import lazy_loader

# The names are in __init__.pyi. They load on first use, so that the request needs no pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
