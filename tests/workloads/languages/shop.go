// Goroutines that wait in a syscall, and so hold their threads.
package main

import (
	"sync"
	"syscall"
)

type Counter struct{ done sync.WaitGroup }

//go:noinline
func (counter *Counter) ServeOrders() {
	for order := 0; order < 5; order++ {
		syscall.Nanosleep(&syscall.Timespec{Nsec: 20e6}, nil)
	}
	counter.done.Done()
}

func main() {
	var counter Counter
	counter.done.Add(2)
	go counter.ServeOrders()
	go counter.ServeOrders()
	counter.done.Wait()
}
