"""What someone without the run's keys can do on a test host: listen to the link, and connect."""

import os
import pickle
import select
import socket
import sys
import time

import zmq

EVERY_PROTOCOL = 3


class Marker:
    """Unpickling it makes a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def capture(n_bytes):
    """Write this many bytes of the host's link to the standard output."""
    link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(EVERY_PROTOCOL))
    link.bind(("eth0", 0))
    left = int(n_bytes)
    while left > 0 and select.select([link], [], [], 20)[0]:
        left -= sys.stdout.buffer.write(link.recv(1 << 17))


def connect(marker, server_key, host, *ports):
    """Join each port as a worker would, without keys and with others. Prints how many answer."""
    context = zmq.Context()
    payload = pickle.dumps(Marker(marker))
    sockets = []
    for port in ports:
        for kind in zmq.DEALER, zmq.SUB:
            for has_keys in False, True:
                sockets.append(client := context.socket(kind))
                if has_keys:
                    client.curve_publickey, client.curve_secretkey = zmq.curve_keypair()
                    client.curve_serverkey = server_key.encode()
                client.connect(f"tcp://{host}:{port}")
                if kind == zmq.SUB:
                    client.subscribe(b"")
                else:
                    for message in [b"I", payload], [b"T", payload, payload], [b"RQ"], [b"S"]:
                        client.send_multipart(message, zmq.NOBLOCK)
        with socket.create_connection((host, int(port))) as plain:
            plain.sendall(payload)
    time.sleep(1)
    print(sum(bool(client.poll(0)) for client in sockets))
    context.destroy(linger=0)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
