"""A random walk over one tree, which remembers the best tree that it has passed.

Its clock is in sweeps, of about one step for each node. While the tree is wrong, nodes get ever
cheaper; once it is right, ever dearer. A walk that is stuck on a whole table makes its errors hard
cases, which count several times, and so it leaves its local optimum.
"""

import math
import threading
from dataclasses import dataclass

import numpy as np

from deap_neat.circuits.gate_search.cases import Cases
from deap_neat.circuits.gate_search.grammar import Grammar
from deap_neat.circuits.gate_search.simulation import find_demand, measure
from deap_neat.circuits.gate_search.step import Rules, Terms, take_step
from deap_neat.circuits.gate_search.workspace import Workspace, new_workspace
from deap_neat.kernels.hashing import uniform
from deap_neat.kernels.jit import Array, Records, helper, kernel
from deap_neat.machine.bitvectors import WORD_BITS

# The values below were found by trial on comparators, adders, multipliers, symmetric functions and
# multiplexers.
_SWEEP_EXTRA_STEPS = 10  # a tiny tree needs more steps than it has nodes

# A walk ends after this many sweeps without a better tree; or if steps are dear, after fewer sweeps
# and this much work.
_PATIENCE_SWEEPS = 50.0
_LEAST_PATIENCE_SWEEPS = 4.0
_PATIENCE_WORK = 3e8
_WORK_BETWEEN_INTERRUPTS = 5e7

# The budget is the nodes that the removal of all the tree's errors is worth. The rates are those of
# its logarithm, for each sweep.
_FIRST_BUDGET = 8.0  # beside the tree's size
_MIN_BUDGET = 1.0
_MAX_BUDGET = 1e9
_BUDGET_RISE = 0.5
_BUDGET_FALL = 0.25

# In each cycle the heat falls from the first value to the second. A tree that has strayed from a
# right one may then return to it.
_CYCLE_SWEEPS = 10.0
_FIRST_HEAT = 3.6
_LAST_HEAT = 1.4
_SAMPLE_HEAT = 0.2  # luck is of no use where a tree may grow only for a significant gain
_P_RETURN = 0.5

_STUCK_SWEEPS = 4.0
_MIN_HARD_WEIGHT = 2.0
_P_STAYS_HARD = 0.5

_STATE = np.dtype(
    [
        ("errors", "i8"),
        ("best_errors", "i8"),
        ("best_size", "i8"),
        ("budget", "f8"),
        ("hard_weight", "f8"),
        ("cycle", "f8"),  # the share of the present cycle that has passed
        ("work", "f8"),
        ("idle_work", "f8"),  # since the best tree was found
        ("idle_sweeps", "f8"),
        ("stuck_sweeps", "f8"),  # since the errors fell to their least, or the hard cases changed
    ]
)


@dataclass(frozen=True)
class Walk:
    """A walk from the tree with these symbols, on random numbers from `stream`."""

    symbols: Array
    grammar: Grammar
    cases: Cases
    rules: Rules
    stream: Array

    def run(self, max_work: float, patience: float, stop: threading.Event) -> Array:
        """The symbols of the best tree, which is no worse than the first.

        :param patience: Scales how long the walk goes on without finding a better tree.
        :param stop: Ends the walk early, when another thread sets it.
        """
        space = new_workspace(self.grammar, self.cases, self.rules.max_size, self.stream)
        space.best[: len(self.symbols)] = self.symbols
        states = np.zeros(1, _STATE)
        state = states[0]
        state["best_size"] = len(self.symbols)
        state["budget"] = _FIRST_BUDGET + len(self.symbols)
        state["hard_weight"] = 1
        while state["work"] < max_work and not stop.is_set():
            until = min(state["work"] + _WORK_BETWEEN_INTERRUPTS, max_work)
            if _advance(self.grammar, self.cases, self.rules, space, states, patience, until):
                break
        return space.best[: state["best_size"]].copy()


