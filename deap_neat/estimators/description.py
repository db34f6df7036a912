"""What a formula costs to describe, in nats. It must explain that much more to be preferred."""

import math

from deap_neat.estimators.algebra.terms import BRACKET, COLUMN, Sum, Term

MOST_COUNTED_ROWS = 2000  # more rows than this buy no more nodes

# The prices were chosen by the test errors on some fifty small tables of measurements.
# A plain linear term is cheap: there are few to choose from, so one seldom fits by chance.
_LINEAR_TERM_NATS = 1.0
_LINEAR_NATS_PER_SQUARED_LOG_COLUMNS = 0.1
_OFFSET_NATS = 0.5
_ANY_COLUMN_NATS = 1.5  # once, for not being a constant
# The parts of other terms.
_COEFFICIENT_NATS = 3.5  # and half of that for 1 or -1
_COLUMN_NATS = 1.5  # and the logarithm of the number of columns
_ROUND_EXPONENT_NATS = 4.0
_FITTED_EXPONENT_NATS = 9.0
_STEEPNESS_NATS = 1.0  # for each unit by which an exponent is past 2: high powers fit single rows
_BRACKET_NATS = 3.0
_CALL_NATS = 6.0
_WAVE_NATS = 6.0  # more for sin and cos, some frequency of which fits any few rows
_CLASS_WAVE_NATS = 18.0  # likewise for labels, which a wave fits by chance still more easily
_NESTED_CALL_NATS = 18.0  # such as exp(200 cos(x)), which can mimic much and is seldom true
_RUNAWAY_NATS = 15.0  # see `poles.runs_away`
_NODE_NATS = 0.01  # breaks ties
# In regression, a formula that is longer than a line is hard to read, and seldom predicts better.
LEGIBLE_NODES = 25
_EXCESS_NODE_NATS = 1.2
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
        self._is_regression = is_regression
        self._wave_nats = _WAVE_NATS if is_regression else _CLASS_WAVE_NATS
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

    @property
    def of_running_away(self) -> float:
        """Nothing for classes: log-odds that run away do little harm."""
        return _RUNAWAY_NATS * self._is_regression / self._n_rows

    def of(self, formula: Sum, n_nodes: int) -> float:
        nats = _NODE_NATS * n_nodes + _ANY_COLUMN_NATS * any(term.factors for term in formula)
        if self._is_regression:
            nats += _EXCESS_NODE_NATS * max(n_nodes - LEGIBLE_NODES, 0)
        return nats / self._n_rows + sum(map(self.of_term, formula))

    def of_term(self, term: Term) -> float:
        if not term.factors:
            return _OFFSET_NATS / self._n_rows
        if is_linear(term):
            return self.of_linear_term
        return self._nonlinear_share * self._term_nats(term) / self._n_rows

    def _term_nats(self, term: Term, call_nats: float = _CALL_NATS) -> float:
        nats = _COEFFICIENT_NATS / 2 if abs(term.coefficient) == 1 else _COEFFICIENT_NATS
        for base, exponent in term.factors:
            if base.name == COLUMN:
                nats += _COLUMN_NATS + self._log_columns
            else:
                is_call = base.name != BRACKET
                nats += call_nats if is_call else _BRACKET_NATS
                nats += self._wave_nats * (base.name in ("sin", "cos"))
                within = _NESTED_CALL_NATS if is_call else call_nats
                nats += sum(self._term_nats(t, within) for each in base.arguments for t in each)
            if exponent != 1:
                is_round = (2 * exponent).is_integer()
                nats += _ROUND_EXPONENT_NATS if is_round else _FITTED_EXPONENT_NATS
                nats += _STEEPNESS_NATS * max(abs(exponent) - 2, 0)
        return nats
