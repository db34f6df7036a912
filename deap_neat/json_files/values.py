"""Python values as strict JSON, exactly. What JSON lacks becomes an object whose key is a tag."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

_AS_THEY_ARE = {bool, int, str, type(None)}
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


def encode(value: Any) -> Any:
    """What `json.dumps` is to write for a value. TypeError if it would not read back exactly."""
    kind = type(value)
    if kind in _AS_THEY_ARE or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [item if type(item) in _AS_THEY_ARE else encode(item) for item in value]
    if kind is float:
        return {"float": repr(value)}
    if kind in _COLLECTIONS.values():
        return {kind.__name__: encode(list(value))}
    if kind is dict:
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if kind is complex:
        return {"complex": encode([value.real, value.imag])}
    if kind is Fraction:
        return {"fraction": [value.numerator, value.denominator]}
    if isinstance(value, np.generic | np.ndarray) and _is_plain(value.dtype):
        shape = list(value.shape) if isinstance(value, np.ndarray) else None
        return {"numpy": [value.dtype.name, shape, encode(np.ravel(value).tolist())]}
    raise TypeError(
        f"a {kind.__name__} cannot be saved: only numbers, strings, None, numpy arrays, and lists, "
        "tuples, sets and dicts of them"
    )


def _is_plain(dtype: Any) -> bool:
    return dtype.kind in "biufc" and dtype.type not in (np.longdouble, np.clongdouble)


def decode(data: Any) -> Any:
    """The reverse of `encode`."""
    if isinstance(data, list):
        return [decode(item) if type(item) in (list, dict) else item for item in data]
    if not isinstance(data, dict):
        return data
    [(tag, content)] = data.items()
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](decode(list(content)))
    if tag == "float":
        return float(content)
    if tag == "dict":
        return {decode(key): decode(item) for key, item in content}
    if tag == "complex":
        return complex(*decode(content))
    if tag == "fraction":
        return Fraction(*map(int, content))
    if tag == "numpy" and _is_plain(np.dtype(content[0])):
        dtype, shape, items = content
        array = np.array(decode(items), dtype)
        return array[0] if shape is None else array.reshape(shape)
    raise ValueError(f"unknown tag {tag!r}")


class Codec(NamedTuple):
    """How a user's values are put into a snapshot, and taken out of it."""

    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


JSON = Codec(encode, decode)
