"""The fit contract, and the objectives and loop that models share."""

import lazy_loader

# The names are in __init__.pyi. They load on first use, since most of them need torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
