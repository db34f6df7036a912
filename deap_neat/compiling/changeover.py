"""When compiled trees change over from plain calls to the scalar machine.

Both routes give the same results, but loading the machine takes a third of a second, and compiling
it far longer. So a process starts without, and counts the calls to some of its trees.
"""

import math
import time

from deap_neat.compiling.scope import Scope
from deap_neat.kernels import helpers

# In seconds:
_SAVED_ON_A_NODE = 17e-9  # in each call on numbers
_SPENT_ON_A_CALL = 100e-9
_SPENT_ON_A_TREE = 10e-6
_LOADING = 0.35
_COMPILING = 20.0
_BETWEEN_LOOKS = 0.25  # at whether the helper is done

# Counting slows a tree's calls, so the gaps between the counted trees grow, up to a limit.
_GAP_SHARE = 0.2
_WIDEST_GAP = 200
#: A process that has compiled the first number of trees is a run, and will compile the second.
_FIRST_TREES, _TREES_IN_A_RUN = 30, 3000
_MARGIN = 3  # by which the expected gain must exceed the cost


class Changeover:
    """It belongs to the process. Threads may lose each other's counts, which does no harm."""

    def __init__(self) -> None:
        self.is_made = False
        self._n_trees = 0
        self._next_counted = 0
        self._forgone = 0.0  # the seconds that the machine would have saved so far
        self._next_look = 0.0

    def scope_class(self, needs_machine: bool = False) -> type[Scope]:
        """The kind of scope in which a new tree is to be read."""
        if not (self.is_made or needs_machine):
            return Scope
        from deap_neat.compiling.machine_scope import MachineScope

        return MachineScope

    def note_tree(self) -> int:
        """Returns for how many trees this one's calls are to count; 0 if for none."""
        self._n_trees += 1
        self._forgone -= _SPENT_ON_A_TREE
        if self._n_trees < self._next_counted:
            return 0
        gap = min(math.ceil(_GAP_SHARE * self._n_trees), _WIDEST_GAP)
        self._next_counted = self._n_trees + gap
        return gap

    def note_calls(self, n_calls: int, n_nodes: int) -> None:
        """Count calls on numbers, and change over if that is likely to pay."""
        self._forgone += n_calls * (n_nodes * _SAVED_ON_A_NODE - _SPENT_ON_A_CALL)
        self.is_made |= self._pays()

    def _pays(self) -> bool:
        expected = self._forgone
        if _FIRST_TREES <= self._n_trees < _TREES_IN_A_RUN:
            expected *= _TREES_IN_A_RUN / self._n_trees
        if expected < _MARGIN * _LOADING or time.monotonic() < self._next_look:
            return False
        self._next_look = time.monotonic() + _BETWEEN_LOOKS
        if helpers.has_filled("compile") or self._forgone > _COMPILING:
            return True
        helpers.start("compile", outlives=True)  # a later run gains, if this one is too short
        return False


changeover = Changeover()
