"""What a function's bytecode says of the names that it uses."""

import dis
import functools
import itertools
from collections.abc import Sequence
from types import CodeType
from typing import NamedTuple

_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
_TESTS = ("POP_JUMP_IF_NONE", "POP_JUMP_IF_NOT_NONE", "TO_BOOL", "COPY")  # `a or b` copies a
_EVALUATORS = ("eval", "exec")


class Names(NamedTuple):
    """The names in a function and in the functions inside it."""

    globals: tuple[str, ...]  # that it reads
    all: frozenset[str]  # attributes and imported modules too
    assigned: frozenset[str]  # globals that it gives a value other than None
    tested: frozenset[str]  # globals that it compares with None, or takes for true or false
    reads_any_global: bool  # through `globals()`, or `eval` or `exec` without a namespace


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """The names that this code uses."""
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    global_names = []
    assigned = set()
    tested = set()
    reads_any_global = False
    for position, (step, following) in enumerate(itertools.pairwise(steps)):
        if following.opname == "STORE_GLOBAL" and not _loads_none(step):
            assigned.add(following.argval)
        if step.opname not in _LOADS:
            continue
        global_names.append(step.argval)
        if following.opname in _TESTS or _loads_none(following):
            tested.add(step.argval)
        if step.argval in _EVALUATORS:
            reads_any_global |= not _is_given_namespace(steps[position:])
    reads_any_global |= "globals" in global_names
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = names_in(constant)
            global_names += inner.globals
            names |= inner.all
            assigned |= inner.assigned
            tested |= inner.tested
            reads_any_global |= inner.reads_any_global
    return Names(
        globals=tuple(dict.fromkeys(global_names)),
        all=frozenset(names),
        assigned=frozenset(assigned),
        tested=frozenset(tested),
        reads_any_global=reads_any_global,
    )


def _loads_none(step: dis.Instruction) -> bool:
    return step.opname.startswith("LOAD_CO") and step.argrepr == "None"


def _is_given_namespace(steps: Sequence[dis.Instruction]) -> bool:
    """Whether the function that the first step loads is surely called with a second argument
    other than None. Its call is the one that begins where its name does in the source."""
    start = _start_of(steps[0])
    for step in steps[1:]:
        if _loads_none(step):
            return False
        if step.opname == "CALL" and _start_of(step) == start:
            return None not in start and step.argval > 1
    return False


def _start_of(step: dis.Instruction) -> tuple[int | None, int | None]:
    positions = step.positions or dis.Positions()
    return positions.lineno, positions.col_offset
