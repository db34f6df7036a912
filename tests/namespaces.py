"""Hosts for tests and benchmarks: network namespaces that are joined to each other alone."""

import contextlib
import os
import signal
import subprocess
import sys

_PREFIX = "10.77.0."


class Unavailable(Exception):
    """Network namespaces cannot be made here."""


class Cluster:
    """The first host holds the bridge and runs the launcher. `folder` gets a stand-in for ssh."""

    def __init__(self, n_hosts, folder):
        self.hosts = [f"{_PREFIX}{k}" for k in range(1, n_hosts + 1)]
        self.ssh = folder / "ssh"
        self._stem = f"dn{os.getpid()}-"

    def __enter__(self):
        try:
            self._create()
        except (OSError, subprocess.CalledProcessError) as error:
            self.__exit__()
            raise Unavailable(f"network namespaces cannot be made here: {error}") from error
        # Like ssh, it fails for a host that is down, and the remote command outlives it.
        self.ssh.write_text(
            "#!/bin/bash\n"
            'host="${@: -2:1}"\n'
            f'[ "$host" = 127.0.0.1 ] && host={self.hosts[0]}\n'
            f'if ! ip -n "{self._stem}$host" link show up 2>/dev/null | grep -q eth0; then\n'
            '  echo "ssh: connect to host $host: No route to host" >&2; exit 255\n'
            "fi\n"
            f'setsid nsenter --net="/run/netns/{self._stem}$host" bash -c "${{@: -1}}"\n'
            "exit $?\n"
        )
        self.ssh.chmod(0o755)
        return self

    def __exit__(self, *_):
        for host in self.hosts:
            if os.path.exists(f"/run/netns/{self._stem}{host}"):
                self.kill(host)
                _ip("netns", "del", self._stem + host)

    def _create(self):
        head = self._stem + self.hosts[0]
        for k, host in enumerate(self.hosts):
            name = self._stem + host
            _ip("netns", "add", name)
            if name == head:
                _ip("-n", head, "link", "add", "eth0", "type", "bridge")
            else:
                peer = ["peer", "name", "eth0", "netns", name]
                _ip("-n", head, "link", "add", f"port{k}", "type", "veth", *peer)
                _ip("-n", head, "link", "set", f"port{k}", "master", "eth0", "up")
            _ip("-n", name, "addr", "add", f"{host}/24", "dev", "eth0")
            _ip("-n", name, "link", "set", "lo", "up")
            self.set_link(host, "up")

    def python(self, host, *arguments):
        """The command that runs Python on a host."""
        enter = ["nsenter", f"--net=/run/netns/{self._stem}{host}"]
        return [*enter, sys.executable, *map(str, arguments)]

    def launch(self, *arguments, module="deap_neat.launch"):
        """The command that runs a launcher on the first host."""
        flags = ["--external-hostname", self.hosts[0], "--ssh-executable", self.ssh]
        return self.python(self.hosts[0], "-m", module, *flags, *arguments)

    def processes(self, host):
        """The ids of a host's processes."""
        return [int(word) for word in _ip("netns", "pids", self._stem + host).split()]

    def kill(self, host):
        """Kill every process of a host."""
        for process in self.processes(host):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)

    def set_link(self, host, state):
        """Plug a host's cable in ("up"), or pull it ("down")."""
        _ip("-n", self._stem + host, "link", "set", "eth0", state)


def _ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout
