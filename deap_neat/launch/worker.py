"""One process of a launch: a SCOOP worker on secured sockets, with the script's exit status."""

import contextlib
import cProfile
import fcntl
import gc
import importlib.machinery
import io
import os
import select
import signal
import sys
import threading
import traceback
import types
from collections.abc import Iterator
from typing import Any

import zmq

from deap_neat.distributed import scoop_internals
from deap_neat.launch import curve
from deap_neat.launch.messages import DISMISSAL, WARNING_SIGNALS, Plan, read_order, worker_name

_CONNECT_SECONDS = 120.0  # generous, since all of a host's workers start at once
_NAME_ON_WORKERS = "SCOOP_WORKER"  # the script's `__name__`, as under SCOOP's own launcher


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


def _load_script(name: str) -> None:
    """Execute the script under this `__name__`, as the process's main module.

    Like a script that Python runs, it has a file and no `__spec__`, and multiprocessing knows it as
    `__mp_main__`. So a child process that is spawned finds it too.
    """
    path = sys.argv[0]
    module = types.ModuleType(name)
    module.__file__ = path
    for alias in name, "__main__", "__mp_main__":
        sys.modules[alias] = module
    loader = importlib.machinery.SourceFileLoader(name, path)
    code = loader.source_to_code(loader.get_data(path), path)
    exec(code, vars(module))


def _exit_on_dismissal(*_: object) -> None:
    """Interrupt whatever the worker is doing, once, and have it exit as Python does."""
    signal.signal(DISMISSAL, signal.SIG_IGN)
    scoop_internals.leave()


def _run_script() -> object:
    """Returns what to exit with. SCOOP would report every outcome alike."""
    try:
        _load_script("__main__")
    except SystemExit as request:
        return request.code
    except BaseException as error:
        traceback.print_exc()
        return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


@contextlib.contextmanager
def _profiled() -> Iterator[None]:
    profile = cProfile.Profile()
    os.makedirs("profile", exist_ok=True)
    path = os.path.abspath(f"profile/{os.getpid()}.prof")
    try:
        with profile:
            yield
    finally:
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
        for warning in WARNING_SIGNALS:
            signal.signal(warning, lambda *_: None)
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
    with _profiled() if plan.profile else contextlib.nullcontext():
        if not role.is_origin:
            _load_script(_NAME_ON_WORKERS)
            signal.signal(DISMISSAL, _exit_on_dismissal)
        return scoop_internals.work(_run_script)


if __name__ == "__main__":
    sys.exit(main())
