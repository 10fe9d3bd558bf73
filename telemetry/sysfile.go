package telemetry

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// stallTick is how long a read may block before the files behind it get another reader.
	stallTick = 50 * time.Millisecond
	// stallTicks of silence end a round. Ticks are counted, not time, so that a pause of the whole process loses nothing.
	stallTicks = 6
)

// sensorFile is a file whose driver may fail, or block for as long as its firmware does.
type sensorFile struct {
	name    string
	path    string
	readers atomic.Int32
	hung    atomic.Bool // while a reader is still inside, no other follows it
}

type fileContent struct {
	index int
	text  string
}

// readFiles returns each file's content, which is empty if it failed or hung.
func readFiles(files []*sensorFile) []string {
	var next atomic.Int32
	results := make(chan fileContent, len(files))
	work := func() {
		for i := int(next.Add(1)) - 1; i < len(files); i = int(next.Add(1)) - 1 {
			results <- fileContent{i, files[i].read()}
		}
	}
	go work()
	contents := make([]string, len(files))
	ticker := time.NewTicker(stallTick)
	defer ticker.Stop()
	for pending, silent := len(files), 0; pending > 0; {
		select {
		case result := <-results:
			contents[result.index] = result.text
			pending, silent = pending-1, 0
		case <-ticker.C:
			if int(next.Load()) < len(files) {
				go work()
			} else if silent++; silent >= stallTicks && len(results) == 0 {
				for _, file := range files {
					file.hung.Store(file.readers.Load() > 0)
				}
				return contents
			}
		}
	}
	return contents
}

func (f *sensorFile) read() string {
	if f.hung.Load() && f.readers.Load() > 0 {
		return ""
	}
	f.readers.Add(1)
	defer f.readers.Add(-1)
	defer f.hung.Store(false)
	return readOnce(f.path)
}

// readOnce reads a kernel file with a single call, as sysfs intends. os.ReadFile would spin on EAGAIN.
func readOnce(path string) string {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = syscall.Close(fd) }() // nothing was written
	var page [4096]byte
	n, err := syscall.Read(fd, page[:])
	if errors.Is(err, syscall.EINTR) {
		n, err = syscall.Read(fd, page[:])
	}
	if err != nil {
		return ""
	}
	return string(page[:n])
}

// trim removes the newline, and the NULs that pad copies of sysfs.
func trim(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return strings.TrimSpace(text)
}

// readText reads a short text that the kernel holds in memory.
func readText(path string) string { return trim(readOnce(path)) }

// properties parses lines of a name, a separator and a value.
func properties(text, separator string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, separator); ok {
			values[name] = strings.TrimSpace(value)
		}
	}
	return values
}
