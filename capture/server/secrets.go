package server

import (
	"net/url"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/internal/credential"
	"github.com/inferpair/inferpair/capture/record"
)

// Secrets lists the credentials that a server or an error message may repeat. A client adds those of its own
// key, headers and URLs.
func Secrets(targets []Target, requests []record.Request) []string {
	secrets := credential.OfEnvironment()
	for _, target := range targets {
		exporter := target.Telemetry.MetricsURL
		if !strings.Contains(exporter, "://") {
			exporter = "http://" + exporter
		}
		address, _ := url.Parse(exporter) // telemetry refuses one that is not valid
		secrets = slices.Concat(secrets, credential.OfURL(address),
			credential.InCommand(target.Command).Values(), credential.InCommand(target.StopCommand).Values(),
			credential.InJSON(string(target.ExtraBody)).Values())
	}
	for _, request := range requests {
		secrets = append(secrets, credential.InJSON(string(request.Extra)).Values()...)
	}
	return secrets
}

// ShownCommand is a command as it may be stored and shown.
func (s *Server) ShownCommand(command string) string {
	return s.Scrub(credential.InCommand(command).Redacted())
}

// ShownJSON is an extra body as it may be stored and shown.
func (s *Server) ShownJSON(object string) string {
	return s.Scrub(credential.InJSON(object).Redacted())
}

// ShownModel hides the credentials of a model that is named by its URL.
func ShownModel(name string) string { return credential.InCommand(name).Redacted() }

// ShownArguments is a command line as it may be stored and shown, without the credentials of any of the servers.
func ShownArguments(arguments []string, servers ...*Server) (shown []string) {
	for _, found := range credential.InArguments(arguments) {
		argument := found.Redacted()
		for _, server := range servers {
			argument = server.Scrub(argument)
		}
		shown = append(shown, argument)
	}
	return shown
}
