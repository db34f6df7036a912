"""Bloat control (neat-GP) and vectorised evaluation for genetic programming with DEAP."""

import lazy_loader

# The public names are those of __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
