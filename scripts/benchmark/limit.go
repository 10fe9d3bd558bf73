//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const (
	overLimit = 1_100_000 // a tenth more requests than a file may have
	tenth     = 100_000   // of the requests that are read before such a file is refused
)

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

// limit measures the time and memory that inferpair needs to refuse a file of too many requests, in each format. To
// show whether the time is linear, it is compared with that for a short file, which is refused for its last byte.
func (b *bench) limit() error {
	for _, format := range requestFormats {
		short, shortErr := b.refuse(format, tenth, "\x00", "NUL byte")
		long, longErr := b.refuse(format, overLimit, format.tail, "requests, which is the limit")
		if err := errors.Join(shortErr, longErr); err != nil {
			return fmt.Errorf("%s: %w", format.name, err)
		}
		growth := long.cpuTime.Seconds() / short.cpuTime.Seconds()
		b.report(growth <= 15 && long.peakMB < 1500, "Refusing 1.1 million requests: "+format.name,
			"at most 15 times the CPU time of 100,000, and under 1,500 MB",
			"%.1f times (%.1f s), %.0f MB", growth, long.cpuTime.Seconds(), long.peakMB)
	}
	return nil
}

func (b *bench) refuse(format requestFormat, requests int, tail, cause string) (*process, error) {
	p, err := b.newProcess("limit")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(p.dir, "requests")
	defer os.Remove(path)
	if err := format.write(path, requests, tail); err != nil {
		return nil, err
	}
	p.cpu = b.clientCPU + "," + b.serverCPU // no server runs meanwhile
	p.arguments = []string{b.inferpair, "requests", "--requests", path}
	failure := b.run(p)
	log, err := os.ReadFile(filepath.Join(p.dir, "log"))
	if failure == nil || !bytes.Contains(log, []byte(cause)) {
		return nil, errors.Join(fmt.Errorf("the file was not refused with %q", cause), failure, err)
	}
	return p, nil
}

func (f requestFormat) write(path string, requests int, tail string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file) // it keeps its first error for Flush
	fmt.Fprint(out, f.head)
	for i := range requests {
		fmt.Fprintf(out, f.entry, i, prompt(i))
	}
	fmt.Fprint(out, tail)
	return errors.Join(out.Flush(), file.Close())
}
