package server

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/capture/server/internal/wire"
	"github.com/inferpair/inferpair/telemetry"
)

// Target is how a server is reached and started, and where its capture and its logs go.
type Target struct {
	Label, Dir string
	Role       record.Role // stored in the capture; may be empty

	URL, Dialect, Model string
	APIKey              string
	Headers             http.Header
	ExtraBody           []byte // a JSON object
	CAFile, Proxy       string

	Command, StopCommand string         // with a Command the server is managed: inferpair starts and stops it
	Source               *record.Source // unless nil, the commands run in its tree
	LogMustMatch         *regexp.Regexp // checked at the end of each start
	LogMustNotMatch      *regexp.Regexp

	Location  Location
	Telemetry telemetry.Options
}

// Location says whether this machine's sensors describe a server.
type Location string

// The locations. The zero value decides by the URL's host.
const (
	Local  Location = "local"
	Remote Location = "remote"
)

// Managed reports whether inferpair starts and stops the server.
func (t Target) Managed() bool { return t.Command != "" }

// Address is the host, port and path of a server's URL, in one spelling for this machine's loopback.
func Address(url string) (string, error) {
	client, err := wire.New(wire.Options{URL: url})
	if err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(client.HostPort())
	if host = strings.ToLower(host); host == "127.0.0.1" || host == "::1" || host == "0.0.0.0" {
		host = "localhost"
	}
	return net.JoinHostPort(host, port) + client.Path(), nil
}

// CheckLog searches the log of a start for --patched-expect, to guard against a patch that never loaded. Unpatched
// says that the error is because a patched server's log lacks it.
func (t Target) CheckLog(start record.Start) (unpatched bool, err error) {
	pattern, wanted := t.LogMustMatch, true
	if pattern == nil {
		pattern, wanted = t.LogMustNotMatch, false
	}
	if pattern == nil || start.Log == "" {
		return false, nil
	}
	path := filepath.Join(t.Dir, start.Log)
	switch found, err := logMatches(path, pattern); {
	case err != nil:
		return false, fmt.Errorf("--patched-expect: %w", err)
	case found == wanted:
		return false, nil
	case found:
		return false, matchesStockError(pattern, path)
	}
	return true, fmt.Errorf("--patched-expect %q matches nothing in %s, so the patch may never have loaded",
		pattern, path)
}

// CheckBaselineLogs refuses a --patched-expect that the logs of a stored stock capture match too.
func (t Target) CheckBaselineLogs(baseline *record.Capture) error {
	for _, start := range baseline.Starts {
		if t.LogMustMatch == nil || !filepath.IsLocal(start.Log) {
			continue
		}
		// A baseline may be kept without its logs.
		path := filepath.Join(baseline.Dir, start.Log)
		if found, _ := logMatches(path, t.LogMustMatch); found {
			return matchesStockError(t.LogMustMatch, path)
		}
	}
	return nil
}

func matchesStockError(pattern *regexp.Regexp, path string) error {
	return fmt.Errorf("--patched-expect %q matches stock's log %s too, so it cannot show that the patch loaded",
		pattern, path)
}

func logMatches(path string, pattern *regexp.Regexp) (bool, error) {
	log, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer log.Close()
	byLine, err := regexp.Compile("(?m)" + pattern.String())
	return err == nil && byLine.MatchReader(bufio.NewReader(log)), err
}
