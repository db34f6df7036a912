"""When compiled trees change over from plain calls to the scalar machine.

Both routes give the same results, but loading the machine takes half a second, and compiling it
far longer. So a process starts without, and counts the calls to some of its trees.
"""

import math
import time

from deap_neat.compiling.scope import Scope
from deap_neat.kernels import helpers

# In seconds:
_SAVED_ON_A_NODE = 13e-9  # in each call on numbers
_SPENT_ON_A_TREE = 25e-6
_LOADING = 0.5
_COMPILING = 10.0
_BETWEEN_LOOKS = 0.25  # at whether the helper is done

_COUNTED_PERIOD = 8  # one tree in so many has its calls counted, since counting slows them
_NODES_BETWEEN_DECISIONS = 10_000
#: A process that has compiled the first number of trees is a run, and will compile the second.
_FIRST_TREES, _TREES_IN_A_RUN = 32, 2000
_MARGIN = 2  # by which the expected gain must exceed the cost


class Changeover:
    """It belongs to the process. Threads may lose each other's counts, which does no harm."""

    def __init__(self) -> None:
        self.is_made = False
        self._n_trees = 0
        self._n_nodes = 0  # run by the counted trees
        self._next_decision = _NODES_BETWEEN_DECISIONS
        self._next_look = 0.0

    def scope_class(self, needs_machine: bool = False) -> type[Scope]:
        """The kind of scope in which a new tree is to be read."""
        if not (self.is_made or needs_machine):
            return Scope
        from deap_neat.compiling.machine_scope import MachineScope

        return MachineScope

    def note_tree(self) -> bool:
        """Returns whether this tree is to have its calls noted."""
        self._n_trees += 1
        return self._n_trees % _COUNTED_PERIOD == 1

    def note_call(self, n_nodes: int) -> None:
        """Count a call on numbers, and change over if that is likely to pay."""
        self._n_nodes += n_nodes
        if self._n_nodes >= self._next_decision:
            self._next_decision = self._n_nodes + _NODES_BETWEEN_DECISIONS
            self.is_made |= self._pays()

    def _pays(self) -> bool:
        n_trees = max(self._n_trees, 1)
        n_nodes = self._n_nodes * n_trees / math.ceil(n_trees / _COUNTED_PERIOD)
        forgone = n_nodes * _SAVED_ON_A_NODE - n_trees * _SPENT_ON_A_TREE
        expected = (
            forgone * max(_TREES_IN_A_RUN / n_trees, 1) if n_trees >= _FIRST_TREES else forgone
        )
        if expected < _MARGIN * _LOADING or time.monotonic() < self._next_look:
            return False
        self._next_look = time.monotonic() + _BETWEEN_LOOKS
        if helpers.has_filled("compile") or forgone > _MARGIN * _COMPILING:
            return True
        helpers.start("compile")
        return False


changeover = Changeover()
