"""Which bytecode may be traced. An instruction that is not listed here is refused.

A listed one either leaves the values alone, or reaches them only through their special methods.
"""

import dis
import itertools
import types

from deap_neat.tracing.bindings import instructions

# The names of Python 3.14 and 3.15.
_ALLOWED = frozenset(
    """
    CACHE EXTENDED_ARG NOP NOT_TAKEN RESUME COPY SWAP POP_TOP PUSH_NULL
    LOAD_CONST LOAD_SMALL_INT LOAD_COMMON_CONSTANT LOAD_GLOBAL
    LOAD_FAST LOAD_FAST_CHECK LOAD_FAST_AND_CLEAR LOAD_FAST_LOAD_FAST LOAD_FAST_BORROW
    LOAD_FAST_BORROW_LOAD_FAST_BORROW STORE_FAST STORE_FAST_LOAD_FAST STORE_FAST_STORE_FAST
    DELETE_FAST COPY_FREE_VARS MAKE_CELL LOAD_CLOSURE LOAD_DEREF STORE_DEREF
    LOAD_ATTR LOAD_SPECIAL STORE_SUBSCR BINARY_SLICE STORE_SLICE
    BINARY_OP COMPARE_OP CONTAINS_OP TO_BOOL UNARY_INVERT UNARY_NEGATIVE UNARY_NOT
    INTRINSIC_UNARY_POSITIVE INTRINSIC_LIST_TO_TUPLE INTRINSIC_STOPITERATION_ERROR
    BUILD_TUPLE BUILD_LIST BUILD_SET BUILD_MAP BUILD_SLICE
    LIST_APPEND LIST_EXTEND SET_ADD SET_UPDATE MAP_ADD DICT_MERGE DICT_UPDATE
    UNPACK_SEQUENCE UNPACK_EX
    BUILD_STRING FORMAT_SIMPLE FORMAT_WITH_SPEC CONVERT_VALUE
    JUMP_FORWARD JUMP_BACKWARD JUMP_BACKWARD_NO_INTERRUPT
    POP_JUMP_IF_FALSE POP_JUMP_IF_TRUE POP_JUMP_IF_NONE POP_JUMP_IF_NOT_NONE
    GET_ITER FOR_ITER END_FOR POP_ITER RETURN_GENERATOR YIELD_VALUE
    MAKE_FUNCTION SET_FUNCTION_ATTRIBUTE CALL CALL_KW CALL_FUNCTION_EX
    RETURN_VALUE
    RAISE_VARARGS RERAISE PUSH_EXC_INFO CHECK_EXC_MATCH POP_EXCEPT WITH_EXCEPT_START
    """.split()  # noqa: SIM905
)
# What some of the others do, for messages.
_MEANINGS = {
    "STORE_GLOBAL": "assigns to a global",
    "DELETE_GLOBAL": "deletes a global",
    "STORE_ATTR": "assigns to an attribute",
    "IMPORT_NAME": "imports a module",
    "IS_OP": "tests identity",
    "MATCH_CLASS": "matches on a class",
}
# Python itself tests whether these names are the built-in ones, before it inlines them.
_INLINED_BUILTINS = repr(all), repr(any), "list", "set", "tuple"
# Symbols have these methods for the tracer's use, and pandas has them with other meanings.
_PANDAS_METHODS = "apply", "assign", "where"


def objection_to(code: types.CodeType) -> str | None:
    """Why code cannot be traced; None if its instructions allow it."""
    for previous, instruction in itertools.pairwise(instructions(code)):
        name = instruction.opname
        if name == "CALL_INTRINSIC_1":
            name = instruction.argrepr
        if name not in _ALLOWED and not _tests_a_builtin(previous, instruction):
            return f"it {_MEANINGS.get(name, f'has the instruction {name}')}"
        if name == "STORE_DEREF" and instruction.argval in code.co_freevars:
            return "it assigns to a nonlocal"
        is_of_module = previous.opname == "LOAD_GLOBAL" or previous.argval in code.co_freevars
        is_attribute = name == "LOAD_ATTR"
        if is_attribute and instruction.argval in _PANDAS_METHODS and not is_of_module:
            return f"it uses the attribute .{instruction.argval} of a value"
    return None


def _tests_a_builtin(previous: dis.Instruction, instruction: dis.Instruction) -> bool:
    is_identity_test = (previous.opname, instruction.opname) == ("LOAD_COMMON_CONSTANT", "IS_OP")
    return is_identity_test and previous.argrepr in _INLINED_BUILTINS


def has_handlers(code: types.CodeType) -> bool:
    """Whether the code has an `except` or a `finally`."""
    names = [instruction.opname for instruction in instructions(code)]
    return names.count("PUSH_EXC_INFO") > names.count("WITH_EXCEPT_START")


def may_compare_items(code: types.CodeType) -> bool:
    """Whether the code may search or compare containers, in which a NaN equals itself."""
    names = {instruction.opname for instruction in instructions(code)}
    has_sequences = not names.isdisjoint({"BUILD_TUPLE", "BUILD_LIST"})
    return "CONTAINS_OP" in names or (has_sequences and "COMPARE_OP" in names)
