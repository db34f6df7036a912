"""Reading .pla, .plu and .truth files."""

import itertools
import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import seeds

import deap_neat as dn

FULL_ADDER = [[0, 0], [1, 0], [1, 0], [0, 1], [1, 0], [0, 1], [0, 1], [1, 1]]
SAMPLES = {
    "pla": "adder\n.i 3\n.o 2\n.ilb a b\n c<0>\n.ob s co\n.p 7\n100|1~# odd\n010 1 0\n001\n10\n"
    "111 40\n11- 01\n121 01\n-11 01\n.e\n",
    "plu": ".i 3\n.o 2\n.t 1\n170 204 0000000240   150 232\n.e\n",
    "truth": "10010110\n11101000\n",
}
RESAVED = [
    lambda text: text,
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\ufeff" + text.rstrip(),
    lambda text: text.replace(" ", "\t").replace("\n", " \t\n"),
    lambda text: "\n" + text.replace("\n", "\n\n"),
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(suffix, text):
        path = tmp_path_factory.getbasetemp() / f"table.{suffix}"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return dn.TruthTable.read(path)

    return read


@pytest.mark.parametrize("suffix", SAMPLES)
@pytest.mark.parametrize("resave", RESAVED)
def test_files_as_people_save_them(read, suffix, resave):
    table = read(suffix, resave(SAMPLES[suffix]))
    assert (table.outputs.tolist(), table.care_words) == (FULL_ADDER, None)
    if suffix == "pla":
        assert (table.input_names, table.output_names) == (("a", "b", "c<0>"), ("s", "co"))


@given(seeds, st.integers(1, 9), st.sampled_from(["f", "fd", "fr", "fdr", "r", "dr"]))
def test_cubes_and_types(read, seed, n, type_):
    random.seed(seed)
    cubes = [
        ("".join(random.choices("01-", k=n)), "".join(random.choices("01-~", k=2)))
        for _ in range(3)
    ]
    text = f".i {n}\n.o 2\n.type {type_}\n" + "".join(f"{a} {b}\n" for a, b in cubes)
    counted = {symbol for symbol, kind in zip("1-0", "fdr", strict=True) if kind in type_}
    said = [
        {
            out[k]
            for pattern, out in cubes
            if re.match(pattern.replace("-", "."), "".join(row[::-1]))
        }
        & counted
        for row in itertools.product("01", repeat=n)
        for k in range(2)
    ]
    if any({"0", "1"} <= symbols for symbols in said):
        with pytest.raises(ValueError, match="contradicts"):
            read("pla", text)
        return
    default = "0" if "r" not in type_ else "-" if "f" in type_ else "1"
    table = read("pla", text)
    actual = np.where(table.care, table.outputs.astype(str), "-").ravel().tolist()
    assert actual == [min(symbols, default=default) for symbols in said]


@pytest.mark.parametrize("type_", ["f", "fd", "fr", "fdr", "r", "dr"])
def test_espressos_digits_for_outputs(read, type_):
    spelled, plain = (
        read("pla", f".i 2\n.o 4\n.type {type_}\n{cubes}")
        for cubes in ("12 432~\n00 34~2\n", "1- 10-~\n00 01~-\n")
    )
    assert spelled.outputs.tolist() == plain.outputs.tolist()
    assert spelled.care.tolist() == plain.care.tolist()


@pytest.mark.parametrize("format_", SAMPLES)
@pytest.mark.parametrize("name", ["adder", "adder.txt", "adder.truth"])
def test_the_format_as_an_argument(tmp_path, format_, name):
    (tmp_path / name).write_text(SAMPLES[format_])
    assert dn.TruthTable.read(tmp_path / name, format_).outputs.tolist() == FULL_ADDER


def test_formats_that_are_unknown(tmp_path):
    (tmp_path / "pla").write_text(SAMPLES["pla"])
    with pytest.raises(ValueError, match="cannot tell the format"):
        dn.TruthTable.read(tmp_path / "pla")
    with pytest.raises(ValueError, match="one of 'pla', 'plu', 'truth', not 'blif'"):
        dn.TruthTable.read(tmp_path / "pla", format="blif")


def test_plu_cases_in_any_order_and_missing(read):
    table = read("plu", ".i 6\n.o 1\n" + "4294967295 " * 5 + "1 1\n")
    assert np.flatnonzero(table.care).tolist() == [31, 63]
    assert table.outputs[[31, 63], 0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("pla", ".i 2\n.o 1\n0x 1\n", "line 3: 'x'"),
        ("pla", ".i 2\n.o 1\n\n00 11\n", "line 4: a cube needs exactly"),
        ("pla", ".i 2\n.o 1\n0 1\n00 1\n", "line 3: a cube needs exactly"),
        ("pla", ".i 2\n.o 1\n00 1\n0\n.e\n", "line 4: the last cube is incomplete"),
        ("pla", ".i 2\n.o 1\n.p 3\n00 1\n", "line 4: the file ends after 1 of its 3"),
        ("pla", "00 1\n", "line 1: expected .i and .o"),
        ("pla", "", "line 1: expected .i and .o"),
        ("pla", ".i two\n", "line 1: .i needs one whole number"),
        ("pla", ".i 2\n.i 3\n", "line 2: .i was already"),
        ("pla", ".i 2\n.o 1\n.ilb a\n00 1\n", "line 3: .ilb has 1 names"),
        ("pla", ".mv 3 1 4 4\n", "line 1: the directive '.mv'"),
        ("pla", ".i 130\n", "line 1: .*the limit is 32 inputs"),
        ("pla", ".i 30\n.o 99\n", "line 2: .*too large"),
        ("pla", ".i 1\n.o 99999999999\n", "line 2: .*too large"),
        ("plu", ".i 1\n.o 1\n2\n", "line 3: a row needs exactly 2"),
        ("plu", ".i 1\n.o 1\n2 4294967296\n", "line 3: '4294967296' is not"),
        ("plu", ".i 1\n.o 1\n2 1\n2 2\n", "line 4: this row gives a case other"),
        ("truth", "0110\n01\n", "line 2: the line has 2 digits"),
        ("truth", "011\n", "line 1: the line has 3 digits"),
        ("truth", "01\n\n0-\n", "line 3: '-' is not"),
        ("pla", ".i 2\n.o 1\n03 1\n", "line 3: an input must be 0, 1 or -, not '3'"),
        ("pla", ".i 2\n.o 1\n40 1\n", "line 3: an input must be 0, 1 or -, not '4'"),
        ("pla", ".i 1\n.o 1\n.type fr\n1 4\n- 3\n", "line 5: this cube contradicts"),
        ("txt", "01", "cannot tell the format from the name; give the format"),
    ],
)
def test_broken_files(read, suffix, text, message):
    with pytest.raises(ValueError, match=message):
        read(suffix, text)


