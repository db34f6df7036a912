"""The launcher's process on each host. It starts the host's workers and reports their ends.

It ends them, with all that they have started, when its pipe from the launcher closes or the
launcher's heartbeat stops.
"""

import contextlib
import json
import math
import os
import signal
import socket
import subprocess
import sys
import time

import zmq

from deap_neat.distributed.heartbeats import send_heartbeats
from deap_neat.kernels.threads import available_threads
from deap_neat.launch import curve
from deap_neat.launch.messages import (
    DISMISSAL,
    GO,
    WARNING_SIGNALS,
    Ended,
    Hello,
    Plan,
    Start,
    read_order,
    write_order,
)
from deap_neat.launch.versions import versions

#: For the script to end by itself after a signal, in seconds.
GRACE = 2.0
#: For the other workers to flush their files and run their exit handlers, before they are killed.
EXIT_SECONDS = 5.0
_POLL_MILLISECONDS = 100
_DISMISSAL_INTERVAL = 0.02  # seconds


class _Worker:
    """A worker's process. It leads a process group, so that its children can be ended with it."""

    def __init__(self, plan: Plan, number: int, n_workers: int) -> None:
        self.number = number
        orders, self.pipe = os.pipe()
        reads_input = number == 0 and not plan.is_remote
        self.process = subprocess.Popen(
            [sys.executable, "-m", "deap_neat.launch.worker", str(orders)],
            stdin=None if reads_input else subprocess.DEVNULL,
            env=plan.environment | os.environ,
            pass_fds=[orders],
            start_new_session=True,
        )
        os.close(orders)
        write_order(self.pipe, [plan, number, n_workers])

    def dismiss(self) -> None:
        """Ask the worker to exit. The origin is killed: the script has had its time."""
        if self.number == 0:
            self.kill()
        else:
            self.process.send_signal(DISMISSAL)

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)


class _Agent:
    def __init__(self, orders: int) -> None:
        self._orders = orders
        plan = Plan.from_json(read_order(orders))
        if not os.path.isfile(plan.script):
            raise FileNotFoundError(f"there is no script {plan.script!r} in {os.getcwd()}")
        address = _find_launcher(plan)
        self._plan = plan._replace(launcher=address)
        self._reports = curve.client(zmq.Context(), zmq.DEALER, plan.keys)
        self._reports.setsockopt_string(zmq.IDENTITY, plan.host)
        if plan.is_remote:  # on the launcher's own machine, the pipe tells all
            send_heartbeats(self._reports, plan.heartbeat_timeout)
        self._disconnections = curve.connect(
            self._reports, address, plan.ports.agents, plan.heartbeat_timeout
        )
        self._workers: list[_Worker] = []
        self._deadline = math.inf

    def run(self) -> None:
        self._report(Hello(versions(), available_threads()))
        poller = zmq.Poller()
        poller.register(self._orders, zmq.POLLIN)
        poller.register(self._disconnections, zmq.POLLIN)
        # A batch system signals every process, and the script is to have its time.
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, self._end_soon)
        wakeups, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        for number in signal.SIGCHLD, *WARNING_SIGNALS:
            signal.signal(number, lambda *_: None)
        poller.register(wakeups, zmq.POLLIN)
        try:
            while time.monotonic() < self._deadline:
                ready = dict(poller.poll(_POLL_MILLISECONDS))
                if self._disconnections in ready:
                    return
                if wakeups in ready:
                    os.read(wakeups, 4096)
                if self._orders in ready:
                    self._obey(read_order(self._orders))
                self._report_ends()
                while self._reports.poll(0):  # the launcher's probes
                    self._reports.recv()
        finally:
            self._end_workers()

    def _end_soon(self, *_: object) -> None:
        self._deadline = min(self._deadline, time.monotonic() + GRACE)

    def _obey(self, order: object) -> None:
        origins = [worker for worker in self._workers if worker.number == 0]
        if isinstance(order, list):
            start = Start(*order)
            for number in start.numbers:
                self._workers.append(_Worker(self._plan, number, start.n_workers))
        elif order == GO and origins:
            write_order(origins[0].pipe, GO)
        elif isinstance(order, str) and origins:
            origins[0].process.send_signal(signal.Signals[order])

    def _report_ends(self) -> None:
        for worker in [worker for worker in self._workers if worker.process.poll() is not None]:
            worker.kill()
            os.close(worker.pipe)
            self._workers.remove(worker)
            self._report(Ended(worker.number, worker.process.pid, worker.process.returncode))

    def _report(self, report: Hello | Ended) -> None:
        self._reports.send(json.dumps([type(report).__name__, report]).encode())

    def _end_workers(self) -> None:
        deadline = time.monotonic() + EXIT_SECONDS
        while time.monotonic() < deadline:
            running = [worker for worker in self._workers if worker.process.poll() is None]
            if not running:
                break
            for worker in running:  # again and again, since it may still be importing the script
                worker.dismiss()
            time.sleep(_DISMISSAL_INTERVAL)
        for worker in self._workers:
            worker.kill()
        for worker in self._workers:
            worker.process.wait()


def _find_launcher(plan: Plan) -> str:
    """Which of the launcher's addresses answers."""
    try:
        probe = socket.create_connection((plan.launcher, plan.ports.agents), plan.heartbeat_timeout)
    except OSError as error:
        raise ConnectionError(
            f"the launcher cannot be reached at {plan.launcher}, port {plan.ports.agents} "
            f"({error}). Give its address with --external-hostname, or use --tunnel"
        ) from error
    with probe:
        return str(probe.getpeername()[0])


def main() -> int:
    """Serve the launcher whose orders come on the file descriptor named on the command line."""
    try:
        _Agent(int(sys.argv[1])).run()
    except EOFError:
        return 0
    except OSError as error:
        print(f"deap_neat.launch: on {socket.gethostname()}: {error}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    os._exit(main())  # at once: it has nothing to tidy, and the launcher is waiting
