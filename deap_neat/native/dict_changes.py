"""One count of the changes to some dicts, kept by a watcher of CPython's."""

import ctypes
import functools
from collections.abc import Iterable
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from deap_neat.kernels.c_function import address_of, keep_for_ever
from deap_neat.kernels.memory import Address, set_word, word_at
from deap_neat.native.cpython import NULL, Object

_SYMBOL = "deap_neat_dict_changes"  # code from the disk cache finds the count by this name
_count = ctypes.c_int64(0)
keep_for_ever(_count)


def watch(dicts: Iterable[dict[Any, Any]]) -> Address:
    """Count the changes to these dicts too. Returns the count's address; or NULL if other
    libraries have taken all the watchers."""
    watcher = _watcher()
    if watcher is None:
        return NULL
    for each in dicts:
        ctypes.pythonapi.PyDict_Watch(watcher, ctypes.py_object(each))
    return ctypes.addressof(_count)


@functools.cache
def _watcher() -> int | None:
    binding.add_symbol(_SYMBOL, ctypes.addressof(_count))
    signature = types.intc(types.intc, *[types.intp] * 3)
    callback = ctypes.c_void_p(address_of(_note_change, signature))
    try:
        return int(ctypes.pythonapi.PyDict_AddWatcher(callback))
    except RuntimeError:
        return None


def _note_change(event: int, dict_: Object, key: Object, value: Object) -> int:
    count = _count_address()
    set_word(count, word_at(count) + 1)
    return 0


@intrinsic  # type: ignore[untyped-decorator]
def _count_address(_: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = cgutils.add_global_variable(builder.module, cgutils.intp_t, _SYMBOL)
        return builder.ptrtoint(count, cgutils.intp_t)

    return types.intp(), generate
