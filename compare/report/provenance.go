package report

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
	"github.com/inferpair/inferpair/compare/internal/prose"
)

// tested lists the servers that a result rests on, its reference included.
func (v Variant) tested() []*compare.Side {
	if v.Result.Reference != nil {
		return append(v.sides(), v.Result.Reference)
	}
	return v.sides()
}

// provenance says exactly what was tested and when, for a report that is kept.
func provenance(rank rank, sides []*compare.Side) section {
	grid := &table{Head: []string{""}, Keys: 1, Level: true}
	whole := section{Title: "What was tested", Rank: rank, Table: grid, Verbatim: true}
	for _, side := range sides {
		grid.Head = append(grid.Head, side.Label)
		if command := commandOf(side); command != "" {
			whole.Lines = append(append(whole.Lines, "# "+side.Label), strings.Split(command, "\n")...)
		}
		if server := orZero(side.Server); orZero(server.ProgramDigest).Sampled || orZero(server.ModelDigest).Sampled {
			whole.Notes = []string{"A sampled digest covers the size and evenly spread blocks of each large file. " +
				"It is not what sha256sum prints, and it can miss a small change."}
		}
	}
	add := func(name string, value func(*compare.Side, *record.Server) []string) {
		cells, known := []cell{lines(name)}, false
		for _, side := range sides {
			told := lines(value(side, orZero(side.Server))...)
			if len(told.Lines) == 0 {
				told = toned(faint, "unknown")
			} else {
				known = true
			}
			cells = append(cells, told)
		}
		if known {
			grid.addCells(cells...)
		}
	}
	add("captured", func(side *compare.Side, _ *record.Server) []string {
		return []string{side.Captured, named("by inferpair", side.ToolVersion)}
	})
	add("build", func(_ *compare.Side, s *record.Server) []string {
		return []string{joinKnown(" ", s.Dialect, s.Version)}
	})
	add("GPU driver", func(side *compare.Side, _ *record.Server) []string { return drivers(side) })
	add("program digest", func(_ *compare.Side, s *record.Server) []string { return digestLines(s.ProgramDigest) })
	add("model digest", func(_ *compare.Side, s *record.Server) []string { return digestLines(s.ModelDigest) })
	return whole
}

func commandOf(side *compare.Side) string {
	return cmp.Or(orZero(side.Server).Command, orZero(side.Server).FoundCommand)
}

func drivers(side *compare.Side) (names []string) {
	for _, gpu := range orZero(side.Hardware).GPUs {
		names = append(names, gpu.Driver)
	}
	return distinct(names)
}

// digestLines calls a sum SHA-256 only where sha256sum would print it.
func digestLines(digest *record.Digest) []string {
	if digest == nil || len(digest.Files) == 0 {
		return nil
	}
	var bytes int64
	for _, file := range digest.Files {
		bytes += file.Bytes
	}
	kind, files := "SHA-256", filepath.Base(digest.Files[0].Path)
	if len(digest.Files) > 1 {
		kind, files = "combined", files+" and "+prose.Plural(len(digest.Files)-1, "more file")
	}
	if digest.Sampled {
		kind = "sampled"
	}
	return []string{kind + " " + digest.Sum, files + ", " + humanize.IBytes(uint64(bytes))}
}
