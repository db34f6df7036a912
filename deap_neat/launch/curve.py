"""Sockets that are authenticated and encrypted with ZeroMQ's CURVE, with keys made for one run."""

from typing import NamedTuple

import zmq
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils.monitor import recv_monitor_message

Socket = zmq.Socket[bytes]
Context = zmq.Context[Socket]

LOOPBACK = "127.0.0.1"
EVERY_INTERFACE = "*"


class ClientKeys(NamedTuple):
    """What it takes to connect to a run. All of its processes share one secret."""

    server_public: str
    public: str
    secret: str

    def __repr__(self) -> str:
        return "ClientKeys(...)"


class Server:
    """The listening side of a run. It admits only those who hold its `client_keys`.

    :param context: That of the sockets that will listen.
    :param interface: `LOOPBACK` or `EVERY_INTERFACE`.
    """

    def __init__(self, context: Context, interface: str) -> None:
        if not zmq.has("curve"):
            raise RuntimeError("this build of ZeroMQ has no CURVE; pyzmq's own wheels do")
        self._interface = interface
        server_public, self._secret = zmq.curve_keypair()
        public, secret = zmq.curve_keypair()
        self.client_keys = ClientKeys(server_public.decode(), public.decode(), secret.decode())
        # Without an authenticator, CURVE would admit anyone who knows the server's public key.
        self._authenticator = ThreadAuthenticator(context)
        self._authenticator.start()
        self._authenticator.configure_curve_callback(credentials_provider=self)

    def callback(self, _domain: str, key: bytes) -> bool:
        """For the authenticator: whether a client that has proved this public key may enter."""
        return key == self.client_keys.public.encode()

    def listen(self, socket: Socket) -> int:
        """Secure a socket and bind it to a free port, which is returned."""
        socket.setsockopt(zmq.CURVE_SERVER, 1)
        socket.setsockopt(zmq.CURVE_SECRETKEY, self._secret)
        socket.setsockopt(zmq.IPV6, self._interface == EVERY_INTERFACE)
        socket.setsockopt(zmq.BACKLOG, 4096)  # all workers connect at once
        socket.bind(f"tcp://{self._interface}:*")
        return int(socket.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])


def client(context: Context, kind: int, keys: ClientKeys) -> Socket:
    """A secured socket, not yet connected, that drops no message."""
    socket = context.socket(kind)
    socket.setsockopt_string(zmq.CURVE_SERVERKEY, keys.server_public)
    socket.setsockopt_string(zmq.CURVE_PUBLICKEY, keys.public)
    socket.setsockopt_string(zmq.CURVE_SECRETKEY, keys.secret)
    socket.setsockopt(zmq.SNDHWM, 0)
    socket.setsockopt(zmq.RCVHWM, 0)
    socket.setsockopt(zmq.LINGER, 0)
    return socket


def connect(socket: Socket, address: str, port: int, seconds: float) -> Socket:
    """Connect to a numeric IPv4 or IPv6 address, and wait until the server has admitted the socket.

    :return: A socket that becomes readable when the connection is lost.
    """
    is_ipv6 = ":" in address
    socket.setsockopt(zmq.IPV6, is_ipv6)
    monitor = socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
    socket.connect(f"tcp://[{address}]:{port}" if is_ipv6 else f"tcp://{address}:{port}")
    has_news = monitor.poll(int(seconds * 1000))
    if not has_news or recv_monitor_message(monitor)["event"] != zmq.EVENT_HANDSHAKE_SUCCEEDED:
        raise ConnectionError(f"port {port} of {address} did not let this host in")
    return monitor
