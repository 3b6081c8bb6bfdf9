// Calls a function so deeply, on so many goroutines, that stacks move and threads change under it.
package main

import (
	"fmt"
	"sync"
	"time"
)

const goroutines, depth = 8, 50

//go:noinline
func descend(left int) int {
	var ballast [512]byte
	ballast[left] = 1
	if left == 1 {
		time.Sleep(5 * time.Millisecond)
		return int(ballast[left])
	}
	return descend(left-1) + int(ballast[left])
}

func main() {
	var group sync.WaitGroup
	calls := make([]int, goroutines)
	start := time.Now()
	for i := range calls {
		group.Add(1)
		go func(i int) {
			calls[i] = descend(depth)
			group.Done()
		}(i)
	}
	group.Wait()
	total := 0
	for _, count := range calls {
		total += count
	}
	fmt.Printf("{\"calls\": %d, \"elapsed_ns\": %d}\n", total, time.Since(start))
}
