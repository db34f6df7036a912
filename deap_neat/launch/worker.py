"""One process of a launch: SCOOP's own bootstrap, on loopback, with the script's exit status."""

import os
import runpy
import signal
import sys
import threading
import traceback
from typing import Any

import scoop
import zmq
from scoop.bootstrap.__main__ import Bootstrap


def _end_with_the_launcher(lifeline: int) -> None:
    os.read(lifeline, 1)  # returns when the launcher's end of the pipe closes, even by SIGKILL
    os.killpg(0, signal.SIGKILL)


def _adapt_scoop() -> None:
    from scoop._comm.scoopzmq import ZMQCommunicator
    from scoop._types import FutureQueue

    connect, bind = ZMQCommunicator.__init__, zmq.Socket.bind

    def connect_on_loopback(communicator: Any) -> None:
        address = scoop.BROKER.hostname
        zmq.Socket.bind = lambda self, addr: bind(self, addr.replace("*", address))  # type: ignore[method-assign]
        try:
            connect(communicator)
        finally:
            zmq.Socket.bind = bind  # type: ignore[method-assign]

    ZMQCommunicator.__init__ = connect_on_loopback
    # The launcher notices deaths and ends the workers. SCOOP's own ways of doing so run long
    # tasks twice, and use one socket from two threads.
    ZMQCommunicator.shutdown = lambda self: self.ZMQcontext.destroy(linger=0)
    ZMQCommunicator._reportFutures = FutureQueue.askForPreviousFutures = lambda self: None


def _run_script() -> Any:
    """Returns what to exit with. SCOOP would report every outcome alike."""
    try:
        runpy.run_path(scoop.MAIN_MODULE, run_name="__main__")
    except SystemExit as request:
        return request.code
    except BaseException as error:
        traceback.print_exc()
        return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def main() -> Any:
    lifeline = int(sys.argv.pop(1))
    threading.Thread(target=_end_with_the_launcher, args=[lifeline], daemon=True).start()
    bootstrap = Bootstrap()
    bootstrap.parse()
    bootstrap.log = scoop.utils.initLogging(0)
    bootstrap.setScoop()
    _adapt_scoop()
    sys.path.insert(0, os.path.dirname(scoop.MAIN_MODULE))
    sys.argv[0] = scoop.MAIN_MODULE
    # As in SCOOP, a worker imports the script, and offers its names as those of __main__.
    bootstrap.setupEnvironment(bootstrap)
    if not scoop.IS_ORIGIN:
        sys.modules["__main__"] = sys.modules["SCOOP_WORKER"]
    from scoop import futures

    return futures._startup(_run_script)


if __name__ == "__main__":
    sys.exit(main())
