"""Starting the agent on a host: through ssh, or directly on this machine."""

import math
import os
import shlex
import subprocess

from deap_neat.launch.arguments import Options
from deap_neat.launch.curve import LOOPBACK
from deap_neat.launch.hosts import LaunchError
from deap_neat.launch.messages import Plan, write_order

_STANDARD_INPUT = 0


class AgentProcess:
    """An agent, or the ssh that leads to it. Closing its pipe ends it and its workers."""

    def __init__(self, plan: Plan, options: Options) -> None:
        orders, self._pipe = os.pipe()
        if plan.is_remote:
            command = [*_ssh(plan, options), shlex.join(_agent(options, _STANDARD_INPUT))]
        else:  # the script keeps the launcher's own input
            command = _agent(options, orders)
        try:
            self.process = subprocess.Popen(
                command,
                stdin=orders if plan.is_remote else None,
                pass_fds=() if plan.is_remote else (orders,),
                start_new_session=True,  # Ctrl-C is for the launcher, which passes it on
            )
        except OSError as error:
            raise LaunchError(f"{plan.host} cannot be started: {error}") from error
        finally:
            os.close(orders)
        self._is_open = True
        self.order(plan)

    def order(self, order: object) -> None:
        """Send the agent an order."""
        if self._is_open:
            write_order(self._pipe, order)

    def dismiss(self) -> None:
        """Have the agent end its workers, and then itself."""
        if self._is_open:
            self._is_open = False
            os.close(self._pipe)


def _ssh(plan: Plan, options: Options) -> list[str]:
    """No terminal, which would echo the keys. Host keys are checked as the user has set up."""
    command = [options.ssh_executable, "-T", "-x", "-oBatchMode=yes"]
    command.append(f"-oConnectTimeout={math.ceil(plan.heartbeat_timeout)}")
    command.append("-oServerAliveInterval=60")  # so that a firewall does not drop the idle link
    if options.tunnel:
        command.append("-oExitOnForwardFailure=yes")
        command += [f"-R{LOOPBACK}:{port}:{LOOPBACK}:{port}" for port in plan.ports]
    return [*command, plan.host]


def _agent(options: Options, orders: int) -> list[str]:
    """It names its shell, since the user's login shell may be of any kind."""
    steps = [f"cd -- {shlex.quote(options.path)}"]
    if options.prolog:
        steps.append(f". {shlex.quote(options.prolog)} </dev/null")
    if options.pythonpath:
        added = shlex.quote(options.pythonpath)
        steps.append(f'export PYTHONPATH={added}"${{PYTHONPATH:+:$PYTHONPATH}}"')
    agent = [options.python_interpreter, "-m", "deap_neat.launch.agent", str(orders)]
    steps.append(f"exec {shlex.join(agent)}")
    return ["bash" if options.prolog else "sh", "-c", " && ".join(steps)]
