"""http_load.py PORT PATH CLIENTS SECONDS [close]: GETs on loopback, with a pause after each."""

import socket
import sys
import threading
import time

port, path, clients, seconds = int(sys.argv[1]), sys.argv[2], int(sys.argv[3]), float(sys.argv[4])
deadline = time.monotonic() + seconds


def keep_asking():
    while time.monotonic() < deadline:
        with socket.create_connection(("127.0.0.1", port)) as connection:
            while time.monotonic() < deadline:
                connection.sendall(f"GET {path} HTTP/1.1\r\nHost: shop\r\n\r\n".encode())
                connection.recv(65536)
                if "close" in sys.argv:
                    break
                time.sleep(0.002)
        time.sleep(0.002)


for _ in range(clients):
    threading.Thread(target=keep_asking).start()
