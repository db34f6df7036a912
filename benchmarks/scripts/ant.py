"""An ant on a torus with scattered food. The tree is a routine without arguments."""

import functools

import stock

SIDE = 32
MOVES = 600
FOOD = {(k * k // 40 % SIDE, k % SIDE) for k in range(1, 100) if k % 7}


class Ant:
    def run(self, routine, n_moves):
        """The food that is left."""
        self.food = set(FOOD)
        self.place = 0, 0
        self.heading = 0, 1
        self.n_moves = n_moves
        while self.n_moves > 0:
            routine()
        return len(self.food)

    def ahead(self):
        return tuple((a + b) % SIDE for a, b in zip(self.place, self.heading, strict=True))

    def forward(self):
        if self.n_moves > 0:
            self.place = self.ahead()
            self.food.discard(self.place)
        self.n_moves -= 1

    def turn(self, sign):
        self.heading = sign * self.heading[1], -sign * self.heading[0]
        self.n_moves -= 1


def if_food_ahead(yes, no):
    return lambda: yes() if ant.ahead() in ant.food else no()


def both(first, second):
    return lambda: (first(), second())


ant = Ant()
pset = stock.pset_of(0, (if_food_ahead, 2), (both, 2), has_constants=False)
pset.addTerminal(ant.forward)
pset.addTerminal(functools.partial(ant.turn, 1), name="left")
pset.addTerminal(functools.partial(ant.turn, -1), name="right")
toolbox = stock.toolbox_of(pset)
toolbox.register("evaluate", lambda tree: (ant.run(toolbox.compile(expr=tree), MOVES),))
stock.run(toolbox, pset, 200)
