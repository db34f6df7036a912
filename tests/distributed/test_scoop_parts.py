"""The maps without a launcher, and the parts of the launcher that need no processes."""

import functools
import itertools
import random
import threading
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import gate_pset, neat_toolbox, seeds, trees

import deap_neat as dn
from deap_neat.distributed import ownership, scheduling
from deap_neat.distributed.costs import Costs
from deap_neat.distributed.heartbeats import TIMEOUT_VARIABLE, heartbeat_timeout
from deap_neat.distributed.jobs import Job
from deap_neat.kernels import generators, threads
from deap_neat.launch import arguments, hosts, ssh
from deap_neat.launch.messages import Plan, Ports


@pytest.fixture(autouse=True)
def unseeded_numpy(monkeypatch):
    """As in a new process, outside any allocation."""
    bits = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.MT19937())
    for name in "SLURM_NODELIST", "SLURM_NTASKS", "PBS_ENVIRONMENT", "PBS_NP", "PE_HOSTFILE":
        monkeypatch.delenv(name, raising=False)
    yield
    np.random.set_bit_generator(bits)


def test_without_a_launcher():
    assert dn.scoop_map(pow, [2, 3], iter([3, 2, 1])) == [8, 9]
    assert dn.scoop_map(abs, []) == []
    assert dn.scoop_runs(lambda _: random.random(), [5]) == [random.Random(5).random()]
    pset = gate_pset(3)
    evaluator = dn.BitSlicedEvaluator(pset, dn.problems.even_parity(3))
    population = trees(pset, 9)
    assert dn.scoop_map(evaluator, population) == list(map(evaluator, population))


def test_what_could_not_travel_is_no_obstacle_without_a_launcher():
    lock = threading.Lock()
    counter = itertools.count()
    assert dn.scoop_map(lambda _: (lock.locked(), next(counter)), "ab") == [(False, 0), (False, 1)]


def test_only_a_function_that_draws_moves_the_generator():
    def sometimes(i):
        return (random.random(), np.random.rand()) if i > 9 else i

    state = random.getstate()
    first = dn.scoop_map(sometimes, range(12))
    assert dn.scoop_map(sometimes, range(12)) != first
    random.setstate(state)
    assert dn.scoop_map(sometimes, range(5)) == list(range(5))
    assert random.getstate() == state
    assert dn.scoop_map(sometimes, range(12)) == first


@pytest.mark.parametrize("seed", [random.seed, np.random.seed])
def test_either_seed_repeats_numpys_draws(seed):
    def draws(number):
        seed(number)
        return [dn.scoop_map(lambda _: np.random.rand(), range(5)) for _ in range(2)]

    first = draws(1)
    assert first[0] != first[1]
    assert draws(2) != first
    assert draws(1) == first


def test_seeding_that_is_undone_leaves_numpy_following_random():
    def draws():
        random.seed(1)
        return dn.scoop_map(lambda _: np.random.rand(), range(3))

    first = draws()
    with generators.restored():
        generators.seed_all(7)
    assert draws() == first


@pytest.mark.parametrize(
    "make",
    [
        random.Random,
        np.random.RandomState,
        np.random.default_rng,
        lambda seed: np.random.RandomState(np.random.PCG64(seed)),
        lambda seed: np.random.Generator(np.random.Philox(seed)),
        lambda seed: np.random.Generator(np.random.MT19937(seed)),
    ],
)
def test_a_generator_of_the_users_is_moved_only_by_draws(make):
    def draw_if(generator, is_wanted):
        return generator.random() if is_wanted else None

    generator = make(0)
    dn.scoop_map(functools.partial(draw_if, generator), [False] * 3)
    assert generator.random() == make(0).random()
    first, second, third = (
        dn.scoop_map(functools.partial(draw_if, each), [True] * 20)
        for each in (make(1), make(1), make(2))
    )
    assert first == second
    assert len(set(first + third)) == 40


