"""Writing LLVM vector code with Python's operators.

The vectors are wider than any register, and LLVM splits them into whatever the CPU has. No
fast-math flag is set, so NaN, infinities and rounding behave as IEEE 754 says.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, config

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
BLOCK_BYTES = 512 if "+avx512f" in _FEATURES else 256  # the lanes of eight vector registers
_REGISTER_BYTES = BLOCK_BYTES // 8
_MASK_LANES = 8  # what one instruction can turn into an integer, on CPUs with 32-byte registers

# llvmlite has no types for mypy. These names say what is meant.
Builder = Any  # an ir.IRBuilder
Value = Any  # an ir.Value
Operand = Any  # a Vec, or a Python number that stands for a vector of it


def _arithmetic(on_floats: str, on_words: str) -> Callable[[Vec, Operand], Vec]:
    def method(self: Vec, other: Operand) -> Vec:
        emit = getattr(self.builder, on_floats if self.is_float else on_words)
        return self.wrap(emit(self.value, self.like(other).value))

    return method


def _comparison(symbol: str) -> Callable[[Vec, Operand], Vec]:
    def method(self: Vec, other: Operand) -> Vec:
        on_floats = self.builder.fcmp_unordered if symbol == "!=" else self.builder.fcmp_ordered
        emit = on_floats if self.is_float else self.builder.icmp_unsigned
        return self.wrap(emit(symbol, self.value, self.like(other).value))

    return method


@dataclass(eq=False)
class Vec:
    """A vector of floats, of unsigned words, or (from a comparison) of single bits."""

    builder: Builder
    value: Value

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__ = _arithmetic("fsub", "sub")
    __truediv__ = _arithmetic("fdiv", "udiv")
    __and__ = _arithmetic("", "and_")
    __or__ = _arithmetic("", "or_")
    __xor__ = _arithmetic("", "xor")
    __lshift__ = _arithmetic("", "shl")
    __rshift__ = _arithmetic("", "lshr")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")
    differs = _comparison("!=")

    def __neg__(self) -> Vec:
        return self.wrap(self.builder.fneg(self.value))

    def __invert__(self) -> Vec:
        return self.wrap(self.builder.xor(self.value, self.like(-1).value))

    def __abs__(self) -> Vec:
        return self.call("fabs")

    @property
    def is_float(self) -> bool:
        return not isinstance(self.value.type.element, ir.IntType)

    @property
    def bits(self) -> int:
        element = self.value.type.element
        return int(getattr(element, "width", 32 if element == ir.FloatType() else 64))

    @property
    def lanes(self) -> int:
        return int(self.value.type.count)

    def wrap(self, value: Value) -> Vec:
        return Vec(self.builder, value)

    def like(self, other: Operand) -> Vec:
        """A number as a vector of this type. A vector is returned as it is."""
        if isinstance(other, Vec):
            return other
        element = ir.Constant(self.value.type.element, float(other) if self.is_float else other)
        return self.wrap(ir.Constant(self.value.type, [element] * self.lanes))

    def convert(self, how: str, element: Any, lanes: int | None = None) -> Vec:
        """Apply one of LLVM's casts, such as "bitcast" or "fpext"."""
        type_ = ir.VectorType(element, lanes or self.lanes)
        return self.wrap(getattr(self.builder, how)(self.value, type_))

    def as_words(self) -> Vec:
        return self.convert("bitcast", ir.IntType(self.bits))

    def as_floats(self) -> Vec:
        return self.convert("bitcast", ir.FloatType() if self.bits == 32 else ir.DoubleType())

    def widened(self) -> Vec:
        return self.convert("fpext", ir.DoubleType())

    def call(self, intrinsic: str, *others: Operand) -> Vec:
        """An elementwise LLVM intrinsic."""
        name = f"llvm.{intrinsic}.v{self.lanes}{'f' if self.is_float else 'i'}{self.bits}"
        values = [self.value, *(self.like(other).value for other in others)]
        return self.wrap(call_function(self.builder, name, values))

    def looked_up(self, name: str, table: list[float], offset: int) -> Vec:
        """table[lane + offset] for each lane. The table goes into the code once, under `name`."""
        builder = self.builder
        double = ir.DoubleType()
        if name not in builder.module.globals:
            values = ir.Constant(ir.ArrayType(double, len(table)), table)
            cgutils.global_constant(builder, name, values)
        start = builder.gep(builder.module.globals[name], [ir.IntType(32)(k) for k in (0, offset)])
        result = ir.Constant(ir.VectorType(double, self.lanes), ir.Undefined)
        for lane in map(ir.IntType(32), range(self.lanes)):
            value = builder.load(builder.gep(start, [builder.extract_element(self.value, lane)]))
            result = builder.insert_element(result, value, lane)
        return self.wrap(result)

    def folded(self, lanes: int) -> Vec:
        """Fewer lanes with the same sum."""
        vector = self
        while vector.lanes > lanes:
            low, high = vector.split(2)
            vector = low + high
        return vector

    def any(self) -> Value:
        """Whether some lane of a comparison is true, as an LLVM bit."""
        mask = self
        while mask.lanes > _MASK_LANES:
            low, high = mask.split(2)
            mask = low | high
        lanes = self.builder.bitcast(mask.value, ir.IntType(mask.lanes))
        return self.builder.icmp_unsigned("!=", lanes, lanes.type(0))

    def any_negative(self) -> Value:
        """Whether some lane has its sign bit set. That takes fewer instructions than `any`."""
        words = self.as_words()
        while words.lanes * words.bits > 8 * _REGISTER_BYTES:
            low, high = words.split(2)
            words = low | high
        return (words >= 1 << (words.bits - 1)).any()

    def split(self, n_parts: int) -> list[Vec]:
        size = self.lanes // n_parts
        return [self.pick(range(start, start + size)) for start in range(0, self.lanes, size)]

    def pick(self, lanes: Sequence[int]) -> Vec:
        """A vector of the lanes with these numbers."""
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
        return self.wrap(self.builder.shuffle_vector(self.value, self.value, mask))


