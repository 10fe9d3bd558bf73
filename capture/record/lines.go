package record

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"

	json "github.com/goccy/go-json"
	"github.com/klauspost/compress/zstd"
)

const (
	batchBytes   = 256 << 10
	batchesAhead = 4
)

// textBuffers hold the lines of a batch until they are parsed, which copies all that it keeps. Fresh ones would be
// most of a comparison's garbage.
var textBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, 2*batchBytes)) }}

// batch is some lines on their way to being items.
type batch[T any] struct {
	items []*T
	err   error // of the line after the items
	done  chan struct{}
}

// decodeLines visits the lines in order. They are parsed ahead on other cores, since that is most of a comparison's
// time.
func decodeLines[T any](compressed io.Reader, maxBytes int64, wantLines int, visit func(*T) error) error {
	decoder, err := zstd.NewReader(compressed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(32<<20))
	if err != nil {
		return err
	}
	defer decoder.Close()
	batches, stop := make(chan *batch[T], batchesAhead), make(chan struct{})
	go readBatches(bufio.NewReaderSize(decoder, 64<<10), maxBytes, batches, stop)
	defer func() {
		close(stop)
		for range batches { // the reader must be done before its file is closed
		}
	}()
	lines := 0
	for next := range batches {
		<-next.done
		for _, item := range next.items {
			if lines++; lines > wantLines {
				break
			}
			if err := visit(item); err != nil {
				return fmt.Errorf("line %d: %w", lines, err)
			}
		}
		if lines > wantLines {
			break
		}
		if next.err != nil {
			return fmt.Errorf("line %d: %w", lines+1, next.err)
		}
	}
	if lines != wantLines {
		return fmt.Errorf("it does not have the %d lines that the manifest lists", wantLines)
	}
	return nil
}

func readBatches[T any](reader *bufio.Reader, maxBytes int64, batches chan<- *batch[T], stop <-chan struct{}) {
	const mostLines = 256 // a short line can make a large item
	defer close(batches)
	var err error
	for read := int64(0); err == nil; {
		var lines [][]byte
		buffer := textBuffers.Get().(*[]byte)
		size := 0
		for err == nil && size < batchBytes && len(lines) < mostLines {
			var line []byte
			line, err = readLine(reader, (*buffer)[size:size])
			if size, read = size+len(line), read+int64(len(line)); read > maxBytes && err == nil {
				err = fmt.Errorf("the file expands past the limit of %d MiB for one of its size", maxBytes>>20)
			}
			if err == nil || errors.Is(err, io.EOF) && len(line) > 0 {
				lines = append(lines, line)
			}
		}
		next := &batch[T]{done: make(chan struct{})}
		if !errors.Is(err, io.EOF) {
			next.err = err
		}
		go func() {
			next.parse(lines)
			textBuffers.Put(buffer)
		}()
		select {
		case batches <- next:
		case <-stop:
			return
		}
		if size > 4*batchBytes {
			<-next.done // very long lines are held one at a time
		}
	}
}

func (b *batch[T]) parse(lines [][]byte) {
	defer close(b.done)
	for _, line := range lines {
		item := new(T)
		if err := json.Unmarshal(line, item); err != nil {
			b.err = err
			return
		}
		b.items = append(b.items, item)
	}
}

// readLine returns a line, in the given room if it fits. bufio.Scanner would take quadratic time over a long one.
func readLine(reader *bufio.Reader, room []byte) (line []byte, err error) {
	for line = room; ; {
		part, err := reader.ReadSlice('\n')
		if len(line)+len(part) > maxLineBytes {
			return line, fmt.Errorf("it is over the limit of %d MiB", maxLineBytes>>20)
		}
		if line = append(line, part...); !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}
