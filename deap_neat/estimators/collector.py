"""Taking formulas from the searches to the front."""

import contextlib
import math

import numpy as np

from deap_neat.estimators.algebra import prefix, terms
from deap_neat.estimators.algebra.normal_form import NormalForm, UndefinedError
from deap_neat.estimators.algebra.prefix import Tokens, UnwritableError, Writer
from deap_neat.estimators.algebra.program import can_encode
from deap_neat.estimators.algebra.terms import Sum, Term
from deap_neat.estimators.description import is_linear
from deap_neat.estimators.finishing import Finisher, line
from deap_neat.estimators.front import Candidate, Front
from deap_neat.estimators.options import Options
from deap_neat.kernels.jit import Array

_FINISHING_ROWS = 4096
_LINE_NODES = 4  # an offset and a slope
_UNIT_NODES = 2  # a column's factor
_WORTH_ROUNDING = 1.02  # times the least error of a formula's size
_POWERS = frozenset(("square", "cube", "power"))


class Collector:
    """Finishes formulas as far as the options allow, and offers them to a front.

    :param n_rows: How many observations the rows stand for.
    :param units: What the evolution's columns were divided by.
    """

    def __init__(
        self, X: Array, front: Front, n_rows: float, units: Array, options: Options
    ) -> None:
        self.front = front
        self._X = X
        self._units = units.tolist()
        self._options = options
        self._functions = options.functions
        self._normal_form = NormalForm(X, options.functions.names)
        self._sample = slice(_FINISHING_ROWS)
        self._sample_loss = front.loss.on_rows(self._sample)
        self._n_rows = n_rows
        self._n_sampled = n_rows * min(_FINISHING_ROWS / len(X), 1)
        self.finisher = Finisher(
            X[self._sample], self._sample_loss, self._n_sampled, self._functions
        )
        self._seen: set[object] = set()

    # Trees and sums

    def read(self, tokens: Tokens) -> Sum:
        """A tree in normal form. Raises `UndefinedError`."""
        return self._normal_form(prefix.read(tokens, self._functions.arities))

    def write(self, formula: Sum) -> Tokens:
        """Raises `UnwritableError`, with the reason, if the options do not allow the formula."""
        tokens = self._smallest_tree(formula)
        if objection := self._objection(formula, tokens):
            raise UnwritableError(objection)
        return tokens

    def _smallest_tree(self, formula: Sum) -> Tokens:
        tokens = Writer(self._functions.names).write(formula)
        if self._is_too_deep(tokens):
            return Writer(self._functions.names - _POWERS).write(formula)
        return tokens

    def _is_too_deep(self, tokens: Tokens) -> bool:
        limit = self._options.max_nesting
        return limit < math.inf and self._functions.nesting(tokens) > limit

    def _objection(self, formula: Sum, tokens: Tokens) -> str | None:
        options = self._options
        if not {token for token in tokens if isinstance(token, str)} <= self._functions.names:
            return "it has a function that is not among the functions"
        if self._is_too_deep(tokens):
            return "its functions are nested deeper than max_nesting"
        n_units = sum(isinstance(token, int) and self._units[token] != 1 for token in tokens)
        most = options.max_size + _LINE_NODES * options.linear_scaling + _UNIT_NODES * n_units
        is_line = all(is_linear(term) or not term.factors for term in formula)
        if len(tokens) > most and not (is_line and options.allows_long_lines):
            return f"its {len(tokens)} nodes are more than max_size allows"
        return None

    def on_raw_columns(self, tokens: Tokens) -> Tokens:
        """One of the evolution's trees."""
        raw: Tokens = []
        for token in tokens:
            unit = self._units[token] if isinstance(token, int) else 1
            raw += [token] if unit == 1 else ["mul", 1 / unit, token]
        return raw

    def for_evolution(self, formulas: list[Sum], functions: frozenset[str]) -> list[Tokens]:
        """Those of the formulas that these functions can write, on the evolution's columns."""
        columns: list[Sum] = [(Term(u, (terms.column(k),)),) for k, u in enumerate(self._units)]
        trees = []
        for formula in formulas:
            with contextlib.suppress(UndefinedError, UnwritableError):
                scaled = self._normal_form(terms.substituted(formula, columns))
                if self._options.linear_scaling:  # the evolution finds the line itself
                    scaled = tuple(term for term in scaled if term.factors)
                    scaled = terms.scaled(scaled, 1 / scaled[0].coefficient) if scaled else ()
                tokens = Writer(functions).write(scaled)
                if all(token in functions for token in tokens if isinstance(token, str)):
                    trees.append(tokens)
        return trees

    # Collecting

    def add_unfitted(self, trees: list[Tokens], front: Front) -> None:
        """Trees on the raw columns, in normal form unless that is larger."""
        candidates = []
        for tokens in trees:
            with contextlib.suppress(UndefinedError):
                formula = self.read(tokens)
                with contextlib.suppress(UnwritableError):
                    tokens = min(self._smallest_tree(formula), tokens, key=len)
                if self._objection(formula, tokens) is None:
                    candidates.append(Candidate(formula, tokens))
        front.offer(candidates)

    def add_as_they_are(self, formulas: list[Sum]) -> None:
        candidates = []
        for formula in formulas:
            with contextlib.suppress(UnwritableError):
                candidates.append(Candidate(formula, self.write(formula)))
        self.front.offer(candidates)

    def add_sums(self, formulas: list[Sum]) -> None:
        """Fit and round formulas that the kernels can run."""
        finished = []
        bar = math.inf  # the least error among these
        for formula in formulas:
            if formula in self._seen:
                continue
            self._seen.add(formula)
            fitted, error = self.finisher.fitted(formula)
            least = self.front.least_error(terms.size_of(formula) - _LINE_NODES)
            if error < _WORTH_ROUNDING * min(least, bar) or self.front.may_choose(fitted, error):
                bar = min(bar, error)
                with contextlib.suppress(UndefinedError):
                    finished.append(self.finisher.rounded(fitted, error))
        self.add_as_they_are(finished)

    def add_trees(self, trees: list[Tokens]) -> None:
        """Fit and round trees on the raw columns, the smallest first. Of those that cannot or may
        not be tuned, only the offset and the slope are fitted."""
        sums = []
        others = []
        for tokens in trees:
            formula = self._tunable(tokens) if self._options.policy else None
            if formula is None:
                others.append(tokens)
            else:
                sums.append(formula)
        self.add_sums(sums)
        if others and (self._options.linear_scaling or not self.front.loss.is_regression):
            others = self._with_best_lines(others)
        self.add_unfitted(others, self.front)

    def _tunable(self, tokens: Tokens) -> Sum | None:
        try:
            formula = self.read(tokens)
            self.write(formula)
        except UndefinedError, UnwritableError:
            return None
        return formula if can_encode(formula) else None

    def _with_best_lines(self, trees: list[Tokens]) -> list[Tokens]:
        parts = list(map(_without_line, trees))
        outputs = self.front.outputs(body for body, _ in parts)[:, self._sample]
        fitted = []
        for (body, start), values in zip(parts, outputs, strict=True):
            with contextlib.suppress(UndefinedError):
                fitted.append(self._with_best_line(body, start, values))
        return fitted

    def _with_best_line(self, body: Tokens, start: Sum, values: Array) -> Tokens:
        if not np.isfinite(values).all():
            raise UndefinedError
        finisher = Finisher(values[:, None], self._sample_loss, self._n_sampled, self._functions)
        fitted, error = finisher.fitted(start)
        if error == math.inf:
            raise UndefinedError
        outline = Writer(frozenset(("add", "mul"))).write(finisher.rounded(fitted, error))
        return [each for token in outline for each in (body if isinstance(token, int) else [token])]

    def refit_on_all_rows(self) -> None:
        """The chosen formula, if the others were finished on a sample."""
        formula = self.front.chosen().formula
        if self._options.policy and len(self._X) > _FINISHING_ROWS and can_encode(formula):
            finisher = Finisher(self._X, self.front.loss, self._n_rows, self._functions)
            with contextlib.suppress(UndefinedError):
                self.add_as_they_are([finisher.rounded(*finisher.fitted(formula))])


def _without_line(tokens: Tokens) -> tuple[Tokens, Sum]:
    """A tree's body, and the line that it has around that."""
    offset = 0.0
    slope = 1.0
    while tokens[0] in ("add", "mul") and isinstance(constant := tokens[1], float):
        if tokens[0] == "add":
            offset += slope * constant
        else:
            slope *= constant
        tokens = tokens[2:]
    return tokens, line(offset, slope)
