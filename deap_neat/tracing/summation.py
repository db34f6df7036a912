"""The built-in `sum` for symbols. From Python 3.12 it makes up for the rounding of floats."""

import math
import sys
from collections.abc import Sequence
from typing import Any

IS_COMPENSATED = sys.version_info >= (3, 12)


def needs_compensation(terms: Sequence[Any], start: Any) -> bool:
    """Whether `sum` may differ from adding in order. The sum of two floats is already the best."""
    starts_at_zero = type(start) in (int, float) and start == 0
    return IS_COMPENSATED and len(terms) + (not starts_at_zero) > 2


def compensated_sum(terms: Sequence[Any], start: Any) -> Any:
    """Neumaier's sum of symbols that have `where`, as CPython computes it for its own floats."""
    total = start + terms[0]
    lost = 0.0 if type(start) is int else _rounding_error(terms[0], start, total)
    for term in terms[1:]:
        rounded = total + term
        lost = lost + _rounding_error(total, term, rounded)
        total = rounded
    is_usable: Any = (lost != 0) & (abs(lost) < math.inf)
    return is_usable.where(total + lost, total)


def _rounding_error(a: Any, b: Any, rounded_sum: Any) -> Any:
    return (abs(a) >= abs(b)).where((a - rounded_sum) + b, (b - rounded_sum) + a)
