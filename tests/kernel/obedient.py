"""The test's side of tests/workloads/obedient.c."""

import subprocess
from pathlib import Path

from harness import workload


class Target:
    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        assert self.order("steps", 0) == 0

    def tell(self, order, number):
        print(order, number, file=self.process.stdin, flush=True)

    def answer(self):
        return int(self.process.stdout.readline())

    def order(self, order, number):
        self.tell(order, number)
        return self.answer()

    def code(self):
        """The program's machine code as it is in memory, where a uprobe changes it."""
        maps = Path(f"/proc/{self.pid}/maps").read_text().splitlines()
        start, end = next(line for line in maps if " r-xp " in line).split()[0].split("-")
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
            memory.seek(int(start, 16))
            return memory.read(int(end, 16) - int(start, 16))

    def end(self):
        self.process.communicate()
        assert self.process.returncode == 0


def start_target(spawn, program=workload("obedient"), **options):
    return Target(spawn(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options))
