package compare

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/prose"
)

// Origin says when, by what and into which folder a capture was taken.
type Origin struct {
	Captured    string `json:"captured,omitempty"` // when it was begun, in RFC 3339 and UTC
	ToolVersion string `json:"tool_version,omitempty"`
	Dir         string `json:"dir,omitempty" report:"-"` // where Side.Invocation puts it, or else where it is now
}

func originOf(capture *record.Capture) Origin {
	origin := Origin{ToolVersion: capture.ToolVersion, Dir: cmp.Or(capture.Out, capture.Dir)}
	if !capture.Created.IsZero() {
		origin.Captured = capture.Created.UTC().Format(time.RFC3339)
	}
	return origin
}

// referenceSide describes a reference, of which nothing is measured. It is nil without one.
func referenceSide(capture *record.Capture) *Side {
	if capture == nil {
		return nil
	}
	return &Side{
		Label: capture.Label, Source: "inferpair", Origin: originOf(capture), Server: &capture.Server,
		Hardware: &capture.Hardware, Invocation: capture.Invocation, Complete: capture.Complete,
	}
}

// digestDifferences leaves out a digest that only one side has, which is no evidence of a difference.
func digestDifferences(stock, patched record.Server) (found []Difference) {
	add := func(name string, a, b *record.Digest) {
		if a != nil && b != nil && (a.Differs(b) || a.SourcesDiffer(b)) {
			found = append(found, Difference{name, apartFrom(a, b), apartFrom(b, a)})
		}
	}
	add("model digest", stock.ModelDigest, patched.ModelDigest)
	add("program digest", stock.ProgramDigest, patched.ProgramDigest)
	return found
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
