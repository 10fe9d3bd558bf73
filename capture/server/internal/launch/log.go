package launch

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

const (
	maxLineBytes  = 1 << 20
	tailLines     = 20
	tailLineRunes = 300
)

// A lineLog passes output on in whole, scrubbed lines, and remembers the last ones.
// It takes every write, since a server must not block or die over its log.
type lineLog struct {
	out   io.Writer
	scrub func(string) string

	mu       sync.Mutex
	pending  []byte
	overlong bool
	tail     []string
	err      error // the first from out
}

func (l *lineLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range p {
		switch {
		case b == '\n' || b == '\r': // progress bars end their lines with \r alone
			l.endLine()
		case len(l.pending) < maxLineBytes:
			l.pending = append(l.pending, b)
		default:
			l.overlong = true
		}
	}
	return len(p), nil
}

func (l *lineLog) endLine() {
	if l.overlong {
		// The cut may have split a secret, which scrub would then not know.
		l.pending = append(l.pending[:bytes.LastIndexByte(l.pending, ' ')+1], "[line cut]"...)
	}
	line := string(l.pending)
	l.pending, l.overlong = l.pending[:0], false
	if line == "" {
		return
	}
	if l.scrub != nil {
		line = l.scrub(line)
	}
	if l.out != nil && l.err == nil {
		_, l.err = io.WriteString(l.out, line+"\n")
	}
	l.tail = append(l.tail[max(len(l.tail)-tailLines+1, 0):], fmt.Sprintf("%.*s", tailLineRunes, line))
}

// close ends an unfinished line and detaches the output, which its owner may then close.
func (l *lineLog) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endLine()
	l.out = nil
	return l.err
}

var colourCode = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)

// ending gives the last lines, safe to show on a terminal, as the end of a sentence.
func (l *lineLog) ending() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.tail) == 0 {
		return "it printed nothing"
	}
	lines := colourCode.ReplaceAllString(strings.Join(l.tail, "\n  "), "")
	return "its log ends:\n  " + strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsControl(r) {
			return ' '
		}
		return r
	}, lines)
}

// A lockedWriter lets the server's log and the watchdog's share one output.
type lockedWriter struct {
	mu  sync.Mutex
	out io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.Write(p)
}
