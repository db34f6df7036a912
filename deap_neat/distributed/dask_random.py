"""Keeping Dask's threads away from the global generator of `random`.

They draw from it whenever they size a message or choose a worker, in the script's process and on
every worker. No seeded run would repeat.
"""

import functools
import importlib.util
import random
import sys
from types import ModuleType

_DRAWING_MODULES = (
    "dask.sizeof",
    "distributed.comm.core",
    "distributed.scheduler",
    "distributed.utils_comm",
)


def give_dask_its_own_random() -> None:
    """Point those of Dask's modules that are loaded at a second copy of the module `random`."""
    for name in _DRAWING_MODULES:
        module = sys.modules.get(name)
        if module and vars(module).get("random") is random:
            vars(module)["random"] = _second_random()


@functools.cache
def _second_random() -> ModuleType:
    module = importlib.util.module_from_spec(random.__spec__)
    assert random.__spec__.loader is not None
    random.__spec__.loader.exec_module(module)
    return module
