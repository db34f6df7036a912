"""The type of a value in a numeric tree, which the vector machine holds as a float."""

import enum
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

#: Mixing two gives the later one.
BY_WIDTH = bool, int, float
#: numpy's types for them.
DTYPES: dict[Any, type] = {np.dtype(type_): type_ for type_ in BY_WIDTH}


class Holder(enum.IntEnum):
    """What kind of object a value is."""

    PYTHON = enum.auto()  # one of Python's own numbers
    NUMPY = enum.auto()  # one of numpy's scalars
    CELL = enum.auto()  # an array without dimensions, as `numpy.where` makes of scalars
    COLUMN = enum.auto()  # an array with an element for each row


class Form(NamedTuple):
    """A value's type."""

    type: type  # bool, int or float
    holder: Holder = Holder.PYTHON

    @property
    def is_numpy(self) -> bool:
        return self.holder != Holder.PYTHON

    @property
    def is_array(self) -> bool:
        return self.holder >= Holder.CELL

    @property
    def is_column(self) -> bool:
        return self.holder == Holder.COLUMN

    def sample(self) -> Any:
        """A 1 of this form. What a function gives for samples shows the form of its results."""
        one = self.type(1)
        if self.holder == Holder.NUMPY:
            return np.array(one)[()]
        return np.full([2] * self.is_column, one) if self.is_array else one


def form_of(value: Any) -> Form | None:
    """None for a value that the machine cannot stand for, such as a float16 or a complex number."""
    if not isinstance(value, np.generic | np.ndarray):
        type_ = next((each for each in BY_WIDTH if isinstance(value, each)), None)
        return type_ and Form(type_)
    if value.dtype not in DTYPES:
        return None
    if isinstance(value, np.generic):
        return Form(DTYPES[value.dtype], Holder.NUMPY)
    return Form(DTYPES[value.dtype], Holder.COLUMN if value.ndim else Holder.CELL)


def joined(forms: Iterable[Form]) -> Form:
    """The widest type and the largest holder of some forms."""
    types, holders = zip(*forms, strict=True)
    return Form(max(types, key=BY_WIDTH.index), max(holders))


def in_order(forms: Iterable[Form]) -> list[Form]:
    """From the narrowest to the widest."""
    return sorted(forms, key=lambda form: (BY_WIDTH.index(form.type), form.holder))
