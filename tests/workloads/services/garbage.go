// A Go service with a large heap of pointers, which one endpoint keeps the collector marking: garbage PORT.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
)

type row struct {
	next  *row
	cells [2]*int
}

var (
	table  []*row
	report *row
	// It looks like the runtime's own statistics, but never changes.
	atStart runtime.MemStats
)

//go:noinline
func buildReport() {
	var rows *row
	for i := 0; i < 100000; i++ {
		rows = &row{next: rows}
	}
	report = rows
}

func main() {
	for i := 0; i < 500000; i++ {
		table = append(table, &row{cells: [2]*int{new(int), new(int)}})
	}
	runtime.GC()
	runtime.ReadMemStats(&atStart)
	debug.SetGCPercent(20)
	http.HandleFunc("/report", func(reply http.ResponseWriter, _ *http.Request) {
		buildReport()
		io.WriteString(reply, "done")
	})
	http.HandleFunc("/ping", func(reply http.ResponseWriter, _ *http.Request) {
		io.WriteString(reply, "done")
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
