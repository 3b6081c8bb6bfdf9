"""Does one known thing for each of bpftrace's tools to see, under the name tool_load.

It changes nothing outside its folder, but reads the disk /dev/vda: it is for the guests.
"""

import ctypes
import mmap
import os
import signal
import socket
import subprocess
import sys

scripted, port = sys.argv[1], int(sys.argv[2])
libc = ctypes.CDLL(None)
libc.prctl(15, b"tool_load")  # PR_SET_NAME
libc.open(b"/no/such/tool-file", os.O_RDONLY)
libc.statfs(b"/no/such/tool-mount", ctypes.create_string_buffer(256))
libc.syscall(35, (ctypes.c_long * 2)(0, 12_000_000), None)  # nanosleep
os.kill(os.getpid(), signal.SIGCONT)
os.setresuid(0, 0, 0)
os.nice(-1)
socket.getaddrinfo("127.0.0.77", None)
for number in range(5):
    os.symlink("nowhere", f"link-{os.getpid()}-{number}")

disk = os.open("/dev/vda", os.O_RDONLY | os.O_DIRECT)
for number in range(3):
    os.preadv(disk, [mmap.mmap(-1, 65536)], number << 20)
os.fdatasync(disk)

with socket.create_server(("127.0.0.1", port), backlog=7) as server:
    with socket.socket() as client:
        client.connect(("127.0.0.1", port))
        with server.accept()[0] as accepted:
            client.sendall(bytes(5120))
            accepted.recv(5120, socket.MSG_WAITALL)
            client.close()
            accepted.recv(1)

left, right = socket.socketpair()
left.send(b"ping\x01")
right.recv(5)

subprocess.run([scripted, "hammer", "2", "2500"], check=True)
subprocess.run(["bash", "--norc", "-i"], input=b"HISTFILE= : typed\n", capture_output=True)
