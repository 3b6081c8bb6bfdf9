// pool idle|working PAUSE: goroutines that wait on channels, a mutex, timers and sockets.
// It runs for 600 pauses. A working pool gets a job after each.
package main

import (
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"time"
)

func main() {
	pause, _ := time.ParseDuration(os.Args[2])
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go func() {
		for {
			connection, _ := listener.Accept()
			go io.Copy(connection, struct{ io.Reader }{connection})
		}
	}()
	jobs := make(chan []byte)
	var lock sync.Mutex
	done := 0
	for i := 0; i < 8; i++ {
		go func() {
			connection, _ := net.Dial("tcp", listener.Addr().String())
			for job := range jobs {
				connection.Write(job)
				connection.Read(job)
				lock.Lock()
				if done++; done%100 == 0 {
					runtime.GC()
				}
				lock.Unlock()
			}
		}()
	}
	for start := time.Now(); time.Since(start) < 600*pause; time.Sleep(pause) {
		if os.Args[1] == "working" {
			jobs <- make([]byte, 100)
		}
	}
}
