"""Run a script on SCOOP workers of this machine, listening on the loopback interface only.

The exit status is the script's. If a worker dies the run ends, and no process is left behind.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

from scoop.broker.brokerzmq import Broker

from deap_neat.kernels.threads import available_threads

LOOPBACK = "127.0.0.1"
_GRACE = 2.0  # seconds for the origin to end by itself
_THREAD_LIMITS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"

Process = subprocess.Popen[bytes]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m deap_neat.launch", description=__doc__)
    parser.add_argument(
        "-n", type=int, default=available_threads(), help="workers; default: one a core"
    )
    parser.add_argument("script")
    parser.add_argument("args", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if arguments.n < 1:
        parser.error("-n must be at least 1")
    if not os.path.isfile(arguments.script):
        parser.error(f"there is no script {arguments.script!r}")
    return arguments


def _start(
    arguments: argparse.Namespace, ports: tuple[int, int], lifeline: int, index: int
) -> Process:
    command = [
        *(sys.executable, *["-u"] * (index > 0), "-m", "deap_neat.launch.worker", str(lifeline)),
        *(f"--brokerHostname={LOOPBACK}", f"--taskPort={ports[0]}", f"--metaPort={ports[1]}"),
        *(f"--size={arguments.n}", *["--origin"] * (index == 0)),
        *(os.path.abspath(arguments.script), *arguments.args),
    ]
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL if index else None,
        env=dict.fromkeys(_THREAD_LIMITS, "1") | os.environ,
        pass_fds=[lifeline],
        start_new_session=True,  # a group of its own, so that its children can be ended with it
    )


def _describe(process: Process) -> str:
    if process.returncode < 0:
        return f"process {process.pid} was killed by signal {-process.returncode}"
    return f"process {process.pid} exited with status {process.returncode}"


def _ends_soon(origin: Process) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        origin.wait(_GRACE)
    return origin.returncode is not None


def _supervise(processes: list[Process], broker: threading.Thread, signals: list[int]) -> int:
    origin, *workers = processes
    while origin.poll() is None:
        if signals:
            origin.send_signal(signals[0])
            _ends_soon(origin)
            return 128 + signals[0]
        dead = [worker for worker in workers if worker.poll() is not None]
        if (dead or not broker.is_alive()) and not _ends_soon(origin):
            cause = f"a worker died: {_describe(dead[0])}" if dead else "the broker died"
            print(f"deap_neat.launch: {cause}. The run is stopped.", file=sys.stderr)
            return 1
        time.sleep(0.02)
    if origin.returncode < 0:
        print(f"deap_neat.launch: the script died: {_describe(origin)}.", file=sys.stderr)
    return origin.returncode if origin.returncode >= 0 else 128 - origin.returncode


def main() -> int:
    arguments, signals = _arguments(), list[int]()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda received, _: signals.append(received))
    broker = Broker(f"tcp://{LOOPBACK}:*", f"tcp://{LOOPBACK}:*")
    thread = threading.Thread(target=broker.run, daemon=True)
    thread.start()
    lifeline, _held_until_exit = os.pipe()
    processes: list[Process] = []
    try:
        for index in range(arguments.n):
            processes.append(_start(arguments, broker.getPorts(), lifeline, index))
        return _supervise(processes, thread, signals)
    finally:
        for process in processes:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


if __name__ == "__main__":
    status = main()
    sys.stderr.flush()
    os._exit(status)  # the broker's thread still holds its sockets
