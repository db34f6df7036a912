"""The launcher's own process: it runs the broker, starts the agents, and watches over the run."""

import contextlib
import json
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable

import zmq

from deap_neat.distributed import scoop_internals
from deap_neat.distributed.heartbeats import TIMEOUT_VARIABLE, heartbeat_timeout, send_heartbeats
from deap_neat.launch import curve, hosts
from deap_neat.launch.agent import EXIT_SECONDS, GRACE
from deap_neat.launch.arguments import Options
from deap_neat.launch.descriptors import reserve_descriptors
from deap_neat.launch.hosts import LaunchError
from deap_neat.launch.messages import (
    GO,
    WARNING_SIGNALS,
    Ended,
    Hello,
    Plan,
    Ports,
    Start,
    worker_name,
)
from deap_neat.launch.ssh import AgentProcess
from deap_neat.launch.versions import differences

_THREAD_LIMITS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"
#: Python can take minutes to start from a busy network drive. In heartbeat timeouts.
_START_UP_TIMEOUTS = 12
_POLL_MILLISECONDS = 50
_PROBE_SECONDS = 0.5
#: For the workers to exit, and for ssh to pass on the last output.
_FAREWELL_SECONDS = EXIT_SECONDS + 5.0


def tell(message: str) -> None:
    """Print a message of the launcher's."""
    sys.stderr.write(f"deap_neat.launch: {message}\n")
    sys.stderr.flush()


class _Interrupted(Exception):
    """A signal came before the script began."""


