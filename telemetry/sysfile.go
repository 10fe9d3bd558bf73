package telemetry

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// stallTick is how long a read may block before the files behind it get another reader.
	stallTick = 50 * time.Millisecond
	// stallTicks is how many ticks a round waits for its last files. It counts ticks and not time, so that a pause of
	// the whole process does not make a file look hung.
	stallTicks = 6
)

// sensorFile is a file whose driver may fail, or block for as long as its firmware does.
type sensorFile struct {
	name    string
	path    string
	readers atomic.Int32
	hung    atomic.Bool // while a reader is still inside, no other follows it

	mu     sync.Mutex
	spare  []int // open descriptors that no reader has; opening costs more than reading
	closed bool
}

// round is one trip over some files, by as many readers as it takes.
type round struct {
	files    []*sensorFile
	contents []atomic.Pointer[string]
	claimed  atomic.Int32
	finished atomic.Int32
	done     chan struct{}
}

// readFiles returns each file's content, which is empty if it failed or hung.
func readFiles(files []*sensorFile) []string {
	if len(files) == 0 {
		return nil
	}
	r := &round{files: files, contents: make([]atomic.Pointer[string], len(files)), done: make(chan struct{})}
	go r.work()
	r.supervise()
	contents := make([]string, len(files))
	for i, file := range files {
		if content := r.contents[i].Load(); content != nil {
			contents[i] = *content
		} else {
			file.hung.Store(true)
		}
	}
	return contents
}

func (r *round) work() {
	for i := int(r.claimed.Add(1)) - 1; i < len(r.files); i = int(r.claimed.Add(1)) - 1 {
		r.contents[i].Store(new(r.files[i].read()))
		if int(r.finished.Add(1)) == len(r.files) {
			close(r.done)
		}
	}
}

// supervise returns when every file has been read or has been given up.
func (r *round) supervise() {
	ticker := time.NewTicker(stallTick)
	defer ticker.Stop()
	for silent := 0; silent < stallTicks; {
		select {
		case <-r.done:
			return
		case <-ticker.C:
		}
		if int(r.claimed.Load()) < len(r.files) {
			go r.work()
		} else {
			silent++
		}
	}
}

func (f *sensorFile) read() string {
	if f.hung.Load() && f.readers.Load() > 0 {
		return ""
	}
	f.readers.Add(1)
	defer f.readers.Add(-1)
	defer f.hung.Store(false)
	if fd, ok := f.take(); ok {
		// Sysfs makes its text anew for each read at offset 0. A file that was replaced has no links.
		var stat syscall.Stat_t
		if syscall.Fstat(fd, &stat) == nil && stat.Nlink > 0 {
			if text, err := readPage(func(page []byte) (int, error) { return syscall.Pread(fd, page, 0) }); err == nil {
				f.keep(fd)
				return text
			}
		}
		_ = syscall.Close(fd) // nothing was written
	}
	text, fd, ok := openAndRead(f.path)
	if ok {
		f.keep(fd)
	}
	return text
}

func (f *sensorFile) take() (fd int, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.spare) == 0 {
		return 0, false
	}
	fd, f.spare = f.spare[len(f.spare)-1], f.spare[:len(f.spare)-1]
	return fd, true
}

func (f *sensorFile) keep(fd int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		_ = syscall.Close(fd)
	} else {
		f.spare = append(f.spare, fd)
	}
}

// close does not wait for a reader, which closes its own descriptor when it returns.
func (f *sensorFile) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, fd := range f.spare {
		_ = syscall.Close(fd)
	}
	f.spare, f.closed = nil, true
}

// openAndRead leaves the file open if it could be read.
func openAndRead(path string) (text string, fd int, ok bool) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return "", 0, false
	}
	if text, err = readPage(func(page []byte) (int, error) { return syscall.Read(fd, page) }); err != nil {
		_ = syscall.Close(fd)
	}
	return text, fd, err == nil
}

// pages spare each short-lived reader from growing its stack.
var pages = sync.Pool{New: func() any { return new([4096]byte) }}

// readPage makes a single call, as sysfs intends. os.ReadFile would spin on EAGAIN.
func readPage(read func([]byte) (int, error)) (string, error) {
	page := pages.Get().(*[4096]byte)
	defer pages.Put(page)
	n, err := read(page[:])
	if errors.Is(err, syscall.EINTR) {
		n, err = read(page[:])
	}
	if err != nil {
		return "", err
	}
	return string(page[:n]), nil
}

// trim removes the newline, and the NULs that pad copies of sysfs.
func trim(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return strings.TrimSpace(text)
}

// readText reads a short text that the kernel holds in memory.
func readText(path string) string {
	text, fd, ok := openAndRead(path)
	if ok {
		_ = syscall.Close(fd)
	}
	return trim(text)
}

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
