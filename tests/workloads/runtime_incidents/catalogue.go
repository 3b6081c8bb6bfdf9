// catalogue PORT ENTRIES EVENTS_PER_FLUSH: /search reads a large index, and makes garbage if
// COPY_PAGES is set. /order hands an event to the one goroutine that ships them.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"
)

type entry struct {
	next  *entry
	title *string
}

var (
	index       []*entry
	copiesPages = os.Getenv("COPY_PAGES") != ""
	events      = make(chan string, 4)
)

func buildIndex(size int) {
	index = make([]*entry, size)
	for i := range index {
		title := strconv.Itoa(i)
		index[i] = &entry{next: index[i*7919%(i+1)], title: &title}
	}
}

func rankMatches() int {
	var pages [][]*entry
	for i := 0; i < 32; i++ {
		page := index[i*1000:][:1000]
		if copiesPages {
			page = append([]*entry(nil), page...)
		}
		pages = append(pages, page)
	}
	return len(pages)
}

func publishEvent(event string) { events <- event }

func flushToBroker() { time.Sleep(20 * time.Millisecond) }

func shipEvents(perFlush int) {
	for {
		for i := 0; i < perFlush; i++ {
			<-events
		}
		flushToBroker()
	}
}

func number(word string) int {
	value, err := strconv.Atoi(word)
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	buildIndex(number(os.Args[2]))
	go shipEvents(number(os.Args[3]))
	http.HandleFunc("/search", func(reply http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(reply, rankMatches())
	})
	http.HandleFunc("/order", func(reply http.ResponseWriter, _ *http.Request) {
		publishEvent("ordered")
		fmt.Fprintln(reply, "thanks")
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
