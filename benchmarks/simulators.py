"""Two small simulators that call a rule at each step, compiled with numba."""

import math

import numba
import numpy as np

N_JOBS = 10
N_STEPS = 50
SECONDS_PER_STEP = 0.1
MAX_TORQUE = 4.0
GRAVITY = 10.0


def random_shops(generator, n):
    """Shops x jobs x each job's duration, due date and weight."""
    durations = generator.uniform(0.1, 1, (n, N_JOBS))
    due_dates = generator.uniform(0.1, 0.7, (n, N_JOBS)) * durations.sum(axis=1, keepdims=True)
    return np.stack([durations, due_dates, generator.choice([1.0, 2.0, 4.0], (n, N_JOBS))], axis=2)


@numba.njit
def mean_tardiness(rule, shops):
    """One machine takes the waiting job for which the rule is least. Tardiness is weighted."""
    total = 0.0
    for jobs in shops:
        waiting = list(range(len(jobs)))
        now = 0.0
        while waiting:
            chosen = waiting[0]
            least = np.inf
            for job in waiting:
                value = rule(jobs[job, 0], jobs[job, 1], jobs[job, 2], now)
                if value < least:
                    chosen = job
                    least = value
            waiting.remove(chosen)
            now += jobs[chosen, 0]
            total += jobs[chosen, 2] * max(now - jobs[chosen, 1], 0.0)
    return total / len(shops)


def random_starts(generator, n):
    """Starts x the angle from upright, and its speed."""
    return generator.uniform([-math.pi, -1], [math.pi, 1], (n, 2))


@numba.njit
def pendulum_score(rule, starts):
    """The mean height, from 0 to 1, of a pendulum whose motor is too weak to lift it at once."""
    total = 0.0
    for start in starts:
        angle = start[0]
        speed = start[1]
        for _ in range(N_STEPS):
            torque = rule(math.sin(angle), math.cos(angle), speed)
            torque = 0.0 if math.isnan(torque) else min(max(torque, -MAX_TORQUE), MAX_TORQUE)
            speed += (GRAVITY * math.sin(angle) + torque) * SECONDS_PER_STEP
            angle += speed * SECONDS_PER_STEP
            total += (1 + math.cos(angle)) / 2
    return total / (N_STEPS * len(starts))
