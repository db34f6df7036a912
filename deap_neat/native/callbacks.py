"""Calling Python from LLVM code that may run on any thread, with or without the GIL.

Unlike a callback of ctypes, this loses no exception.
"""

from typing import Any

from numba.core import cgutils

#: What `call_python` gives if the function raised. The exception stays set on this thread.
RAISED = -1


def call_python(context: Any, builder: Any, function: Any, argument: Any) -> Any:
    """Write the code that calls the function at an address on a word, and gives the word that it
    returns. If an exception is set already, nothing is called."""
    api = context.get_python_api(builder)
    result = cgutils.alloca_once_value(builder, cgutils.intp_t(RAISED))
    gil = api.gil_ensure()
    with builder.if_then(builder.not_(api.c_api_error())):
        number = api.long_from_longlong(argument)
        returned = api.call_function_objargs(builder.inttoptr(function, api.pyobj), [number])
        api.decref(number)
        with builder.if_then(cgutils.is_not_null(builder, returned)):
            builder.store(api.long_as_longlong(returned), result)
            api.decref(returned)
    api.gil_release(gil)
    return builder.load(result)