@pytest.mark.parametrize("n", [1, 1024, 1025, 30_000])
def test_each_item_runs_once_and_draws_its_own_number(n):
    ran = []

    def draw_late(i):
        ran.append(i)
        return random.random() if i >= n // 2 else -i - 1

    dn.scoop_map(draw_late, range(n // 2))
    ran.clear()
    assert len(set(dn.scoop_map(draw_late, range(n)))) == n
    assert ran == list(range(n))


def test_a_generator_that_is_given_back_its_state_repeats_its_draws():
    def draws(generator):
        return dn.scoop_map(lambda _: generator.random(), range(3))

    first = np.random.default_rng()
    second = np.random.default_rng()
    second.bit_generator.state = first.bit_generator.state
    assert draws(first) == draws(second)


def test_a_runs_result_depends_on_its_seed_and_not_on_its_place():
    def last_of(seeds):
        generator = np.random.default_rng(0)
        return dn.scoop_runs(lambda _: generator.random(), seeds)[-1]

    assert last_of([-3]) == last_of([1, 2, -3]) != last_of([1])


def test_runs_show_progress_and_report_each_result(capsys):
    seen = []
    expected = random.Random(0).random()
    dn.scoop_runs(abs, [-1, -2], lambda *pair: seen.append((*pair, random.random())), progress=True)
    assert [pair[:2] for pair in seen] == [(-1, 1), (-2, 2)]
    assert seen[0][2] == expected != seen[1][2]
    assert "2/2" in capsys.readouterr().err
    dn.scoop_runs(abs, [1])
    assert capsys.readouterr().err == ""


def test_a_package_that_pip_installed_from_a_folder_is_the_users_own(tmp_path):
    origins = {"mine": ("pip", "dir"), "wheel": ("pip", "archive"), "condas": ("conda", "dir")}
    for name, (installer, kind) in origins.items():
        (record := tmp_path / f"{name}-1.dist-info").mkdir()
        (record / "INSTALLER").write_text(installer)
        (record / "direct_url.json").write_text(f'{{"{kind}_info": {{}}}}')
        (record / "RECORD").write_text(f"{name}.py,,")
        (tmp_path / f"{name}.py").touch()
    assert ownership._installed_from_folders(tmp_path) == {"mine"}


def test_islands_migrate():
    pset = gate_pset(3)
    toolbox = neat_toolbox(pset, lambda tree: (float(len(tree)),), crossover="neat", p_worst=0)
    islands = [trees(pset, 5, depth, depth) for depth in (0, 6, 6)]
    _, logs = dn.eaIslands(islands, toolbox, 1, 0, 2, interval=1, migrants=2)
    assert [sum(len(tree) == 1 for tree in island) for island in islands] == [3, 2, 0]
    assert [log.select("gen") for log in logs] == [[0, 1, 2]] * 3


class ListJob(Job):
    """Each item gives its position, or raises it."""

    def __init__(self, n_items, bad):
        self.n_items = n_items
        self.bad = bad
        self.ran = []

    def chunk(self, items):
        return items

    def compute(self, items):
        assert items.start % self.grain == 0
        self.ran += items
        for item in filter(self.bad.__contains__, items):
            raise KeyError(item)
        return list(items)

    def task_bytes(self, pool):
        return 0

    def item_bytes(self, position):
        return 1

    def deliver(self, pool):
        return self


class ErraticPool:
    """Its workers answer in any order, give chunks back, and get lost."""

    def __init__(self, n_helpers, chance):
        self.mailbox = self
        self.shelf = mock.Mock()
        self.helpers = n_helpers
        self.chance = chance
        self.can_recall = chance.random() < 0.5
        self.origin_works = chance.random() < 0.7
        self.seconds_to_start = chance.choice([0, 0.5])
        self.queued = []
        self.tickets = itertools.count()

    def n_helpers(self):
        return self.helpers

    def open(self):
        pass

    def abort(self):
        pass

    def recall(self, tickets, most):
        pass

    def ship(self, job, items):
        self.queued.append(next(self.tickets))
        return self.queued[-1], mock.Mock(n_bytes=1, result=lambda _: (job.compute(items), 0.01))

    def receive(self, seconds=0):
        self.helpers -= self.helpers > 0 and self.chance.random() < 0.1
        self.chance.shuffle(self.queued)
        n_done = self.chance.randint(0, len(self.queued))
        done, self.queued = self.queued[:n_done], self.queued[n_done:]
        return [(ticket, self.chance.choice([None, b""])) for ticket in done]


@given(seeds, st.integers(1, 300), st.integers(1, 70), st.sets(st.integers(0, 600), max_size=3))
def test_any_schedule_gives_what_map_gives(seed, n_items, n_helpers, bad):
    chance = random.Random(seed)
    job = ListJob(n_items, bad)
    job.costs = Costs(computing=chance.choice([None, 1e-7, 1e-3, 1.0]))
    job.are_long = chance.random() < 0.3
    job.is_steady = chance.random() < 0.3
    job.grain = 1 if job.are_long else chance.randint(1, 4)
    pool = ErraticPool(n_helpers, chance)
    if min(bad, default=n_items) < n_items:
        with pytest.raises(KeyError, match=f"^{min(bad)}$"):
            scheduling.spread(job, pool)
    else:
        assert sum(scheduling.spread(job, pool), []) == list(range(n_items))  # noqa: RUF017
    assert len(set(job.ran)) == len(job.ran)


@pytest.mark.parametrize(
    ("n_workers", "expected"),
    [(None, [4, 2, 1]), (1, [1, 0, 0]), (5, [4, 1, 0]), (11, [6, 3, 2])],
)
def test_workers_are_placed_as_scoop_places_them(n_workers, expected):
    assert list(hosts.place_workers({"a": 4, "b": 2, "c": 1}, n_workers).values()) == expected


def listed(*flags):
    return hosts.listed_hosts(arguments.parse([*map(str, flags), "script.py"]))


def test_hosts_from_a_file_a_list_or_a_pbs_allocation(tmp_path, monkeypatch):
    (tmp_path / "hosts").write_text("# the rack\na 4\n\nb\na 1\n")
    assert listed("--hostfile", tmp_path / "hosts") == {"a": 5, "b": hosts.ONE_A_CORE}
    assert listed("--hosts", "a", "b", "a", "--") == {"a": 2, "b": 1}
    assert listed() == {"127.0.0.1": hosts.ONE_A_CORE}
    (tmp_path / "nodes").write_text("n1\nn1\nn2\n")
    monkeypatch.setenv("PBS_ENVIRONMENT", "PBS_BATCH")
    monkeypatch.setenv("PBS_NODEFILE", str(tmp_path / "nodes"))
    assert listed() == {"n1": 2, "n2": 1}
    assert hosts.needed_hosts(listed(), 2) == {"n1": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no host"), ("-oProxyCommand 1", "not the name of a host"), (None, "cannot be read")],
)
def test_bad_hostfiles(tmp_path, text, message):
    if text is not None:
        (tmp_path / "hosts").write_text(text)
    with pytest.raises(hosts.LaunchError, match=message):
        listed("--hostfile", tmp_path / "hosts")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-n 0 s.py", "at least 1"),
        ("--rsh s.py", "keys unencrypted"),
        ("--backend TCP s.py", "must be ZMQ"),
        ("-b 2 s.py", "one broker"),
        ("--hosts a b s.py", "--hosts takes every word"),
    ],
)
def test_bad_command_lines(words, message, capsys):
    with pytest.raises(SystemExit):
        arguments.parse(words.split())
    assert message in capsys.readouterr().err


