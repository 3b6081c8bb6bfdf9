// pool idle|working: goroutines that wait on channels, a mutex, timers and sockets.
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
	for start := time.Now(); time.Since(start) < 600*time.Millisecond; time.Sleep(time.Millisecond) {
		if os.Args[1] == "working" {
			jobs <- make([]byte, 100)
		}
	}
}
