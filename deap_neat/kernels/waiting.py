"""A line that says what a first run is waiting for, on a terminal or in a notebook."""

import sys

_WIDTH = 79
_n_waits = 0  # compilations nest


def _is_watched() -> bool:
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel.")
    return is_notebook or bool(getattr(sys.stderr, "isatty", bool)())


def _write(text: str) -> None:
    if _is_watched():
        print(f"\r{text:{_WIDTH}.{_WIDTH}}\r", end="", file=sys.stderr, flush=True)


def show(subject: str) -> None:
    """Say that something is being compiled, until `clear` is called as often as this."""
    global _n_waits
    _n_waits += 1
    _write(f"deap_neat: compiling {subject}, on this first run only")


def clear() -> None:
    """Say that one compilation has ended. After the last, the line is wiped."""
    global _n_waits
    _n_waits -= 1
    if not _n_waits:
        _write("")
