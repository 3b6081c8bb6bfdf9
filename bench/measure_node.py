"""What JavaScript's frames cost a Node process at 99 samples a second."""

from rig import Bench
from runtimes import measure_cpu, measure_slowdown, worker

# The work is 30 calls deep.
PROGRAM = """
const work = (depth) =>
  depth ? work(depth - 1) + 1 : Array.from({ length: 2000 }, (_, n) => n * n).length;
require("readline").createInterface(process.stdin).on("line", (line) => {
  for (let left = Number(line); left > 0; left--) work(30);
  console.log();
});
"""


def measure(bench: Bench) -> None:
    with worker(["node", "-e", PROGRAM]) as node:
        measure_slowdown(bench, node, "Node")
        measure_cpu(bench, node)
