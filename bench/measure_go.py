"""What 99 samples a second cost a Go program."""

from pathlib import Path

from rig import Bench, output
from runtimes import measure_cpu, measure_slowdown, worker

# The work is 30 calls deep.
PROGRAM = """
package main

import "fmt"

func work(depth int) int {
    if depth > 0 {
        return work(depth-1) + 1
    }
    counts := map[int]int{}
    for n := 0; n < 2000; n++ {
        counts[n%300] += n
    }
    return len(counts)
}

func main() {
    for rounds := 0; ; fmt.Println() {
        if _, err := fmt.Scan(&rounds); err != nil {
            return
        }
        for ; rounds > 0; rounds-- {
            work(30)
        }
    }
}
"""


def measure(bench: Bench) -> None:
    Path("work.go").write_text(PROGRAM)
    output(["go", "build", "work.go"])
    with worker(["./work"]) as go:
        measure_slowdown(bench, go, "Go")
        measure_cpu(bench, go)
