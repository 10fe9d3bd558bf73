package record

import (
	"slices"

	"github.com/inferpair/inferpair/capture/internal/credential"
)

// hideCredentials removes those that the release which stored a manifest did not recognise. A stored baseline would
// otherwise put them into every new report.
func (m *Manifest) hideCredentials() {
	var values []string
	hide := func(found credential.Found) string {
		values = slices.Concat(values, found.Values())
		return found.Redacted()
	}
	m.Server.Command = hide(credential.InCommand(m.Server.Command))
	m.Server.FoundCommand = hide(credential.InCommand(m.Server.FoundCommand))
	m.Server.StopCommand = hide(credential.InCommand(m.Server.StopCommand))
	m.Server.ExtraBody = hide(credential.InJSON(m.Server.ExtraBody))
	for i, found := range credential.InArguments(m.Invocation) {
		m.Invocation[i] = hide(found)
	}
	scrubber := credential.NewScrubber(values)
	for i := range m.Starts {
		m.Starts[i].Crash = scrubber.Scrub(m.Starts[i].Crash)
	}
}