class Launch:
    """One run of a script."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._listed = hosts.needed_hosts(hosts.listed_hosts(options), options.n)
        self._first_host = next(iter(self._listed))
        self._remote = hosts.remote_hosts(self._listed, options)
        try:
            self._timeout = heartbeat_timeout()
        except ValueError as error:
            raise LaunchError(error) from error
        self._agents: dict[str, AgentProcess] = {}
        self._hellos: dict[str, Hello] = {}
        self._lost_hosts: dict[str, str] = {}  # with the reason
        self._ended: dict[str, Ended] = {}  # by the worker's name
        self._signals: list[signal.Signals] = []
        self._warnings: list[signal.Signals] = []  # not yet passed on to the script
        self._next_probe = 0.0
        self._is_running = False
        self._broker = scoop_internals.Broker(self._on_lost_worker)
        self._broker_thread = threading.Thread(target=self._broker.run, daemon=True)
        self._reports: curve.Socket = self._broker.tasks.context.socket(zmq.ROUTER)
        self._reports.setsockopt(zmq.ROUTER_MANDATORY, 1)

    def run(self) -> int:
        """Returns the status to exit with. Raises a `LaunchError` if the script cannot finish."""
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, lambda got, _: self._signals.append(signal.Signals(got)))
        for number in WARNING_SIGNALS:
            signal.signal(number, lambda got, _: self._warnings.append(signal.Signals(got)))
        try:
            self._start_agents()
            self._check_versions()
            self._start_workers()
            return self._supervise()
        except _Interrupted:
            return 128 + self._signals[0]
        finally:
            self._stop()

    def _start_agents(self) -> None:
        reserve_descriptors(len(self._listed), n_workers=len(self._listed))  # one each, at least
        is_open = self._remote and not self._options.tunnel
        server = curve.Server(
            self._reports.context, curve.EVERY_INTERFACE if is_open else curve.LOOPBACK
        )
        ports = self._listen(server)
        self._broker_thread.start()
        external_name = self._options.external_hostname or socket.gethostname()
        environment = self._worker_environment()
        for host in self._listed:
            is_remote = host in self._remote
            plan = Plan(
                host=host,
                is_remote=is_remote,
                launcher=external_name if is_remote and is_open else curve.LOOPBACK,
                ports=ports,
                keys=server.client_keys,
                heartbeat_timeout=self._timeout,
                script=self._options.script,
                arguments=self._options.args,
                environment=environment,
                nice=self._options.nice,
                profile=self._options.profile,
            )
            self._agents[host] = AgentProcess(plan, self._options)
        self._await("did not answer", lambda: self._listed.keys() - self._hellos.keys())

    def _listen(self, server: curve.Server) -> Ports:
        origin_port = server.listen(self._broker.tasks)
        send_heartbeats(self._broker.tasks, self._timeout)  # on the port that is bound next
        if self._remote:
            send_heartbeats(self._reports, self._timeout)
        return Ports(
            workers=server.listen(self._broker.tasks),
            origin=origin_port,
            broadcasts=server.listen(self._broker.broadcasts),
            agents=server.listen(self._reports),
        )

    def _worker_environment(self) -> dict[str, str]:
        defaults = dict.fromkeys(_THREAD_LIMITS, "1")
        # With one hash seed, a set of strings has one order on every worker.
        defaults["PYTHONHASHSEED"] = str(random.SystemRandom().randrange(1, 2**32))
        defaults[TIMEOUT_VARIABLE] = str(self._timeout)
        return {name: os.environ.get(name, value) for name, value in defaults.items()}

    def _check_versions(self) -> None:
        wanted = self._hellos[self._first_host].versions
        complaints = [
            f"{host} has {', '.join(found)}"
            for host in self._listed
            if (found := differences(self._hellos[host].versions, wanted))
        ]
        if complaints:
            raise LaunchError(
                f"every host needs the versions that {self._first_host} has. "
                + "; ".join(complaints)
            )

    def _start_workers(self) -> None:
        capacities = {
            host: self._hellos[host].n_cores if count == hosts.ONE_A_CORE else count
            for host, count in self._listed.items()
        }
        placed = hosts.place_workers(capacities, self._options.n)
        reserve_descriptors(len(placed), sum(placed.values()))
        host_of: dict[str, str] = {}  # by the worker's name
        for host, count in placed.items():
            numbers = list(range(len(host_of), len(host_of) + count))
            self._agents[host].order(Start(numbers, sum(placed.values())))
            host_of |= {worker_name(host, number): host for number in numbers}
            if self._options.verbose:
                tell(f"{host}: {count} of {sum(placed.values())} workers")

        def hosts_not_ready() -> set[str]:
            for name, ended in self._ended.items():
                self._lost_hosts.setdefault(host_of[name], f"{name} {_describe(ended)}")
            return {host_of[name] for name in host_of.keys() - self._broker.workers}

        self._await("did not get its workers connected", hosts_not_ready)
        self._is_running = True
        self._agents[self._first_host].order(GO)

    def _await(self, complaint: str, hosts_not_ready: Callable[[], set[str]]) -> None:
        """Wait until each host is ready or has failed, and name all that have failed."""
        seconds = _START_UP_TIMEOUTS * self._timeout
        deadline = time.monotonic() + seconds
        while waiting := hosts_not_ready() - self._lost_hosts.keys():
            if self._signals:
                raise _Interrupted
            if time.monotonic() > deadline:
                self._lost_hosts |= dict.fromkeys(waiting, f"it {complaint} in {seconds:.0f} s")
            self._watch()
        if self._lost_hosts:
            reasons = (f"{host} cannot be used: {why}" for host, why in self._lost_hosts.items())
            raise LaunchError("; ".join(reasons))

    def _supervise(self) -> int:
        origin = worker_name(self._first_host, 0)
        while origin not in self._ended:
            while self._warnings:
                self._agents[self._first_host].order(self._warnings.pop(0).name)
            if self._signals:
                self._agents[self._first_host].order(self._signals[0].name)
                deadline = time.monotonic() + GRACE
                self._is_running = False
                while origin not in self._ended and time.monotonic() < deadline:
                    self._watch()
                return 128 + self._signals[0]
            if why := self._lost_hosts.get(self._first_host):
                raise LaunchError(f"{self._first_host}, which ran the script, was lost: {why}")
            if not self._broker_thread.is_alive():
                raise LaunchError("the broker died")
            self._watch()
        status = self._ended[origin].status
        if status < 0:
            tell(f"the script died: it {_describe(self._ended[origin])}.")
        return status if status >= 0 else 128 - status

    def _watch(self) -> None:
        """Wait a moment for reports, and note the hosts that have been lost."""
        self._reports.poll(_POLL_MILLISECONDS)
        while self._reports.poll(0):
            host, report = self._reports.recv_multipart()
            self._read_report(host.decode(), *json.loads(report))
        for name, agent in self._agents.items():
            if (status := agent.process.poll()) is not None:
                program = self._options.ssh_executable if name in self._remote else "its agent"
                self._lose_host(name, f"{program} ended with status {status}")
        if time.monotonic() > self._next_probe:
            self._next_probe = time.monotonic() + _PROBE_SECONDS
            for name in self._hellos:
                try:  # it fails once ZeroMQ has dropped the connection
                    self._reports.send_multipart([name.encode(), b""], zmq.NOBLOCK)
                except zmq.ZMQError as error:
                    if error.errno == zmq.EHOSTUNREACH:
                        self._lose_host(name, "its heartbeat stopped")

    def _read_report(self, host: str, kind: str, fields: list[object]) -> None:
        if kind == Hello.__name__:
            self._hellos[host] = Hello._make(fields)
            return
        ended = Ended._make(fields)
        name = worker_name(host, ended.number)
        self._ended[name] = ended
        if self._is_running and ended.number:
            tell(f"{name} (process {ended.process}) {_describe(ended)}.")

    def _lose_host(self, host: str, why: str) -> None:
        if host not in self._lost_hosts:
            self._lost_hosts[host] = why
            self._agents[host].dismiss()
            if self._is_running and host != self._first_host:
                tell(f"{host} was lost: {why}. The run goes on without it.")

    def _on_lost_worker(self, name: str) -> None:
        if self._is_running and name != worker_name(self._first_host, 0):
            tell(f"{name} was lost. The others take over its work.")

    def _stop(self) -> None:
        self._is_running = False
        for agent in self._agents.values():
            agent.dismiss()
        deadline = time.monotonic() + _FAREWELL_SECONDS
        for host, agent in self._agents.items():
            if host in self._hellos and host not in self._lost_hosts:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    agent.process.wait(max(deadline - time.monotonic(), 0))
            if agent.process.poll() is None:
                os.killpg(agent.process.pid, signal.SIGKILL)
                agent.process.wait()


def _describe(ended: Ended) -> str:
    if ended.status < 0:
        return f"was killed by signal {-ended.status}"
    return f"exited with status {ended.status}"
