package record

import (
	"maps"
	"reflect"
)

// Identity tells whether a server is the one that was seen before. Its values are hashes. One is empty where it could
// not be known, as in a container, and then shows nothing either way.
type Identity struct {
	// Setup covers all that went into the server: the content of its files, its arguments and its environment.
	Setup string `json:"setup,omitempty"`
	// NamedFiles covers the one part of that which cannot change by the way: the files that its arguments name.
	NamedFiles string `json:"named_files,omitempty"`
	// Process covers the one life of the processes that answered.
	Process string `json:"process,omitempty"`
}

// Proves reports whether two identities are known to be of one server, or of two that are set up alike.
func (i Identity) Proves(other Identity) bool {
	return i.sameProcess(other) || i.Setup != "" && i.Setup == other.Setup
}

func (i Identity) sameProcess(other Identity) bool {
	return i.Process != "" && i.Process == other.Process
}

// Sameness says in words why nothing can have been patched between two captures. It is empty if something may have.
func (m *Manifest) Sameness(other *Manifest) string {
	a, b := m.Server, other.Server
	switch {
	case !m.Identity.Proves(other.Identity), a.Model != b.Model, a.ExtraBody != b.ExtraBody,
		len(a.ProgramDigest.Changes(b.ProgramDigest)) > 0, a.ModelDigest.Differs(b.ModelDigest):
		return ""
	case m.Identity.sameProcess(other.Identity) && maps.Equal(a.Settings, b.Settings):
		return "are one running process"
	case !m.Identity.sameProcess(other.Identity) && m.Hardware.runsLike(other.Hardware):
		return "ran byte-identical programs with the same arguments and environment"
	}
	return ""
}

// runsLike is false if the machine, its kernel or a driver may be what is being tested.
func (h Hardware) runsLike(other Hardware) bool {
	return h.CPU == other.CPU && h.Kernel == other.Kernel && reflect.DeepEqual(h.GPUs, other.GPUs)
}

// KnownToDiffer is false if either value is empty, since one that is not known shows nothing.
func KnownToDiffer(a, b string) bool { return a != "" && b != "" && a != b }
