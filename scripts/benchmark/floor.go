//go:build linux

package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
)

// floorMain is the least that a client in Go can do: it keeps its connections, reads the streams and discards them.
func floorMain(arguments []string) error {
	flags := flag.NewFlagSet("floor", flag.ExitOnError)
	url := flags.String("url", "", "the server")
	concurrency := flags.Int("concurrency", 1, "streams at once")
	requests := flags.Int64("requests", 1, "requests in all")
	tokens := flags.Int("tokens", 1, "tokens of each")
	if err := flags.Parse(arguments); err != nil {
		return err
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: *concurrency, DisableCompression: true}}
	failures := make([]error, *concurrency)
	var next atomic.Int64
	var streams sync.WaitGroup
	for stream := range failures {
		streams.Go(func() {
			for i := next.Add(1); i <= *requests && failures[stream] == nil; i = next.Add(1) {
				body := fmt.Sprintf(`{"model":"model","prompt":%q,"max_tokens":%d,"stream":true}`, prompt(int(i)),
					*tokens)
				response, err := client.Post(*url+"/v1/completions", "application/json", strings.NewReader(body))
				if err == nil {
					_, err = io.Copy(io.Discard, response.Body)
					_ = response.Body.Close()
				}
				failures[stream] = err
			}
		})
	}
	streams.Wait()
	return errors.Join(failures...)
}
