//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// overLimit is a tenth more requests than a file may have.
const overLimit = 1_100_000

// requestFormat is a way to write a file of requests. Entry takes a request's number and its prompt.
type requestFormat struct{ name, head, entry, tail string }

var requestFormats = []requestFormat{
	{name: "JSON Lines", entry: `{"id":"r%d","prompt":%q}` + "\n"},
	{name: "OpenAI batch", entry: `{"custom_id":"r%d","method":"POST","url":"/v1/chat/completions",` +
		`"body":{"model":"model","messages":[{"role":"user","content":%q}],"max_tokens":16}}` + "\n"},
	{name: "ShareGPT, as one array", head: "[", tail: `"The end"]`, entry: `{"id":"r%d","conversations":[` +
		`{"from":"human","value":%q},{"from":"gpt","value":"the fog."}]},` + "\n"},
	{name: "CSV", head: "id,prompt\n", entry: "r%d,%q\n"},
	{name: "text", entry: "%[2]s\n"},
}

// limit measures how long inferpair takes to refuse a file of too many requests, in each format.
func (b *bench) limit() error {
	for _, format := range requestFormats {
		p, err := b.refuse(format)
		if err != nil {
			return fmt.Errorf("%s: %w", format.name, err)
		}
		b.report(p.wall < 2*time.Second && p.peakMB < 200, "Refusing 1.1 million requests: "+format.name,
			"under 2 s and 200 MB", "%.1f s (%.1f s of CPU), %.0f MB", p.wall.Seconds(), p.cpuTime.Seconds(), p.peakMB)
	}
	return nil
}

func (b *bench) refuse(format requestFormat) (*process, error) {
	p, err := b.newProcess("limit")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(p.dir, "requests")
	defer os.Remove(path)
	if err := format.write(path); err != nil {
		return nil, err
	}
	p.cpu = b.clientCPU + "," + b.serverCPU // no server runs meanwhile
	p.arguments = []string{b.inferpair, "requests", "--requests", path}
	failure := b.run(p)
	log, err := os.ReadFile(filepath.Join(p.dir, "log"))
	if failure == nil || !bytes.Contains(log, []byte("requests, which is the limit")) {
		return nil, errors.Join(errors.New("the file was not refused for its number of requests"), failure, err)
	}
	return p, nil
}

func (f requestFormat) write(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file) // it keeps its first error for Flush
	fmt.Fprint(out, f.head)
	for i := range overLimit {
		fmt.Fprintf(out, f.entry, i, prompt(i))
	}
	fmt.Fprint(out, f.tail)
	return errors.Join(out.Flush(), file.Close())
}
