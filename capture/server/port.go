package server

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// PortMark stands for the server's port in its commands, and in its URL.
const PortMark = "{port}"

// chosenPorts keeps two servers of one job from being given the same port, which is free until the first has started.
var chosenPorts sync.Map

var portFlag = regexp.MustCompile(`\s--port[=\s]+["']?(\d+)\b`)

// ChoosePort completes the URL of a target whose command has a PortMark or a --port. A URL with a port keeps it.
func (t *Target) ChoosePort() error {
	if !t.ChoosesPort() {
		// In a container or on another machine, the server's own port need not be the one at which it is reached.
		if ports := portFlag.FindAllStringSubmatch(t.Command, -1); t.URL == "" && len(ports) == 1 && t.launchedBy() == "" {
			t.URL = "127.0.0.1:" + ports[0][1]
		}
		if strings.Contains(t.URL, PortMark) {
			return errors.New("its URL has {port}, and no command has; add it where the server takes its port")
		}
		return nil
	}
	if t.URL = cmp.Or(t.URL, "127.0.0.1:"+PortMark); !strings.Contains(t.URL, PortMark) {
		return nil
	}
	// The system hands out higher ports to connections, one of which could take this one while the server starts.
	const lowest, count, tries = 20000, 12000, 100
	for range tries {
		port := strconv.Itoa(lowest + rand.IntN(count))
		if _, taken := chosenPorts.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			t.URL = strings.ReplaceAll(t.URL, PortMark, port)
			return listener.Close()
		}
	}
	return errors.New("no free port was found for {port}; give one in its URL")
}

// ChoosesPort reports whether the server is told its port, which then says nothing of which server it is.
func (t Target) ChoosesPort() bool { return strings.Contains(t.Command, PortMark) }

// Port is that of a server's URL, or empty if the URL is not valid.
func Port(url string) string {
	address, _ := Address(url)
	hostPort, _, _ := strings.Cut(address, "/")
	_, port, _ := net.SplitHostPort(hostPort)
	return port
}

// WithPort is a command as it is run for a server at a URL.
func WithPort(command, url string) string { return strings.ReplaceAll(command, PortMark, Port(url)) }
