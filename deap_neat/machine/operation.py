"""What a row of the tables of operations holds. The tables are `float_operations` and
`word_operations`. A field without a default must be given, so that no operation can lack its
derivative or an export by oversight."""

import enum
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Protocol, Self

from deap_neat.machine.c_library import CFunction
from deap_neat.machine.vector import Vec

#: Values of `Operation.piece_bytes`.
ONE_LANE = 0
SMALL_PIECES = 64
LARGE_PIECES = 128


class Effect(enum.Enum):
    """What becomes of an operation's result."""

    VALUE = enum.auto()  # later instructions may read it
    STORE = enum.auto()  # it goes to an output column
    TOTAL = enum.auto()  # its 64-bit lanes are added to a total; it must be 0 for operands of 0


class Exceptional(NamedTuple):
    """A unary operation's second formula, for blocks in which some lane's `margin` has its sign bit
    set. It must agree with the first on the other lanes, so that no case depends on its neighbours.
    """

    margin: Callable[[Vec], Vec]
    formula: Callable[[Vec], Vec]


@dataclass(frozen=True)
class Operation:
    """What the interpreter needs to know of an instruction."""

    #: The result, from a `Vec` for each of at most three operands.
    formula: Callable[..., Vec]
    _: KW_ONLY
    #: For a formula that would run out of registers on a whole block: how much to do at a time.
    piece_bytes: int | None = None
    effect: Effect = Effect.VALUE
    exception: Exceptional | None = None

    @property
    def arity(self) -> int:
        if isinstance(self.formula, CFunction):
            return self.formula.arity
        return self.formula.__code__.co_argcount

    @property
    def n_shortcuts(self) -> int:
        """How many of the operands, from the first, may come from the accumulator."""
        return self.arity if self.piece_bytes is None else 0

    @property
    def is_lengthy(self) -> bool:
        """Whether its code has a loop or a branch."""
        return self.piece_bytes is not None or self.exception is not None


class Lacking(NamedTuple):
    """Stands for an export that cannot exist. A tree that needs it is refused with the reason."""

    reason: str


class Flat(enum.Enum):
    """Stands for the derivative of an operation that is constant between its jumps."""

    FLAT = enum.auto()


FLAT = Flat.FLAT


class OnInts(enum.IntEnum):
    """What an operation makes of ints, from which `integer_bounds` tells how large they can get."""

    FLOAT = enum.auto()  # Python, too, turns them into floats first
    SAME = enum.auto()  # an int of the first operand's size
    # Only the next three, which must stay in this order, can outgrow the exact ints.
    SUM = enum.auto()
    PRODUCT = enum.auto()
    POWER = enum.auto()
    QUOTIENT = enum.auto()
    REMAINDER = enum.auto()
    PROTECTED = enum.auto()  # a float, or what stands in for a division by 0
    ROUNDING = enum.auto()
    BITS = enum.auto()
    TRUTH = enum.auto()
    CHOICE = enum.auto()


class Symbolic(Protocol):
    """A value on which derivatives and domains are written. It also has Python's arithmetic and
    comparisons, whose other operand may be a plain number."""

    def apply(self, op: str, *others: Any, is_bool: bool = False) -> Self:
        """The operation named `op`, on this value and the others."""

    def where(self, yes: Any, no: Any) -> Self:
        """`yes` where this value is not 0, and `no` elsewhere."""

    def __gt__(self, other: Any) -> Self: ...


class Partial(NamedTuple):
    """The SymPy form of an operation that is not a finite real number everywhere."""

    #: The form that users see.
    plain: Callable[..., Any]
    #: The form for use inside conditions, which SymPy cannot decide on what is not real. It equals
    #: `plain` within the domain, is real outside it, and has the infinity's sign at a pole.
    everywhere: Callable[..., Any]
    #: From `Symbolic` operands: the part of `outside_domain` where the result is infinite.
    pole: Callable[..., Any] | None = None
    #: A shorter form for the result's absolute value, by which an overflow is told.
    size: Callable[..., Any] | None = None


class Branching(NamedTuple):
    """The SymPy form of an operation that tests its operands, or hands NaN and infinities on
    unchanged. `form` takes and returns instances of `export.reals.Real`."""

    form: Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class FloatOperation(Operation):
    """An operation that a numeric tree may contain."""

    #: Takes `Symbolic` values: the derivative g of the tree by the result, the result y, and the
    #: operands. Returns the tree's derivative by each operand, with None or nothing for a 0.
    derivative: Callable[..., tuple[Any, ...]] | Flat
    #: Source code, with {0}, {1} and {2} for the operands. It may use `np` and `math`.
    numpy: str
    #: Takes the module `sympy` and an expression for each operand.
    sympy: Callable[..., Any] | Partial | Branching | Lacking
    #: The functions of `math` and of numpy that are this operation, so that a primitive that calls
    #: one is compiled. That of `math` must return a float, and raise only as the next fields say.
    math_function: Callable[..., float] | None = None
    numpy_function: Callable[..., Any] | None = None
    #: From `Symbolic` operands: where the function is undefined, and `math` raises ValueError.
    outside_domain: Callable[..., Any] | None = None
    #: Whether moderate operands can give an infinity, for which `math` raises OverflowError.
    overflows: bool = False
    on_ints: OnInts = OnInts.FLOAT


class Gate(NamedTuple):
    """A logic gate in a circuit."""

    verilog: str  # an expression, with {0}, {1} and {2} for the inputs
    cover: tuple[str, ...]  # BLIF's rows: the patterns of inputs that give 1


@dataclass(frozen=True, kw_only=True)
class WordOperation(Operation):
    """An operation that a Boolean tree, or a tree on words, may contain."""

    circuit: Gate | Lacking
    #: Takes the module `sympy` and a logical expression for each operand.
    sympy: Callable[..., Any] | Lacking
