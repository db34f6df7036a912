"""Learning a Boolean primitive's truth table, and building it from bitwise instructions."""

import functools
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from deap_neat.kernels.generators import Generators
from deap_neat.kernels.jit import Array
from deap_neat.machine.recipe import Recipe, Ref

MAX_GATE_INPUTS = 8
Table = tuple[int, ...]  # the output for each row; argument k is bit k of the row's number


def is_bit(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.bool_) and value in (0, 1)


def learn_gate(name: str, function: Callable[..., Any], arity: int) -> Table:
    """The function's truth table. Raises ValueError unless it is a pure Boolean function."""

    def refuse(why: str) -> ValueError:
        return ValueError(f"primitive {name!r} is not a pure Boolean function: {why}")

    def output(row: int, type_: type) -> int:
        args = tuple(type_(row >> k & 1) for k in range(arity))
        try:
            value = function(*args)
        except Exception as error:
            raise refuse(f"it raises {error!r} for {args}") from error
        if not is_bit(value):
            hint = " (for NOT, use operator.not_)" if isinstance(value, int) and value < 0 else ""
            raise refuse(f"it gives {value!r} for {args}{hint}")
        return int(value)

    if arity > MAX_GATE_INPUTS:
        raise ValueError(f"primitive {name!r} has {arity} inputs; the limit is {MAX_GATE_INPUTS}")
    generators = Generators.now()
    rows = range(2**arity)
    table = tuple(output(row, int) for row in rows)
    # Gates are fed each other's results, so True must do for 1. Other orders expose hidden state.
    shuffled = random.Random(0).sample(rows, len(rows))
    for order, type_ in (rows[::-1], bool), (shuffled, int), (shuffled * 2, bool):
        if any(output(row, type_) != table[row] for row in order):
            raise refuse("it gives different results for equal arguments")
    if generators.have_advanced():
        raise refuse("it draws random numbers")
    return table


def gate_recipe(table: Table) -> Recipe:
    """Shannon expansion, from whichever end of the arguments takes fewer instructions."""
    arity = len(table).bit_length() - 1
    recipes = [_expand(table, order) for order in (range(arity), range(arity)[::-1])]
    return min(recipes, key=lambda recipe: len(recipe.needed(recipe.result)))


def _expand(table: Table, order: range) -> Recipe:
    """Split the function on its arguments in this order."""
    recipe = Recipe(len(order))
    rows = np.arange(len(table))

    @functools.cache
    def build(function: Table) -> Ref:
        values = np.array(function)
        for k in order:
            low = values[rows & ~(1 << k)]
            high = values[rows | 1 << k]
            if (low != high).any():
                return split(recipe.args[k], low, high)
        return recipe.constant(-function[0])  # 1 is a word of all ones

    def split(x: Ref, low: Array, high: Array) -> Ref:
        """The function that is `low` where x is 0, and `high` where x is 1."""
        if not low.any():
            return x if high.all() else either(x, high, "and", "and_not")
        if high.all():
            return either(x, low, "or", "or_not")
        if low.all() and not high.any():
            return recipe.emit("not", x)
        if low.all():
            return either(x, high, "or_not", "nand", swap=True)
        if not high.any():
            return either(x, low, "and_not", "nor", swap=True)
        if (low != high).all():
            return either(x, low, "xor", "xnor")
        return recipe.emit("mux", x, build(tuple(high)), build(tuple(low)))

    def either(x: Ref, other: Array, plain: str, inverted: str, swap: bool = False) -> Ref:
        """plain(x, other), with `swap` plain(other, x); or `inverted`, if it can absorb a NOT."""
        ref = build(tuple(other))
        if recipe.step(ref).op == "not":
            return recipe.emit(inverted, x, *recipe.step(ref).operands)
        return recipe.emit(plain, ref, x) if swap else recipe.emit(plain, x, ref)

    recipe.result = build(table)
    return recipe