@kernel
def _advance(
    grammar: Grammar,
    cases: Cases,
    rules: Rules,
    space: Workspace,
    states: Records,
    patience: float,
    until: float,
) -> bool:
    """Walk until that much work is done in all. Returns whether patience ran out before."""
    state = states[0]
    if not state.work:
        _return_to_best(grammar, space, state)
        state.errors = find_demand(grammar, space.tree, 0, cases, space.values, space.demand)
        state.best_errors = state.errors
    while state.work < until:
        outcome = take_step(grammar, cases, rules, _terms(rules, state), space)
        sweeps = 1 / (space.tree[0].span + _SWEEP_EXTRA_STEPS)
        state.errors = outcome.errors
        state.work += outcome.work
        state.idle_work += outcome.work
        state.idle_sweeps += sweeps
        _adjust_budget(state, sweeps)
        if not rules.is_sample:
            _adjust_hard_cases(space, state, sweeps)
        _keep_if_best(rules, space, state)
        state.cycle += sweeps / _CYCLE_SWEEPS
        if state.cycle >= 1:
            state.cycle = 0
            if not state.best_errors and uniform(space.stream) < _P_RETURN:
                _return_to_best(grammar, space, state)
        is_dear = state.idle_work > patience * _PATIENCE_WORK
        if state.idle_sweeps > patience * (_LEAST_PATIENCE_SWEEPS if is_dear else _PATIENCE_SWEEPS):
            return True
    return False


@helper
def _terms(rules: Rules, state: Records) -> Terms:
    price = (state.errors + 1) / state.budget
    heat = _FIRST_HEAT + (_LAST_HEAT - _FIRST_HEAT) * state.cycle
    if rules.is_sample and state.errors:
        heat = _SAMPLE_HEAT
        price = min(price, math.sqrt(state.errors))  # a gain that stands out from the noise pays
    return Terms(price, heat, state.hard_weight)


@helper
def _adjust_budget(state: Records, sweeps: float) -> None:
    budget = state.budget * math.exp(sweeps * (_BUDGET_RISE if state.errors else -_BUDGET_FALL))
    if state.errors < state.best_errors:  # progress is no reason to make nodes much cheaper
        budget *= math.sqrt((state.errors + 1) / (state.best_errors + 1))
    state.budget = min(max(budget, _MIN_BUDGET), _MAX_BUDGET)


@helper
def _adjust_hard_cases(space: Workspace, state: Records, sweeps: float) -> None:
    hard = space.demand.hard
    state.stuck_sweeps += sweeps
    if state.errors < state.best_errors or not state.errors:
        state.stuck_sweeps = 0
    if not state.errors and state.hard_weight > 1:
        state.hard_weight = 1
        hard[:] = 0
    if state.stuck_sweeps > _STUCK_SWEEPS:
        state.stuck_sweeps = 0
        kept = -1 if uniform(space.stream) < _P_STAYS_HARD else 0
        for w in range(len(hard)):
            hard[w] = hard[w] & kept | space.demand.wrong[w]
        # At the greatest weight, the errors outweigh all the other cases.
        cases_per_error = len(hard) * WORD_BITS / state.errors
        state.hard_weight = _MIN_HARD_WEIGHT * cases_per_error ** uniform(space.stream)


@helper
def _keep_if_best(rules: Rules, space: Workspace, state: Records) -> None:
    size = space.tree[0].span
    growth = size - state.best_size
    loss = state.errors - state.best_errors + rules.parsimony * growth
    if loss < 0 or (loss == 0 and growth < 0):
        state.best_errors = state.errors
        state.best_size = size
        state.idle_work = 0
        state.idle_sweeps = 0
        for k in range(size):
            space.best[k] = space.tree[k].symbol


@helper
def _return_to_best(grammar: Grammar, space: Workspace, state: Records) -> None:
    text = space.operands.text[len(grammar.leaves) :]
    for k in range(state.best_size):
        text[k] = space.best[k]
    measure(grammar, text[: state.best_size], space.tree)
    state.errors = state.best_errors