def test_a_file_past_the_limit(tmp_path):
    with open(tmp_path / "big.truth", "wb") as file:
        file.truncate(2**28 + 1)
    with pytest.raises(ValueError, match="limit of 256 MiB"):
        dn.TruthTable.read(tmp_path / "big.truth")


@settings(max_examples=600)
@given(seeds, st.sampled_from(list(SAMPLES)))
def test_damaged_files_read_or_name_a_line(read, seed, suffix):
    random.seed(seed)
    data = bytearray(SAMPLES[suffix].encode())
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(data) + 1)
        junk = random.choice([random.randbytes(2), b"", b"\n", b"0", b".", b"-1", "²".encode()])
        data[start : start + random.randrange(6)] = junk
    try:
        table = read(suffix, bytes(data))
    except ValueError as error:
        assert re.search(r", line \d+: ", str(error))
    else:
        assert table.words.shape == (table.n_outputs, -(-table.n_cases // 64))


def test_public_files(read, public_data):
    paths = [p for p in (public_data / "boolean").rglob("*") if p.suffix[1:] in SAMPLES]
    assert len(paths) >= 27
    for path in paths:
        table = dn.TruthTable.read(path)
        for resave in RESAVED:
            again = read(path.suffix[1:], resave(path.read_text()))
            assert np.array_equal(again.words, table.words)
            assert np.array_equal(again.care, table.care)
    s_box = dn.TruthTable.read(public_data / "boolean/iwls2022/ex08.truth").outputs
    assert (s_box[:3] @ 2 ** np.arange(8)).tolist() == [0x63, 0x7C, 0x77]
    parity = dn.TruthTable.read(public_data / "boolean/gbfs/epar8.plu")
    assert len(set(parity.outputs[:, 0] ^ parity.inputs.sum(axis=1) % 2)) == 1