def call_function(builder: Builder, name: str, values: list[Value]) -> Value:
    """Call a function whose result has the type of its first argument."""
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def splat(builder: Builder, scalar: Value, lanes: int) -> Vec:
    empty = ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined)
    return Vec(builder, builder.insert_element(empty, scalar, ir.IntType(32)(0))).pick([0] * lanes)


def joined(parts: list[Vec]) -> Vec:
    """The reverse of `Vec.split`, for a number of parts that is a power of two."""
    if len(parts) == 1:
        return parts[0]
    low = joined(parts[: len(parts) // 2])
    high = joined(parts[len(parts) // 2 :])
    order = ir.Constant(ir.VectorType(ir.IntType(32), 2 * low.lanes), list(range(2 * low.lanes)))
    return low.wrap(low.builder.shuffle_vector(low.value, high.value, order))


def where(mask: Vec, yes: Operand, no: Operand) -> Vec:
    model = yes if isinstance(yes, Vec) else no
    return mask.wrap(mask.builder.select(mask.value, model.like(yes).value, model.like(no).value))


def flag(mask: Vec, model: Vec) -> Vec:
    """1 where a comparison is true and 0 elsewhere, in the type of `model`."""
    return where(mask, model.like(1), 0)


def rarely_where(mask: Vec, compute: Callable[[], Vec], usual: Vec) -> Vec:
    """`where`, computing the first alternative only if some lane needs it."""
    builder = mask.builder
    result = cgutils.alloca_once_value(builder, usual.value)
    with builder.if_then(mask.any(), likely=False):
        builder.store(where(mask, compute(), usual).value, result)
    return usual.wrap(builder.load(result))
