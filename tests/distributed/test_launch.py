"""How the launcher finds its hosts, and what a script may count on under it."""

import os
import resource
import socket

import pytest
from launching import SCRIPTS
from support import python

from deap_neat.launch import arguments, hosts
from deap_neat.launch.descriptors import reserve_descriptors
from deap_neat.launch.hosts import ONE_A_CORE, LaunchError


@pytest.fixture(autouse=True)
def outside_any_job(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("SLURM_", "PBS_", "PE_HOSTFILE", "NSLOTS")):
            monkeypatch.delenv(name)


@pytest.fixture
def job(monkeypatch, tmp_path):
    """Sets a job's variables. No program is on the PATH but those put in `tmp_path`."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return set_variables


@pytest.fixture
def hostfile(tmp_path):
    def write(contents):
        (tmp_path / "hosts").write_bytes(contents)
        return tmp_path / "hosts"

    return write


def options(*flags):
    return arguments.parse([*map(str, flags), "script.py"])


def listed(*flags):
    return hosts.listed_hosts(options(*flags))


@pytest.mark.parametrize(
    "contents",
    [
        b"node01 16\nnode02\n",
        b"  node01 16\n\tnode02",
        b"\xef\xbb\xbfnode01\t16 \r\n\r\nnode02\r\n",
        b"# 2 in M\xfcnchen\nnode01 16# of 32\n  # node03 8\nnode02 # has 512 GB\n",
        b"node01 slots=16 max_slots=32\nnode02\n",
        b"node01 cpu = 10\nnode02\nnode01 6\n",
    ],
)
def test_a_hostfile_reads_like_a_clean_one(hostfile, contents):
    found = listed("--hostfile", hostfile(contents))
    assert list(found.items()) == [("node01", 16), ("node02", ONE_A_CORE)]


@pytest.mark.parametrize("name", ["me@node-1.example.org", "10.0.0.2", "::1", "fe80::2%eth0"])
def test_a_host_is_a_name_or_an_address(hostfile, name):
    assert listed("--hostfile", hostfile(f"{name} 2".encode())) == {name: 2}


@pytest.mark.parametrize(
    "line", ["b -2", "b 0", "b 2.5", "b four", "b c2", "b 2 4", "b mem=512", "b:4", "b,4", "-b 1"]
)
def test_a_malformed_line_is_refused_with_its_number(hostfile, line):
    with pytest.raises(LaunchError, match=r"hosts, line 3: .* is not"):
        listed("--hostfile", hostfile(f"a 1\n\n{line}\n".encode()))


@pytest.mark.parametrize("variable", ["SLURM_NTASKS", "PBS_NP", "NSLOTS"])
def test_the_size_of_a_job_counts_only_where_no_host_is_named(job, hostfile, variable):
    job(**{variable: 3})
    assert listed() == {"127.0.0.1": 3}
    assert listed("--hosts", "a", "b", "--") == {"a": 1, "b": 1}
    assert listed("--hostfile", hostfile(b"a 8")) == {"a": 8}


def test_a_slurm_job_has_a_worker_for_each_cpu(job):
    job(SLURM_NODELIST="a", SLURM_NTASKS=1, SLURM_TASKS_PER_NODE=1, SLURM_CPUS_PER_TASK=32)
    assert listed() == {"a": 32}
    job(SLURM_NODELIST="a,b,c", SLURM_TASKS_PER_NODE="2(x2),1", SLURM_CPUS_PER_TASK=4)
    assert listed() == {"a": 8, "b": 8, "c": 4}
    job(SLURM_TASKS_PER_NODE="2,1")
    with pytest.raises(LaunchError, match="SLURM_TASKS_PER_NODE is '2,1', but the job has 3"):
        listed()


def test_an_sge_job_has_a_worker_for_each_slot(job, hostfile):
    job(PE_HOSTFILE=hostfile(b"a 4 all.q@a UNDEFINED\nb 2 all.q@b 0,0:0,1\n"), NSLOTS=6)
    assert listed() == {"a": 4, "b": 2}


@pytest.mark.processes
def test_a_range_of_hosts_needs_scontrol(job, hostfile, tmp_path):
    job(SLURM_NODELIST="n[1-2]", SLURM_TASKS_PER_NODE="3(x2)")
    with pytest.raises(LaunchError, match="scontrol is needed"):
        listed()
    (tmp_path / "scontrol").write_text("#!/bin/sh\necho n1; echo n2")
    (tmp_path / "scontrol").chmod(0o755)
    assert listed() == {"n1": 3, "n2": 3}
    assert listed("--hostfile", hostfile(b"n[1-2] 5")) == {"n1": 5, "n2": 5}


def test_every_name_of_this_machine_is_local(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "here")
    monkeypatch.setattr(socket, "getfqdn", lambda: "here.example.org")
    names = ["here", "HERE", "here.example.org", "localhost", "here.example.com"]
    assert hosts.remote_hosts(names, options()) == {"here.example.com"}


@pytest.fixture
def usual_limit():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_the_limit_on_open_files_is_raised_or_named(usual_limit):
    reserve_descriptors(n_hosts=10, n_workers=1000)
    assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 2020
    with pytest.raises(LaunchError, match="ulimit -Hn"):
        reserve_descriptors(n_hosts=10, n_workers=2**31)


@pytest.mark.processes
def test_signals_pools_open_files_and_exit_handlers_work_as_in_plain_python(tmp_path):
    script = SCRIPTS / "ordinary_python.py"
    done = python("-m", "deap_neat.launch", "-n", 3, script, cwd=tmp_path, timeout=120)
    assert done.stderr == ""
    assert done.stdout.splitlines() == ["SIGUSR1 SIGUSR2", "Square(area=25) Square(area=9)"]
    assert sorted(map(int, (tmp_path / "log").read_text().split())) == list(range(60))
    assert len(list(tmp_path.glob("*.exited"))) == 3
