"""A rule that picks the next of the waiting jobs, in a simulator that mostly calls the rule."""

import stock

SHOPS = stock.generator.uniform([0.1, 1, 1], [1, 12, 4], (3, 40, 3)).tolist()
pset = stock.pset_of(4, *stock.ARITHMETIC, (min, 2), (max, 2))
toolbox = stock.toolbox_of(pset)


def evaluate(individual):
    """The mean weighted tardiness."""
    rule = toolbox.compile(expr=individual)
    total = 0.0
    for jobs in SHOPS:
        waiting = list(jobs)
        now = 0.0
        while waiting:
            priorities = [rule(duration, due, weight, now) for duration, due, weight in waiting]
            duration, due, weight = waiting.pop(priorities.index(min(priorities)))
            now += duration
            total += weight * max(now - due, 0)
    return (total / len(SHOPS),)


toolbox.register("evaluate", evaluate)
stock.run(toolbox, pset, 100, screening=True)
