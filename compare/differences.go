package compare

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
	"github.com/inferpair/inferpair/compare/result"
)

// fact is something that a manifest says of its server or machine.
type fact struct {
	kind factKind
	name string
}

// factKind says what to make of two sides that differ in a fact.
type factKind int

const (
	expected        factKind = iota // any patch may change it, or the design has dealt with it
	ofSystem                        // it can change speed, and gets a warning of its own
	configured                      // the comparison is not like for like, unless that is the patch
	reportedSetting                 // likewise, but only some kinds of server report it
)

func (f fact) String() string {
	if f.kind == reportedSetting {
		return "setting " + f.name
	}
	return f.name
}

// factsOf takes the hardware apart from the manifest, since its cards may have been renamed.
func factsOf(server *record.Server, hardware record.Hardware) map[fact]string {
	count := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	facts := map[fact]string{
		{expected, "server"}:                   server.Dialect,
		{expected, "version"}:                  server.Version,
		{expected, "command"}:                  cmp.Or(server.Command, server.FoundCommand),
		{expected, "hardware"}:                 machineOf(hardware),
		{expected, "cache capacity in tokens"}: count(server.CacheTokens),
		{ofSystem, "GPU count"}:                count(len(hardware.GPUs)),
		{ofSystem, "GPU driver"}:               eachGPU(hardware, func(gpu record.GPU) string { return gpu.Driver }),
		{ofSystem, "kernel"}:                   hardware.Kernel,
		{configured, "model"}:                  server.Model,
		{configured, "extra body"}:             server.ExtraBody,
		{configured, "context limit"}:          count(server.ContextLimit),
		{configured, "slots"}:                  count(server.Slots),
	}
	for name, value := range server.Settings {
		facts[fact{reportedSetting, name}] = value
	}
	return facts
}

// differences lists the facts on which two sides disagree, and warns of those that are not expected to.
func differences(stock, patched *record.Manifest) (found []result.Difference, warnings []string) {
	var settings []string
	add := func(f fact, a, b string) {
		found = append(found, result.Difference{Name: f.String(), Stock: a, Patched: b})
		if f.kind == ofSystem {
			warnings = append(warnings,
				fmt.Sprintf("The %s differs: %s against %s.", f, cmp.Or(a, "unknown"), cmp.Or(b, "unknown")))
		} else if f.kind != expected {
			settings = append(settings, f.name)
		}
	}
	ours := factsOf(&stock.Server, stock.Hardware)
	theirs := factsOf(&patched.Server, namedAsIn(stock.Hardware, patched.Hardware))
	alphabetically := func(a, b fact) int { return cmp.Compare(a.String(), b.String()) }
	for _, f := range slices.SortedFunc(maps.Keys(ours), alphabetically) {
		// A setting that only one server reports says that the servers differ, which is listed already.
		if a, b := ours[f], theirs[f]; a != b && (a != "" && b != "" || f.kind != reportedSetting) {
			add(f, a, b)
		}
	}
	// A digest that only one side has is no evidence of a difference.
	addDigests := func(f fact, a, b *record.Digest) {
		if a != nil && b != nil && (a.Differs(b) || a.SourcesDiffer(b)) {
			add(f, apartFrom(a, b), apartFrom(b, a))
		}
	}
	addDigests(fact{configured, "model digest"}, stock.Server.ModelDigest, patched.Server.ModelDigest)
	addDigests(fact{expected, "program digest"}, stock.Server.ProgramDigest, patched.Server.ProgramDigest)
	if len(settings) > 0 {
		warnings = append(warnings, "The servers differ in "+strings.Join(settings, ", ")+
			". Unless that is the patch, the comparison is not like for like.")
	}
	return found, warnings
}

// apartFrom abbreviates a digest, and names the files whose content the other one lacks.
func apartFrom(digest, other *record.Digest) string {
	const mostNamed = 4
	var names []string
	for _, file := range digest.Files {
		if !slices.ContainsFunc(other.Files, func(theirs record.FileDigest) bool { return theirs.Sum == file.Sum }) {
			names = append(names, filepath.Base(file.Path))
		}
	}
	if len(names) > mostNamed {
		names = append(names[:mostNamed], prose.Plural(len(names)-mostNamed, "more file"))
	}
	if digest.SourcesDiffer(other) {
		names = append(names, fmt.Sprintf("Python files (%.12s)", digest.Sources))
	}
	if len(names) == 0 {
		return digest.Short()
	}
	return digest.Short() + " with its own " + prose.List(names)
}
