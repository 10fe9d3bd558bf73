package workload

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A fileSet is the requests of one of the user's files.
type fileSet struct {
	Set
	path string
}

// files lists the user's files in their order.
func (s Source) files() []string {
	return slices.DeleteFunc(slices.Concat([]string{s.File}, s.MoreFiles), func(path string) bool { return path == "" })
}

// readFiles leaves a single file's requests as they are. Each of several becomes a phase that is named after it.
func readFiles(source Source) ([]fileSet, error) {
	var files []fileSet
	paths, taken, requests := source.files(), phaseNames{}, 0
	for _, source.File = range paths {
		set, err := withFile("request file", source.File, func(raw io.Reader) (Set, error) {
			return readRequests(raw, source)
		})
		if err != nil {
			return nil, err
		}
		label := filepath.Base(source.File)
		if len(paths) > 1 {
			label += " (" + taken.setApart(set, source.File) + ")"
		}
		if requests += len(set.Requests); requests > maxRequests || len(taken) > maxPhases {
			return nil, fmt.Errorf("%s: the files have over %d requests or %d phases together, which is the limit: "+
				"give fewer, or --count", source.File, maxRequests, maxPhases)
		}
		for i, note := range set.Notes {
			set.Notes[i] = label + ": " + note
		}
		set.FileNotes = set.Notes
		files = append(files, fileSet{set, source.File})
	}
	return files, nil
}

// phaseNames are those that files have taken. They are kept in lower case, since they become parts of file names and
// some file systems ignore case.
type phaseNames map[string]bool

// setApart gives a file's requests phases and ids that no other file has, and lists those phases in words.
func (taken phaseNames) setApart(set Set, path string) string {
	renamed := map[string]string{}
	var phases []string
	for i := range set.Requests {
		request := &set.Requests[i]
		if renamed[request.Phase] == "" {
			wanted := request.Phase
			if wanted == filePhase {
				wanted = phaseOf(path)
			}
			renamed[request.Phase] = taken.claim(wanted)
			phases = append(phases, renamed[request.Phase])
		}
		request.Phase = renamed[request.Phase]
		// A canary is in the phase of the request that it repeats.
		if request.ID = request.Phase + "/" + request.ID; request.Repeats != "" {
			request.Repeats = request.Phase + "/" + request.Repeats
		}
	}
	if len(phases) > 1 {
		return "phases " + strings.Join(phases, ", ")
	}
	return "phase " + phases[0]
}

var (
	notInPhaseName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
	// generatedPhase matches the phases of generated prompts and of traffic.
	generatedPhase = regexp.MustCompile(`(?i)^(synthetic|trace|rate-[\d.]+|thorough-.*|mixed|images|adapters|plain-text)$`)
)

func phaseOf(path string) string {
	name := unpackedName(path)
	name = notInPhaseName.ReplaceAllString(strings.TrimSuffix(name, filepath.Ext(name)), "-")
	return cmp.Or(strings.Trim(name, "_.-"), filePhase)
}

// claim returns a free name that is like the wanted one. It avoids the built-in names whether or not they are in use,
// so that a file's phase and ids do not change with the suites beside it.
func (taken phaseNames) claim(wanted string) string {
	if _, err := findSuite(strings.ToLower(wanted)); err == nil || generatedPhase.MatchString(wanted) {
		wanted = "file-" + wanted
	}
	for number, suffix := 2, ""; ; number, suffix = number+1, "-"+strconv.Itoa(number) {
		name := wanted[:min(len(wanted), maxPhaseLength-len(suffix))] + suffix
		if !taken[strings.ToLower(name)] {
			taken[strings.ToLower(name)] = true
			return name
		}
	}
}
