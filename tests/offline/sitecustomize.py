"""Stops, and notes, any attempt to reach another machine. Every process that the tests start imports it."""

import os
import socket
import sys
from pathlib import Path

_HOST_OF = {
    "socket.connect": lambda _, address: address[0] if isinstance(address, tuple) else None,
    "socket.sendto": lambda _, address: address[0] if isinstance(address, tuple) else None,
    "socket.getaddrinfo": lambda host, *_: host,
    "socket.gethostbyname": lambda host: host,
}
_THIS_MACHINE = (None, "", "localhost", "127.0.0.1", "::1", socket.gethostname())


def guard(event, arguments):
    if event in _HOST_OF and (log := os.environ.get("INCABIN_TEST_CONNECTIONS")):
        host = _HOST_OF[event](*arguments)
        if host not in _THIS_MACHINE or (host and os.environ.get("INCABIN_TEST_NO_LOOPBACK")):
            with Path(log).open("a") as file:
                print(host, *sys.argv, file=file)
            raise OSError(f"The tests allow no connection to {host}.")


sys.addaudithook(guard)
