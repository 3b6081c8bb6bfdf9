// A Go service whose handlers wait inside the runtime, beside idle workers and a ticker: ledger PORT.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

var (
	accounts sync.Mutex
	rates    sync.RWMutex
	permits  = make(chan int, 2)
	jobs     = make(chan int)
	served   uint32
)

func postUnderLock() {
	accounts.Lock()
	defer accounts.Unlock()
	writeJournal()
}

func postAfterLock() {
	accounts.Lock()
	accounts.Unlock()
	writeJournal()
}

func writeJournal() { time.Sleep(5 * time.Millisecond) }

func renderWithPermit() {
	permits <- 1
	time.Sleep(10 * time.Millisecond)
	<-permits
}

func backOff() { time.Sleep(150 * time.Millisecond) }

func awaitAudit() { <-time.After(100 * time.Millisecond) }

func readRates() {
	rates.RLock()
	rates.RUnlock()
}

func refreshRates() {
	for {
		rates.Lock()
		downloadRates()
		rates.Unlock()
		time.Sleep(300 * time.Millisecond)
	}
}

func downloadRates() { time.Sleep(300 * time.Millisecond) }

// One request in 50 waits for the exporter.
func exportSometimes() {
	writeJournal()
	if atomic.AddUint32(&served, 1)%50 == 0 {
		exportWithPermit()
	}
}

func exportWithPermit() {
	exports := make(chan int)
	time.AfterFunc(200*time.Millisecond, func() { <-exports })
	exports <- 1
}

func route(path string, work func()) {
	http.HandleFunc(path, func(reply http.ResponseWriter, _ *http.Request) {
		work()
		io.WriteString(reply, "done")
	})
}

func main() {
	for i := 0; i < 16; i++ {
		go func() {
			for range jobs {
			}
		}()
	}
	go refreshRates()
	route("/locked", postUnderLock)
	route("/unlocked", postAfterLock)
	route("/render", renderWithPermit)
	route("/retry", backOff)
	route("/audit", awaitAudit)
	route("/rates", readRates)
	route("/sometimes", exportSometimes)
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
