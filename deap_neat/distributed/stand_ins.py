"""What a worker has in place of an object that could not be sent, and that it may never need."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import NoReturn

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or")
_OPERATIONS = (
    *("call", "bool", "len", "iter", "next", "contains", "getitem", "setitem", "delitem"),
    *("enter", "exit", "str", "format", "int", "float", "index", "neg", "lt", "le", "gt", "ge"),
    *_ARITHMETIC,
    *(f"r{name}" for name in _ARITHMETIC),
)

_refusals: list[TypeError] = []


class StandIn:
    """Any use of it raises a TypeError with this message."""

    def __init__(self, message: str) -> None:
        self.__message = message

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):  # pickle and `inspect` ask every object for these
            raise AttributeError(name)
        self._refuse()

    def _refuse(self, *_arguments: object, **_keywords: object) -> NoReturn:
        _refusals[:] = [TypeError(self.__message)]
        raise _refusals[0]


for _operation in _OPERATIONS:
    setattr(StandIn, f"__{_operation}__", StandIn._refuse)


class StandInExecutor(Executor):
    """An executor that answers any work with a TypeError with this message."""

    def __init__(self, message: str) -> None:
        self._stand_in = StandIn(message)

    def submit(self, *_arguments: object, **_keywords: object) -> NoReturn:
        """Raise the TypeError."""
        self._stand_in.submit()


@contextlib.contextmanager
def uses_refused() -> Iterator[None]:
    """Raise the TypeError of a stand-in that the block has used, even if the block caught it."""
    try:
        yield
    finally:
        if _refusals:
            raise _refusals.pop()
