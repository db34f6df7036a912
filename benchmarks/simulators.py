"""Small simulators that call a rule at each step, compiled with numba."""

import math

import numba
import numpy as np

N_JOBS = 10
N_STEPS = 50
SECONDS_PER_STEP = 0.1
MAX_TORQUE = 4.0
GRAVITY = 10.0
N_ITEMS = 60
N_DAYS = 100
LOST_SALE = 9.0
MAX_ORDER = 10.0
N_CUSTOMERS = 20
N_MOVES = 200
WIDTH = 6
HEIGHT = 6
FULL_ROW = 2**WIDTH - 1
ONES = np.bitwise_count(np.arange(FULL_ROW + 1)).astype(np.int64)
#: Pieces x two ways to turn one x its lower and upper row.
PIECES = np.array(
    [[(3, 3), (3, 3)], [(7, 2), (2, 7)], [(3, 6), (6, 3)], [(7, 1), (4, 7)], [(3, 1), (2, 3)]]
)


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


def random_items(generator, n):
    """Streams x items: sizes, for bins that hold 1."""
    return np.clip(0.45 * generator.weibull(3, (n, N_ITEMS)), 0.01, 1)


@numba.njit
def wasted_room(rule, streams):
    """Each item goes to the bin, open or new, for which the rule is least. The result is the share
    of the bins' room that stays empty."""
    total = 0.0
    for items in streams:
        rooms = np.ones(len(items))
        n_bins = 0
        for item in items:
            chosen = n_bins
            least = np.inf
            for k in range(n_bins + 1):
                if rooms[k] >= item:
                    value = rule(item, rooms[k], rooms[k] - item)
                    if value < least:
                        chosen = k
                        least = value
            rooms[chosen] -= item
            n_bins = max(n_bins, chosen + 1)
        total += rooms[:n_bins].mean()
    return total / len(streams)


def random_demands(generator, n):
    """Shops x days: demand, about a level that drifts."""
    levels = 1 + 0.6 * np.sin(np.arange(N_DAYS) / 8 + generator.uniform(0, 7, (n, 1)))
    return generator.gamma(6, levels / 6)


@numba.njit
def stock_cost(rule, shops):
    """The rule says how much to order, to come in two days. A lost sale costs nine times what a
    night on the shelf does."""
    total = 0.0
    for demands in shops:
        stock = due_next = due_later = forecast = 1.0
        for demand in demands:
            stock += due_next
            due_next = due_later
            total += LOST_SALE * max(demand - stock, 0.0) + max(stock - demand, 0.0)
            stock = max(stock - demand, 0.0)
            forecast += 0.3 * (demand - forecast)
            order = rule(stock, due_next, demand, forecast)
            due_later = min(order, MAX_ORDER) if order > 0 else 0.0
    return total / shops.size


def random_customers(generator, n):
    """Maps x customers x each one's two coordinates and demand. The depot is at the origin."""
    return generator.uniform([-1, -1, 0.05], [1, 1, 0.35], (n, N_CUSTOMERS, 3))


@numba.njit
def route_length(rule, maps):
    """A van goes to the customer for whom the rule is least, or home if it can serve none."""
    total = 0.0
    for customers in maps:
        is_served = np.zeros(len(customers), np.bool_)
        x = y = 0.0
        load = 1.0
        while not is_served.all():
            chosen = -1
            least = np.inf
            for k in range(len(customers)):
                there_x, there_y, demand = customers[k]
                if not is_served[k] and demand <= load:
                    distance = math.hypot(there_x - x, there_y - y)
                    value = rule(distance, math.hypot(there_x, there_y), demand, load)
                    if value < least or chosen < 0:
                        chosen = k
                        least = value
            there_x, there_y, demand = customers[chosen] if chosen >= 0 else np.zeros(3)
            total += math.hypot(there_x - x, there_y - y)
            x = there_x
            y = there_y
            load = load - demand if chosen >= 0 else 1.0
            is_served[chosen] |= chosen >= 0
        total += math.hypot(x, y)
    return total / len(maps)


def random_pieces(generator, n):
    """Games x moves: rows of PIECES."""
    return generator.integers(len(PIECES), size=(n, N_MOVES))


@numba.njit
def _drop(board, piece, shift):
    """Let a piece fall on the board, whose rows are bit masks. Returns where it lands."""
    level = len(board) - 2
    while level and not (board[level - 1] & piece[0] << shift or board[level] & piece[1] << shift):
        level -= 1
    board[level] |= piece[0] << shift
    board[level + 1] |= piece[1] << shift
    for row in level + 1, level:
        if board[row] == FULL_ROW:
            board[row:-1] = board[row + 1 :]
            board[-1] = 0
    return level


@numba.njit
def _shape_of(board):
    """The board's height, its holes, and the steps between neighbouring columns."""
    covered = height = holes = steps = 0
    for row in board[::-1]:
        covered |= row
        height += covered > 0
        holes += ONES[covered & ~row]
        steps += ONES[(covered ^ covered >> 1) & FULL_ROW >> 1]
    return height, holes, steps


@numba.njit
def moves_survived(rule, games):
    """Falling blocks. Each piece goes where the rule is least, until the board is full."""
    total = 0
    for pieces in games:
        board = np.zeros(HEIGHT + 2, np.int64)
        trial = board.copy()
        for piece in pieces:
            chosen = (0, 0)
            least = np.inf
            for turn in range(PIECES.shape[1]):
                shape = PIECES[piece, turn]
                for shift in range(WIDTH):
                    if (shape[0] | shape[1]) << shift <= FULL_ROW:
                        trial[:] = board
                        level = _drop(trial, shape, shift)
                        height, holes, steps = _shape_of(trial)
                        value = rule(float(level), float(height), float(holes), float(steps))
                        if value < least:
                            chosen = turn, shift
                            least = value
            _drop(board, PIECES[piece, chosen[0]], chosen[1])
            if board[HEIGHT]:
                break
            total += 1
    return total / len(games)
