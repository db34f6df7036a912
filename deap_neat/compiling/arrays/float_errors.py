"""Whether numpy's floating-point errors would raise. The vector machine reports none, so it may
stand in for numpy only where they would at most print a warning."""

import contextvars
import warnings
from typing import Any, NamedTuple

import numpy as np


def _numpy_settings() -> contextvars.ContextVar[Any]:
    """The variable in which numpy keeps them. Reading it is many times faster than `geterr`."""

    def variables_set() -> list[contextvars.ContextVar[Any]]:
        with np.errstate(all="ignore"):
            return list(contextvars.copy_context())

    return contextvars.Context().run(variables_set)[0]


class _Answer(NamedTuple):
    settings: Any
    filters: list[Any] | None
    are_harmless: bool


_SETTINGS = _numpy_settings()
_latest = _Answer(None, None, False)


def are_harmless() -> bool:
    """Whether numpy would ignore a division by zero and the like, or only print a warning."""
    global _latest
    answer = _latest
    if answer.settings is not _SETTINGS.get() or answer.filters != warnings.filters:
        actions = set(np.geterr().values()) - {"ignore"}
        harmless = not actions or (actions == {"warn"} and not _warnings_may_raise())
        answer = _latest = _Answer(_SETTINGS.get(), list(warnings.filters), harmless)
    return answer.are_harmless


def _warnings_may_raise() -> bool:
    for action, message, category, module, line in warnings.filters:
        if issubclass(RuntimeWarning, category):
            if action == "error":
                return True
            if not (message or module or line):
                break
    return False
