// Eight goroutines wait for a connection whose dial never ends: dialling MAX_CONNECTIONS.
package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

func dial(context.Context, string, string) (net.Conn, error) {
	time.Sleep(time.Hour)
	return nil, io.EOF
}

//go:noinline
func fetch(client *http.Client) { client.Get("http://127.0.0.1/") }

func main() {
	limit, _ := strconv.Atoi(os.Args[1])
	client := &http.Client{Transport: &http.Transport{DialContext: dial, MaxConnsPerHost: limit}}
	for i := 0; i < 8; i++ {
		go fetch(client)
	}
	fmt.Println("ready")
	io.Copy(io.Discard, os.Stdin)
}
