"""Running one program over the columns, in arrays that are kept from call to call.

A *pass* runs it once, with one reduction. Linear scaling takes one or two passes to find the lines.
"""

from typing import Any, NamedTuple

import numpy as np

from deap_neat.evaluation.scaling import Lines, Targets, fill_pivots, fit_program, needs_pivots
from deap_neat.kernels.jit import Array, pasted_helper
from deap_neat.machine.columns import Columns
from deap_neat.machine.interpreter import total_of
from deap_neat.machine.programs import Schedule
from deap_neat.machine.reduction import Reduction
from deap_neat.machine.tiles import Task, Workspace, run_tiles


class Pass(NamedTuple):
    """The arrays for running a program with one reduction."""

    task: Task
    workspace: Workspace
    parameters: Array  # 1 x the reduction's parameters: the memory of the task's
    averages: Array  # gets the totals over the weight

    @classmethod
    def of(cls, reduction: Reduction, columns: Columns, capacity: int) -> "Pass":
        """Room for programs of up to `capacity` instructions."""
        parameters = np.zeros((1, reduction.n_parameters))
        task = Task.of(1, reduction, columns, parameters)
        n_slots = len(columns.inputs) + capacity
        workspace = Workspace.of(task, n_slots, capacity, 0, columns.tile_bytes)
        return cls(task, workspace, parameters, np.empty(len(reduction.totals)))


@pasted_helper
def run_pass(schedule: Schedule, pass_: Pass, weight: float) -> int:
    """Fill in the averages and the stores, and return the work done."""
    task = pass_.task
    workspace = pass_.workspace
    task.totals.fill(0)
    layout = workspace.layout[: task.origin + schedule.programs.n_slots]
    in_use = Workspace(layout, workspace.steps, workspace.memory, workspace.tile_bytes)
    first: Any = np.int64(0)  # a literal would have the kernel compiled once more
    executed = run_tiles(schedule, task, in_use, first, task.n_bytes, first, first + 1)
    for k in range(len(pass_.averages)):
        pass_.averages[k] = total_of(task.totals, task.is_float, 0, k) / weight
    return executed


class Scaling(NamedTuple):
    """What finding an individual's least-squares lines takes."""

    targets: Targets
    moments: Reduction
    shifted_moments: Reduction  # of the outputs less the reduction's parameters
    gives_losses: bool  # whether a line's mean squared error is the loss, which spares a last pass


class Fit(NamedTuple):
    """The kernel's form of `Scaling`."""

    targets: Targets
    moments: Pass
    shifted_moments: Pass
    gives_losses: bool
    lines: Lines

    @classmethod
    def of(cls, scaling: Scaling, columns: Columns, capacity: int) -> "Fit":
        return cls(
            scaling.targets,
            Pass.of(scaling.moments, columns, capacity),
            Pass.of(scaling.shifted_moments, columns, capacity),
            scaling.gives_losses,
            Lines.empty(1, scaling.targets),
        )


@pasted_helper
def find_lines(schedule: Schedule, fit: Fit, weight: float) -> int:
    """Fill in `fit.lines`, and return the work done."""
    executed = run_pass(schedule, fit.moments, weight)
    plain = fit.moments.averages
    shifted = plain
    if needs_pivots(plain):
        fill_pivots(plain, fit.shifted_moments.parameters[0])
        executed += run_pass(schedule, fit.shifted_moments, weight)
        shifted = fit.shifted_moments.averages
    fit_program(plain, shifted, fit.targets, fit.lines, 0)
    return executed
