"""Reading a user's formulas from infix text. The text is never run."""

import ast
import math
import re
import unicodedata
from collections.abc import Sequence

from deap_neat.estimators.algebra.prefix import Tokens
from deap_neat.estimators.functions import FunctionSet

_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "power"}
_IN_BACKTICKS = re.compile(r"`((?:[^`]|``)*)`")
_LONGEST_TEXT = 5000
_DEEPEST = 150  # levels; the algebra is recursive


def parse(text: str, names: Sequence[str], functions: FunctionSet) -> Tokens:
    """The tree for text such as `to_infix` gives. Columns go by their names, or by x0, x1, ..."""
    if not isinstance(text, str):
        raise ValueError(f"initial_formulas must be text, not {text!r}")
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"an initial formula may have at most {_LONGEST_TEXT} characters")
    try:
        as_python = _IN_BACKTICKS.sub(lambda match: repr(match[1].replace("``", "`")), text)
        return _Parser(names, functions).tokens(ast.parse(as_python.strip(), mode="eval").body, 0)
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise ValueError(f"cannot read the initial formula {text!r}: {reason}") from None


class _Parser:
    def __init__(self, names: Sequence[str], functions: FunctionSet) -> None:
        self._names = names
        self._functions = functions
        self._columns = {f"x{k}": k for k in range(len(names))}
        # Python normalises identifiers, and `to_infix` escapes what it puts in backticks.
        self._columns |= {unicodedata.normalize("NFKC", name): k for k, name in enumerate(names)}
        self._columns |= {repr(name)[1:-1]: k for k, name in enumerate(names)}
        self._columns |= {name: k for k, name in enumerate(names)}

    def tokens(self, node: ast.expr, depth: int) -> Tokens:
        if depth > _DEEPEST:
            raise ValueError(f"it is more than {_DEEPEST} levels deep")
        match node:
            case ast.Constant(value=int() | float() as number) if math.isfinite(number):
                return [float(number)]
            case ast.Name(id=name) | ast.Constant(value=str() as name):
                return [self._leaf(name)]
            case ast.UnaryOp(op=ast.UAdd()):
                return self.tokens(node.operand, depth + 1)
            case ast.UnaryOp(op=ast.USub()):
                operand = self.tokens(node.operand, depth + 1)
                return [-operand[0]] if isinstance(operand[0], float) else ["mul", -1.0, *operand]
            case ast.BinOp(op=ast.BitXor()):
                raise ValueError("write a power with **, not ^")
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return self._applied(_OPERATORS[type(node.op)], [node.left, node.right], depth)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                if name not in self._functions.arities:
                    known = ", ".join(self._functions.all)
                    raise ValueError(f"{name!r} is not among the functions: {known}")
                if len(node.args) != self._functions.arities[name]:
                    raise ValueError(f"{name} takes {self._functions.arities[name]} arguments")
                return self._applied(name, node.args, depth)
        raise ValueError(f"{ast.unparse(node)!r} is not a number, a column, arithmetic or a call")

    def _applied(self, name: str, arguments: list[ast.expr], depth: int) -> Tokens:
        tokens = [name, *(token for each in arguments for token in self.tokens(each, depth + 1))]
        match tokens:
            case ["div", float() as numerator, float() as denominator] if denominator:
                return [numerator / denominator]  # so that x**(2 / 3) has a constant exponent
        return tokens

    def _leaf(self, name: str) -> int | float:
        if name in self._columns:
            return self._columns[name]
        if name == "pi":
            return math.pi
        raise ValueError(f"{name!r} is not among the columns: {', '.join(self._names)}")
