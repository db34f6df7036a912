"""WordEvaluator against gp.compile with every result cut to the width."""

import operator
import pickle
import random

import numpy as np
import pytest
from deap import gp
from hypothesis import given
from hypothesis import strategies as st
from support import Max, if_then_else, make_pset, parse, seeds, trees

import deap_neat as dn

ALL = [*dn.lanes.BITWISE, "shift_left", "shift_right", "rotate_left", "rotate_right"]
FAST = [
    *(
        (f, 2)
        for f in (operator.add, operator.sub, operator.mul, operator.rshift, min, operator.le)
    ),
    *((f, 1) for f in (operator.invert, operator.neg, operator.not_)),
    (if_then_else, 3),
    (lambda a, b: ~(a & b), 2),
    (lambda a, b: a << b % 4, 2),
    (lambda x: ~x >> 2, 1),
    (lambda x: x // 4 ^ 0x155, 1),
    (lambda x: 7 if x == 1 else x != 0, 1),
]
HARD = [(lambda a, b: (a + b) >> 1, 2), (lambda x: x % 3, 1), (lambda a, b: a - b < 0, 2)]


def reference(tree, pset, rows, width):
    def cut(function):
        return lambda *args: int(function(*(arg % 2**width for arg in args))) % 2**width

    twin = gp.PrimitiveSet("TWIN", len(pset.arguments), prefix=pset.arguments[0][:-1])
    twin.context |= {k: cut(v) if callable(v) else v for k, v in pset.context.items()}
    return [gp.compile(tree, twin)(*row) % 2**width for row in rows]


@given(
    seeds,
    st.sampled_from([1, 3, 8, 9, 16, 25, 32, 33, 63, 64]),
    st.sampled_from([1, 33, 300]),
    st.booleans(),
)
def test_random_programs(seed, width, n_cases, is_hard):
    random.seed(seed)
    pset = dn.lanes.word_set(2, width, ALL, [1, -1])
    for k, (function, arity) in enumerate(FAST + HARD * is_hard):
        pset.addPrimitive(function, arity, name=f"f{k}")
    pset.addEphemeralConstant("word", lambda: random.getrandbits(width))
    rows = [
        [random.getrandbits(random.choice([1, width])) for _ in range(2)] for _ in range(n_cases)
    ]
    targets = [random.getrandbits(width) for _ in rows]
    bits = random.sample(range(width), random.randint(1, width))
    evaluator = dn.WordEvaluator(pset, rows, targets, width=width, output_bits=bits, parsimony=0.25)
    assert is_hard or "slow" not in evaluator.explain()
    population = trees(pset, 8, 0, 3)
    mask = sum(1 << bit for bit in bits)
    outputs = [reference(tree, pset, rows, width) for tree in population]
    wrong = [
        [((a ^ b) & mask).bit_count() for a, b in zip(o, targets, strict=True)] for o in outputs
    ]
    assert [evaluator.predict(tree).tolist() for tree in population] == outputs
    assert evaluator.case_errors(population).tolist() == wrong
    expected = [(sum(w) + 0.25 * len(t),) for w, t in zip(wrong, population, strict=True)]
    assert evaluator.evaluate_many(population) == expected


def test_the_word_is_as_narrow_as_the_primitives_allow():
    def packing(width, function):
        pset = make_pset(2, (function, 2))
        return dn.WordEvaluator(pset, [[0, 0]], [0], width=width, output_bits=[0]).explain()

    assert "8 cases in 64 bits" in packing(8, operator.add)
    assert "4 cases in 64 bits" in packing(8, HARD[0][0])
    assert "slow" in packing(64, HARD[0][0])


def test_our_functions_stay_within_the_width_under_gp_compile():
    functions = dn.lanes.word_set(1, 4, ALL).context
    assert [functions[name](0b1001) for name in ALL[3:]] == [0b0110, 0b0010, 0b0100, 0b0011, 0b1100]


# Table 13.1 of Poli and Langdon (1999): the letters A, B and C through their recogniser.
SHIFTED = "shift_left(shift_left(shift_left(x0)))"
TABLE_13_1 = {
    "x0": (0b0010001010100011111110001, 0b1111010001111101000111110, 0b0111010001100001000101110),
    SHIFTED: (
        0b0001010100011111110001000,
        0b1010001111101000111110000,
        0b1010001100001000101110000,
    ),
    f"not_({SHIFTED})": (
        0b1110101011100000001110111,
        0b0101110000010111000001111,
        0b0101110011110111010001111,
    ),
    "shift_right(x0)": (
        0b0001000101010001111111000,
        0b0111101000111110100011111,
        0b0011101000110000100010111,
    ),
    f"xor(not_({SHIFTED}), shift_right(x0))": (
        0b1111101110110001110001111,
        0b0010011000101001100010000,
        0b0110011011000111110011000,
    ),
}


def test_the_chapters_recogniser():
    pset = dn.lanes.word_set(1, 25, ALL)
    evaluator = dn.WordEvaluator(
        pset,
        TABLE_13_1["x0"],
        [1 << 13, 1 << 12, 1 << 11],
        width=25,
        output_bits=[11, 12, 13],
        metric="hits",
    )
    for text, values in TABLE_13_1.items():
        tree = parse(text, pset, Max)
        assert tuple(evaluator.predict(tree)) == values
    assert (len(tree), evaluator(tree)) == (8, (9,))
    assert pickle.loads(pickle.dumps(evaluator))(tree) == (9,)
    with pytest.raises(ValueError, match="'shift_left' by itself"):
        evaluator.lane_view(tree, 11)


@given(seeds, st.sampled_from([2, 5, 64]))
def test_tables_as_lanes(seed, width):
    random.seed(seed)
    table = dn.TruthTable.from_function(lambda *_: random.choices([0, 1, None], k=width), 3)
    pset = dn.lanes.word_set(3, width, constants=[random.getrandbits(width) for _ in range(3)])
    evaluator = dn.WordEvaluator.from_table(pset, table)
    [tree] = trees(pset, 1, 2, 4)
    views = [gp.compile(evaluator.lane_view(tree, lane), pset) for lane in range(width)]
    outputs = [[view(*row) & 1 for view in views] for row in table.inputs.tolist()]
    assert evaluator(tree) == (((outputs != table.outputs) * table.care).sum(),)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([16], {}, r"2\*\*4 - 1, but row 0, column 0 holds 16"),
        (np.array([-1]), {"width": 64}, "holds -1"),
        ([1.5], {}, "holds 1.5"),
        ([1], {"width": 65}, "width"),
        ([1], {"output_bits": [4]}, "output_bits"),
        ([1], {"output_bits": 3}, "output_bits"),
        ([1], {"parsimony": -1}, "parsimony"),
    ],
)
def test_bad_arguments(inputs, options, message):
    with pytest.raises(ValueError, match=message):
        dn.WordEvaluator(
            dn.lanes.word_set(1, 4), inputs, [0], **{"width": 4, "output_bits": [0]} | options
        )
