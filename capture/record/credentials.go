package record

import (
	"path/filepath"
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
	m.Server.URL = hide(credential.InCommand(m.Server.URL))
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

// Redacted stands where a credential was.
const Redacted = credential.Mark

// Screen hides in a report whatever is not known to be harmless.
type Screen = credential.Screen

// Screen leaves of the server's description only what may be shown in public.
func (s *Server) Screen(screen *Screen) {
	s.Model = screen.URLsIn(s.Model)
	screen.Allow(s.Model)
	for _, digest := range []*Digest{s.ProgramDigest, s.ModelDigest} {
		if digest != nil && len(digest.Files) > 0 {
			screen.Allow(filepath.Base(digest.Files[0].Path))
		}
	}
	s.URL, s.ExtraBody = screen.URL(s.URL), screen.JSON(s.ExtraBody)
	for _, command := range []*string{&s.Command, &s.FoundCommand, &s.StopCommand} {
		*command = screen.Command(*command)
	}
	if s.Source != nil {
		s.Source = new(*s.Source)
		s.Source.Build = screen.Command(s.Source.Build)
	}
	for name, value := range s.Settings {
		s.Settings[name] = screen.URLsIn(value)
	}
}