def test_the_scripts_own_flags_are_left_to_it():
    options = arguments.parse(["-n", "2", "s.py", "-n", "3", "--", "--hosts"])
    assert (options.n, options.script, options.args) == (2, "s.py", ["-n", "3", "--", "--hosts"])


def test_ssh_keeps_checking_host_keys_and_tunnels_every_port():
    plan = mock.Mock(Plan, host="a", ports=Ports(1, 2, 3, 4), heartbeat_timeout=15)
    command = ssh._ssh(plan, arguments.parse(["--tunnel", "s.py"]))
    assert command[-5:] == [*(f"-R127.0.0.1:{p}:127.0.0.1:{p}" for p in plan.ports), "a"]
    assert "HostKey" not in "".join(command)


@pytest.mark.parametrize("text", ["soon", "0", "nan", "inf"])
def test_a_bad_heartbeat_timeout_is_named(text, monkeypatch):
    monkeypatch.setenv(TIMEOUT_VARIABLE, text)
    with pytest.raises(ValueError, match=TIMEOUT_VARIABLE):
        heartbeat_timeout()


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, np.inf),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "400000 100000"}, 2),
        ("3:cpu,cpuacct:/docker/x", {"cpu,cpuacct/cpu.cfs_quota_us": "50000\n"}, 0.5),
        ("3:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n"}, np.inf),
        (None, {}, np.inf),
    ],
)
def test_a_containers_cpu_quota(tmp_path, membership, files, expected):
    files = files | {"cpu,cpuacct/cpu.cfs_period_us": "100000\n"}
    paths = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    if membership:
        paths["proc/self/cgroup"] = f"4:memory:/other\n{membership}\n"
    for name, text in paths.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert threads.cpu_quota(tmp_path) == expected


def test_the_default_threads_keep_within_the_quota(monkeypatch):
    monkeypatch.setattr(threads.os, "sched_getaffinity", lambda _: range(64), raising=False)
    for quota, expected in (0.5, 1), (2.5, 3), (np.inf, 64):
        monkeypatch.setattr(threads, "cpu_quota", lambda quota=quota: quota)
        assert threads.available_threads() == expected
