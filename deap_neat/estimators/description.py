"""What a formula costs to describe, in nats. It must explain that much more to be preferred."""

import math

from deap_neat.estimators.algebra.terms import BRACKET, COLUMN, Sum, Term

MOST_COUNTED_ROWS = 2000  # more rows than this buy no more nodes

# A plain linear term is cheap: there are few to choose from, so one seldom fits by chance.
_LINEAR_TERM_NATS = 1.0
_LINEAR_NATS_PER_SQUARED_LOG_COLUMNS = 0.22
_OFFSET_NATS = 0.5
_ANY_COLUMN_NATS = 1.5  # once, for not being a constant
# The parts of other terms.
_COEFFICIENT_NATS = 3.5  # and half of that for 1 or -1
_COLUMN_NATS = 1.5  # and the logarithm of the number of columns
_ROUND_EXPONENT_NATS = 2.0
_FITTED_EXPONENT_NATS = 6.0
_BRACKET_NATS = 3.0
_CALL_NATS = 6.0
_NESTED_CALL_NATS = 18.0  # such as exp(200 cos(x)), which can mimic much and is seldom true
_NODE_NATS = 0.01  # breaks ties
# A label holds under one nat, so a few rows could never pay those prices. For classes they are
# scaled by the root of the number of rows over this, within these bounds.
_FULL_PRICE_ROWS = 1400
_LEAST_CLASS_SHARE = 0.3
_MOST_CLASS_SHARE = 0.75


def is_linear(term: Term) -> bool:
    return [(base.name, exponent) for base, exponent in term.factors] == [(COLUMN, 1)]


class DescriptionCosts:
    """Costs for each row, so that they add to the logarithm of an error."""

    def __init__(self, n_rows: float, n_columns: int, is_regression: bool) -> None:
        self._n_rows = min(n_rows, MOST_COUNTED_ROWS)
        self._log_columns = math.log(n_columns)
        self._linear_nats = (
            _LINEAR_TERM_NATS + _LINEAR_NATS_PER_SQUARED_LOG_COLUMNS * self._log_columns**2
        )
        self._nonlinear_share = 1.0
        if not is_regression:
            share = math.sqrt(n_rows / _FULL_PRICE_ROWS)
            self._nonlinear_share = min(max(share, _LEAST_CLASS_SHARE), _MOST_CLASS_SHARE)

    @property
    def of_linear_term(self) -> float:
        return self._linear_nats / self._n_rows

    def of(self, formula: Sum, n_nodes: int) -> float:
        nats = _NODE_NATS * n_nodes + _ANY_COLUMN_NATS * any(term.factors for term in formula)
        for term in formula:
            if not term.factors:
                nats += _OFFSET_NATS
            elif is_linear(term):
                nats += self._linear_nats
            else:
                nats += self._nonlinear_share * self._term_nats(term)
        return nats / self._n_rows

    def _term_nats(self, term: Term, call_nats: float = _CALL_NATS) -> float:
        nats = _COEFFICIENT_NATS / 2 if abs(term.coefficient) == 1 else _COEFFICIENT_NATS
        for base, exponent in term.factors:
            if base.name == COLUMN:
                nats += _COLUMN_NATS + self._log_columns
            else:
                is_call = base.name != BRACKET
                nats += call_nats if is_call else _BRACKET_NATS
                within = _NESTED_CALL_NATS if is_call else call_nats
                nats += sum(self._term_nats(t, within) for each in base.arguments for t in each)
            if exponent != 1:
                is_round = (2 * exponent).is_integer()
                nats += _ROUND_EXPONENT_NATS if is_round else _FITTED_EXPONENT_NATS
        return nats
