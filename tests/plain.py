"""A plain reading of the rules of neat-GP, on nested tuples and lists: the kernels' oracle.

Where a rule is random, it is given the same stream of numbers as the kernel.
"""

import math
import random

from deap import gp


class Stream:
    """SplitMix64, seeded as the operators seed theirs."""

    def __init__(self):
        self.state = random.getrandbits(63)

    def uniform(self):
        z = self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return ((z ^ z >> 31) >> 11) / 2**53

    def choice(self, items):
        return items[int(self.uniform() * len(items))]


def nested(tree):
    nodes = iter(tree)

    def take():
        node = next(nodes)
        return node, [take() for _ in range(node.arity)]

    return take()


def flat(tree):
    return [tree[0], *(node for child in tree[1] for node in flat(child))]


def shared_structure(a, b):
    """Its size and depth."""
    same = len(a[1]) == len(b[1])
    below = [shared_structure(x, y) for x, y in zip(a[1], b[1], strict=True)] if same else []
    return 1 + sum(size for size, _ in below), 1 + max((depth for _, depth in below), default=0)


def distance(a, b, beta=0.5):
    size, depth = shared_structure(nested(a), nested(b))
    n, d = len(a) + len(b), a.height + b.height + 2
    if n == 2:
        return 0.0
    return beta * ((n - 2 * size) / (n - 2)) + (1 - beta) * ((d - 2 * depth) / (d - 2))


def speciate(trees, species, threshold, beta):
    species = list(species)
    for i, tree in enumerate(trees):
        for j, other in enumerate(trees):
            is_candidate = species[i] is None and species[j] is not None
            if is_candidate and distance(tree, other, beta) <= threshold:
                species[i] = species[j]
        if species[i] is None:
            species[i] = max((s for s in species if s is not None), default=-1) + 1
    return species


def error(individual):
    return individual.fitness.values[0]


def members(population, individual):
    kin = [other for other in population if other.species == individual.species]
    return sorted(kin, key=lambda other: (error(other), len(other)))


def share(population):
    """Shared fitness, by the individuals' ids."""
    return {
        id(each): error(each) * (1 if kin[0] is each else len(kin))
        for each in population
        for kin in [members(population, each)]
    }


def by_shared(individuals, shared):
    return sorted(individuals, key=lambda each: (shared[id(each)], len(each)))


def select_parents(population, p_worst):
    def is_kept(each):
        kin = members(population, each)
        return any(each is other for other in kin[: len(kin) - math.floor(p_worst * len(kin))])

    parents = by_shared(filter(is_kept, population), share(population))
    finite = [error(each) for each in population if math.isfinite(error(each))]
    mean = sum(finite) / max(len(finite), 1)
    return parents, [math.floor(mean / error(p)) if error(p) else len(population) for p in parents]


def matings(species, budgets, n, p_mutation):
    stream, pool, plan = Stream(), [], []
    while len(plan) < n:
        if not pool:
            pool, left = list(range(len(species))), list(budgets)
        first = pool[0] if stream.uniform() < 0.5 else stream.choice(pool)
        if stream.uniform() < p_mutation:
            couple = [first]
        else:
            kin = [p for p in pool if p != first and species[p] == species[first]]
            couple = [first, kin[0] if kin else stream.choice(pool)]
        for parent in couple:
            left[parent] -= 1 / len(couple)
        pool = [p for p in pool if p not in couple or left[p] > 0]
        plan.append(couple)
    return plan


def neat_crossover(a, b, stream):
    chosen = b if stream.uniform() < 0.5 else a
    if len(a[1]) != len(b[1]):
        return chosen
    return chosen[0], [neat_crossover(x, y, stream) for x, y in zip(a[1], b[1], strict=True)]


def replaced(tree, index, nodes):
    return [*tree[:index], *nodes, *tree[tree.searchSubtree(index).stop :]]


def subtree_crossover(a, b, stream):
    cut, donor = stream.choice(range(len(a))), stream.choice(range(len(b)))
    return replaced(a, cut, b[b.searchSubtree(donor)]), replaced(b, donor, a[a.searchSubtree(cut)])


def mutation(tree, pset, stream):
    def grow(levels):
        node = stream.choice(pset.terminals[object] + pset.primitives[object] * (levels > 1))
        return node, [grow(levels - 1) for _ in range(node.arity)]

    cut = stream.choice(range(len(tree)))
    return replaced(tree, cut, flat(grow(3)))


def vary(parents, budgets, n, p_mutation, pset, crossover, max_depth):
    plan = matings([parent.species for parent in parents], budgets, n, p_mutation)
    stream, children = Stream(), []
    for couple in plan:
        a, b = parents[couple[0]], parents[couple[-1]]
        if len(couple) == 1:
            child = mutation(a, pset, stream)
        elif crossover == "neat":
            child = flat(neat_crossover(nested(a), nested(b), stream))
        else:
            child = subtree_crossover(a, b, stream)[0]
        children.append(child if gp.PrimitiveTree(child).height < max_depth else list(a))
    return children


def survive(parents, offspring, p_worst):
    shared, n = share(parents + offspring), math.floor(p_worst * len(parents))
    kept = by_shared(parents, shared)[: len(parents) - n] + by_shared(offspring, shared)[:n]
    return [each for each in parents + offspring if any(each is other for other in kept)]
