"""The script that an agent program starts as its MCP server, to connect its stdin and stdout to the bridge.

It must not import depute, because it runs without site-packages.
"""

import os
import socket
import sys
import threading


def _send(connection: socket.socket) -> None:
    while chunk := os.read(0, 65536):
        connection.sendall(chunk)
    os._exit(0)


if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(sys.argv[1])
        threading.Thread(target=_send, args=[connection], daemon=True).start()
        while received := connection.recv(65536):
            sys.stdout.buffer.write(received)
            sys.stdout.buffer.flush()
