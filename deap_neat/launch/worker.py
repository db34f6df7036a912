"""One process of a launch: a SCOOP worker on secured sockets, with the script's exit status."""

import contextlib
import cProfile
import fcntl
import gc
import io
import os
import runpy
import select
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from typing import Any

import zmq

from deap_neat.distributed import scoop_internals
from deap_neat.launch import curve
from deap_neat.launch.messages import Plan, read_order, worker_name

_CONNECT_SECONDS = 120.0  # generous, since all of a host's workers start at once


def _end_with_the_agent(pipe: int) -> None:
    """Have this process and its children killed when the agent's end of the pipe closes."""

    def wait_and_kill() -> None:
        select.select([pipe], [], [])
        os.killpg(0, signal.SIGKILL)

    if sys.platform != "linux":
        threading.Thread(target=wait_and_kill, daemon=True).start()
        return
    # The kernel sends the signal, so this works while compiled code holds the interpreter's lock.
    fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([pipe], [], [], 0)[0]:
        wait_and_kill()


def _connect(plan: Plan, role: scoop_internals.Role) -> None:
    context: curve.Context = zmq.Context()
    broadcasts = curve.client(context, zmq.SUB, plan.keys)
    broadcasts.setsockopt(zmq.SUBSCRIBE, b"")
    curve.connect(broadcasts, plan.launcher, plan.ports.broadcasts, _CONNECT_SECONDS)
    tasks = curve.client(context, zmq.DEALER, plan.keys)
    tasks.setsockopt_string(zmq.IDENTITY, role.name)
    tasks.setsockopt(zmq.RECONNECT_IVL, -1)  # a worker that was given up stays away
    port = plan.ports.origin if role.is_origin else plan.ports.workers
    curve.connect(tasks, plan.launcher, port, _CONNECT_SECONDS)
    scoop_internals.join(role, tasks, broadcasts)


def _run_script() -> object:
    """Returns what to exit with. SCOOP would report every outcome alike."""
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as request:
        return request.code
    except BaseException as error:
        traceback.print_exc()
        return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


@contextlib.contextmanager
def _profiled(is_origin: bool) -> Iterator[None]:
    profile = cProfile.Profile()
    os.makedirs("profile", exist_ok=True)
    path = os.path.abspath(f"profile/{os.getpid()}.prof")

    def write_and_exit(*_: object) -> None:
        profile.dump_stats(path)
        os._exit(0)

    if not is_origin:
        signal.signal(signal.SIGTERM, write_and_exit)
    with profile:
        yield
    profile.dump_stats(path)


def main() -> Any:
    """Work for the agent whose orders come on the file descriptor named on the command line."""
    pipe = int(sys.argv[1])
    os.set_inheritable(pipe, False)
    fields, number, n_workers = read_order(pipe)
    plan = Plan.from_json(fields)
    script = os.path.abspath(plan.script)
    name = worker_name(plan.host, number)
    role = scoop_internals.Role(name, number == 0, n_workers, script)
    if not role.is_origin:
        _end_with_the_agent(pipe)
    if plan.nice is not None:
        os.setpriority(os.PRIO_PROCESS, 0, plan.nice)
    _connect(plan, role)
    if role.is_origin:
        read_order(pipe)  # every worker is connected
        _end_with_the_agent(pipe)
    for stream in sys.stdout, sys.stderr:
        if (plan.is_remote or not role.is_origin) and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(line_buffering=True, write_through=False)  # whole lines, at once
    gc.freeze()  # a full collection would spend 50 ms on the libraries' objects, and hold up a map
    sys.path.insert(0, os.path.dirname(script))
    sys.argv = [script, *plan.arguments]
    with _profiled(role.is_origin) if plan.profile else contextlib.nullcontext():
        return scoop_internals.work(role, _run_script)


if __name__ == "__main__":
    sys.exit(main())
