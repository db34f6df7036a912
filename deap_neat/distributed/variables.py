"""State that a function reads from outside itself, and that a worker takes over from the origin."""

import contextlib
import decimal
import os
import sys
import warnings
from collections.abc import Iterator
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

_MISSING = object()
_ENVIRONMENT_AT_START = dict(os.environ)


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


_FOLDER_AT_START = _working_folder()


class Variable(NamedTuple):
    """An attribute of a module, class or function that each worker imports for itself.

    A `name` that is a number stands for that cell of a function's closure.
    """

    owner: Any
    name: str | int
    value: object

    @contextlib.contextmanager
    def assigned(self) -> Iterator[None]:
        """Give the variable the origin's value, and afterwards the one that it had."""
        if isinstance(self.name, int):
            holder, attribute = self.owner.__closure__[self.name], "cell_contents"
        else:
            holder, attribute = self.owner, self.name
        previous = getattr(holder, attribute, _MISSING)
        setattr(holder, attribute, self.value)
        try:
            yield
        finally:
            if previous is not _MISSING:
                setattr(holder, attribute, previous)
            elif hasattr(holder, attribute):
                delattr(holder, attribute)


class Global(Variable):
    """A global of the module or the function that is its `owner`. A function that travels by value
    has globals of its own, which belong to no module."""

    @property
    def namespace(self) -> dict[Any, Any]:
        """The dict that holds it."""
        return self.owner.__globals__ if isinstance(self.owner, FunctionType) else vars(self.owner)

    @contextlib.contextmanager
    def assigned(self) -> Iterator[None]:
        """Give the global the origin's value, and afterwards the one that it had."""
        previous = self.namespace.get(self.name, _MISSING)
        self.namespace[self.name] = self.value
        try:
            yield
        finally:
            self.namespace.pop(self.name, None)
            if previous is not _MISSING:
                self.namespace[self.name] = previous


class LazyGlobal(Global):
    """A global that the code fills on first use. The origin may do so after it was surveyed."""

    @property
    def present_value(self) -> object:
        """What it holds now."""
        return self.namespace.get(self.name)


class ProcessSettings(NamedTuple):
    """What a script can set for its whole process that changes what a function returns."""

    float_errors: Any  # as from `numpy.geterr`
    warning_filters: list[Any]
    environment: dict[str, str]  # only what the script has set: the rest belongs to each host
    folder: str | None  # if the script has changed its working directory
    decimal_context: decimal.Context
    recursion_limit: int
    most_int_digits: int  # in a conversion to or from text

    @classmethod
    def current(cls) -> ProcessSettings:
        """The settings of this process."""
        folder = _working_folder()
        decimal_context = decimal.getcontext().copy()
        decimal_context.clear_flags()  # they record what has happened, and set nothing
        return cls(
            float_errors=np.geterr(),
            warning_filters=[each for each in warnings.filters if _is_worth_sending(each)],
            environment=dict(sorted(os.environ.items() - _ENVIRONMENT_AT_START.items())),
            folder=None if folder == _FOLDER_AT_START else folder,
            decimal_context=decimal_context,
            recursion_limit=sys.getrecursionlimit(),
            most_int_digits=sys.get_int_max_str_digits(),
        )

    @contextlib.contextmanager
    def assigned(self) -> Iterator[None]:
        """Give this process the settings, and afterwards the ones that it had."""
        with contextlib.ExitStack() as undo:
            undo.callback(np.seterr, **np.seterr(**self.float_errors))
            undo.enter_context(warnings.catch_warnings())
            warnings.filters = [*self.warning_filters, *warnings.filters]
            for name, value in self.environment.items():
                undo.callback(_set_environment, name, os.environ.get(name))
                _set_environment(name, value)
            if self.folder:
                undo.enter_context(contextlib.chdir(self.folder))
            undo.enter_context(decimal.localcontext(self.decimal_context))
            undo.callback(sys.setrecursionlimit, sys.getrecursionlimit())
            sys.setrecursionlimit(self.recursion_limit)
            undo.callback(sys.set_int_max_str_digits, sys.get_int_max_str_digits())
            sys.set_int_max_str_digits(self.most_int_digits)
            yield


def _is_worth_sending(warning_filter: tuple[Any, ...]) -> bool:
    """One for a library's own warning has the worker import that library, so it must matter."""
    action, _, category, *_ = warning_filter
    return bool(action == "error" or category.__module__ == "builtins")


def _set_environment(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
