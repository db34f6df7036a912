"""Launches on several hosts, which are network namespaces. SCOOP's own launcher listens on every
interface, so it runs only inside them."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import namespaces
import psutil
import pytest
from launching import (
    ALL_MODES,
    EVOLVE,
    MISHAPS,
    SCRIPTS,
    check_like_one_process,
    eventually,
    impatient,
    one_process,
)
from support import ROOT

pytestmark = pytest.mark.processes
OUTSIDER = SCRIPTS / "outsider.py"
SECRET = b"must not be readable"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture
def cluster(tmp_path):
    try:
        with namespaces.Cluster(4, tmp_path) as made:
            yield made
    except namespaces.Unavailable as error:
        pytest.skip(str(error))


def run(command, **variables):
    return subprocess.run(command, env=impatient(**variables), timeout=120, **PIPES)


def on_hosts(cluster, n, *arguments):
    return cluster.launch("--hosts", *cluster.hosts[:n], "--", *arguments)


def is_empty(cluster):
    return eventually(lambda: not any(map(cluster.processes, cluster.hosts)))


def test_four_hosts_give_the_one_process_result(cluster, tmp_path):
    (tmp_path / "hosts").write_text("".join(f"{host} 1\n" for host in cluster.hosts))
    done = run(cluster.launch("--hostfile", tmp_path / "hosts", EVOLVE, ALL_MODES, tmp_path))
    assert (done.returncode, done.stderr) == (0, "")
    check_like_one_process(done.stdout, tmp_path, 4)
    assert is_empty(cluster)


@pytest.mark.parametrize(("fate", "first"), [("killed", "evaluator"), ("cut off", "simulation")])
def test_a_host_is_lost_halfway_through_each_kind_of_run(cluster, tmp_path, fate, first):
    modes = [first, "islands", "runs"]
    for mode in modes:
        (tmp_path / f"{mode}.trap").write_text(str(one_process()[mode].n_evaluations // 2))
    command = on_hosts(cluster, 4, EVOLVE, ",".join(modes), tmp_path)
    with subprocess.Popen(command, env=impatient(), **PIPES) as launch:
        try:
            for mode in modes:
                assert eventually((tmp_path / f"{mode}.trapped").is_symlink, 60)
                worker = int(os.readlink(tmp_path / f"{mode}.trapped"))
                [host] = [host for host in cluster.hosts if worker in cluster.processes(host)]
                cluster.kill(host) if fate == "killed" else cluster.set_link(host, "down")
            output, errors = launch.communicate(timeout=60)
        finally:
            launch.kill()
    assert launch.returncode == 0, errors
    assert output.splitlines() == [one_process()[mode].line for mode in modes]
    assert all(f"on {host} was lost" in errors for host in cluster.hosts[1:])
    assert is_empty(cluster)


def test_the_first_host_runs_the_script_and_its_status_and_all_output_come_back(cluster):
    hosts = cluster.hosts[1:3]
    done = run(cluster.launch("--hosts", *hosts, "--", MISHAPS, "talk", "status"))
    assert done.returncode == 7
    assert "out of a worker" in done.stdout
    assert "error of a worker" in done.stderr
    assert is_empty(cluster)


@pytest.mark.parametrize("lost", ["launcher", "first host"])
def test_no_process_outlives_the_launcher_or_the_scripts_host(cluster, lost):
    command = cluster.launch("--hosts", *cluster.hosts[1:3], "--", MISHAPS, "hang")
    with subprocess.Popen(command, env=impatient(), **PIPES) as launch:
        assert [launch.stdout.readline(), launch.stdout.readline()] == ["hanging\n"] * 2
        launch.kill() if lost == "launcher" else cluster.set_link(cluster.hosts[1], "down")
        assert is_empty(cluster)
        if lost == "first host":
            assert launch.wait() == 1
            assert f"{cluster.hosts[1]}, which ran the script, was lost" in launch.stderr.read()


def test_unreachable_hosts_are_named_before_the_script_begins(cluster):
    for host in cluster.hosts[2:]:
        cluster.set_link(host, "down")
    done = run(on_hosts(cluster, 4, MISHAPS, "status"))
    assert done.returncode == 1
    assert [f"{host} cannot be used" in done.stderr for host in cluster.hosts] == [0, 0, 1, 1]
    assert is_empty(cluster)


def test_a_host_with_other_versions_is_named(cluster, tmp_path):
    odd = cluster.hosts[1]
    (tmp_path / "deap-0.9.dist-info").mkdir()
    (tmp_path / "deap-0.9.dist-info/METADATA").write_text("Name: deap\nVersion: 0.9\n")
    (tmp_path / "prolog").write_text(
        f"if ip address | grep -q {odd}/; then export PYTHONPATH={tmp_path}; fi"
    )
    flags = ["--prolog", tmp_path / "prolog", "--hosts", *cluster.hosts[:2]]
    done = run(cluster.launch(*flags, "--", MISHAPS, "status"))
    assert done.returncode == 1
    assert f"{odd} has deap 0.9 instead of 1." in done.stderr


def test_the_sbatch_script_finds_the_hosts_of_its_allocation(cluster, tmp_path):
    (tmp_path / "scontrol").write_text(f"#!/bin/sh\nprintf '%s\\n' {' '.join(cluster.hosts[:2])}")
    flags = f"--external-hostname {cluster.hosts[0]}"
    (tmp_path / "python").write_text(
        f'#!/bin/sh\nmodule="$1 $2"; shift 2; exec {sys.executable} $module {flags} "$@"'
    )
    for name in "scontrol", "python":
        (tmp_path / name).chmod(0o755)
    enter = cluster.python(cluster.hosts[0])[:-1]
    done = run(
        [*enter, "bash", ROOT / "examples/cluster.sbatch", MISHAPS, "namespaces"],
        PATH=f"{tmp_path}:{os.environ['PATH']}",
        SLURM_NODELIST="node[1-2]",
        SLURM_TASKS_PER_NODE="2,1",
        SLURM_NTASKS="3",
        HOSTS="2",
    )
    assert (done.returncode, done.stdout) == (0, "2 hosts\n")
    assert f"{cluster.hosts[0]}: 2 of 3 workers" in done.stderr


def listening_ports(pid):
    """Of the process's namespace, which psutil would not look into."""
    tables = (Path(f"/proc/{pid}/net/{name}").read_text() for name in ("tcp", "tcp6"))
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    return [int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"]


def capture(cluster):
    command = cluster.python(cluster.hosts[1], OUTSIDER, "capture", 100_000)
    captured = subprocess.run(command, capture_output=True, check=True).stdout
    assert len(captured) >= 100_000
    return captured


def test_without_the_key_nothing_is_run_read_or_disturbed(cluster, tmp_path):
    recorder = tmp_path / "recording ssh"  # so that the test knows which keys to look for
    recorder.write_text(f'#!/bin/bash\nexec {cluster.ssh} "$@" < <(tee {tmp_path}/orders)')
    recorder.chmod(0o755)
    flags = ["--ssh-executable", recorder, "--hosts", *cluster.hosts[:2]]
    command = cluster.launch(*flags, "--", MISHAPS, "pass_secrets")
    with subprocess.Popen(command, stdin=subprocess.PIPE, **PIPES) as launch:
        assert launch.stdout.readline() == "passing\n"
        plan = json.loads((tmp_path / "orders").read_text().splitlines()[0])
        keys = plan[4]
        for host in cluster.hosts[:2]:
            for process in map(psutil.Process, cluster.processes(host)):
                visible = " ".join([*process.cmdline(), *process.environ().values()])
                assert not any(key in visible for key in keys)
        assert listening_ports(cluster.processes(cluster.hosts[1])[0]) == []
        ports = listening_ports(launch.pid)
        assert len(ports) == 4
        for host, address in (cluster.hosts[3], cluster.hosts[0]), (cluster.hosts[0], "127.0.0.1"):
            arguments = "connect", tmp_path / "ran", keys[0], address, *ports
            assert run(cluster.python(host, OUTSIDER, *arguments)).stdout == "0\n"
        captured = capture(cluster)
        assert launch.communicate("\n", 60) == ("undisturbed\n", "")
    assert not (tmp_path / "ran").exists()
    assert [word for word in (SECRET, b"scoop", b"deap_neat") if word in captured] == []


def stock_scoop(cluster, tmp_path, counts, *arguments):
    if sys.version_info >= (3, 15):
        pytest.skip("SCOOP's own workers call `load_module`, which Python 3.15 lacks")
    (tmp_path / "hosts").write_text(f"127.0.0.1 {counts}\n{cluster.hosts[1]} {counts}\n")
    return cluster.launch("-q", "--hostfile", tmp_path / "hosts", *arguments, module="scoop")


def output_of(command, tmp_path, **variables):
    """Through a file, since SCOOP's launcher leaves processes that would hold a pipe open."""
    with open(tmp_path / "out", "w") as out:
        subprocess.run(command, stdout=out, env=impatient(**variables), timeout=60, check=True)
    return (tmp_path / "out").read_text()


def test_under_scoops_launcher_a_capture_does_show_the_payload(cluster, tmp_path):
    command = stock_scoop(cluster, tmp_path, 1, MISHAPS, "pass_secrets")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launch:
        assert launch.stdout.readline() == b"passing\n"
        assert SECRET in capture(cluster)
        cluster.kill(cluster.hosts[0])


def test_under_scoops_launcher_a_hostfile_needs_no_counts(cluster, tmp_path):
    if os.cpu_count() > 8:
        pytest.skip("SCOOP would start a worker for each core, twice over")
    command = stock_scoop(cluster, tmp_path, "", EVOLVE, ALL_MODES, tmp_path)
    check_like_one_process(output_of(command, tmp_path), tmp_path, 2)


def test_under_scoops_launcher_a_long_item_runs_once_and_a_dead_workers_again(cluster, tmp_path):
    command = stock_scoop(cluster, tmp_path, 1, MISHAPS, "slow", "kill_busy")
    lines = output_of(command, tmp_path).splitlines()
    assert sorted(lines) == [*(f"ran {i}" for i in range(8)), "survived"]


def test_under_scoops_launcher_the_origin_outlives_the_broker(cluster, tmp_path):
    command = stock_scoop(cluster, tmp_path, 1, MISHAPS, "scoops_own_interface", "kill_idle")
    assert output_of(command, tmp_path) == "survived\n"


def test_one_file_uses_scoop():
    users = [
        path.name
        for path in (ROOT / "deap_neat").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        and (getattr(node, "module", None) or node.names[0].name).split(".")[0] == "scoop"
    ]
    assert set(users) == {"scoop_internals.py"}
