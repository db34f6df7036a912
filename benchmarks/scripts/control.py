"""A pendulum's swing-up, with most of the time in its physics, on a pool of two processes."""

import math
import multiprocessing

import stock

STARTS = stock.generator.uniform([-math.pi, -1], [math.pi, 1], (4, 2)).tolist()
N_STEPS = 50
N_SUBSTEPS = 50
SECONDS = 0.1 / N_SUBSTEPS
pset = stock.pset_of(3, *stock.ARITHMETIC, (min, 2), (max, 2))
toolbox = stock.toolbox_of(pset)


def evaluate(individual):
    """How far below the top it is, on average."""
    rule = toolbox.compile(expr=individual)
    total = 0.0
    for angle, speed in STARTS:
        for _ in range(N_STEPS):
            torque = min(4.0, max(-4.0, rule(math.sin(angle), math.cos(angle), speed)))
            for _ in range(N_SUBSTEPS):
                speed += (10 * math.sin(angle) + torque - 0.05 * speed * abs(speed)) * SECONDS
                angle += speed * SECONDS
            total += (1 - math.cos(angle)) / 2
    return (total / (N_STEPS * len(STARTS)),)


def pooled(function, items):
    """The workers are forked once the toolbox is complete."""
    if not pools:
        pools.append(multiprocessing.get_context("fork").Pool(2))
    return pools[0].map(function, items)


pools = []
toolbox.register("evaluate", evaluate)
toolbox.register("map", pooled)
stock.run(toolbox, pset, 100, screening=True)
pools[0].terminate()
