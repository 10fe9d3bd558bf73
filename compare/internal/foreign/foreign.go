// Package foreign reads the result files of other benchmark tools, recognised by their content,
// and restates them in inferpair's definitions. A nil value is one that the file lacks.
package foreign

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/inferpair/inferpair/compare/internal/stat"
)

// File is what one result file holds.
type File struct {
	Tool     string
	Sides    []*Side          // one, or stock and then patched
	Numerics map[int]Numerics // by concurrency; only in a file with two sides
}

// Side is one server's results.
type Side struct {
	Label      string // empty unless the file names its sides
	Model      string
	Incomplete bool
	LoadS      *stat.Distribution
	Levels     []*Level
	Notes      []string // where the tool's definitions are not ours
}

// Numerics is what a file says of the agreement of its two sides.
type Numerics struct {
	CommonPrefixTokens *stat.Distribution
	LogprobDifference  *stat.Distribution
	IdenticalRequests  *int
}

func (s *Side) note(text string) {
	if !slices.Contains(s.Notes, text) {
		s.Notes = append(s.Notes, text)
	}
}

func oneSide(side *Side) *File { return &File{Sides: []*Side{side}} }

type format struct {
	tool       string
	recognises func(*document) bool
	read       func([]*document) (*File, error)
}

var formats = []format{
	{"A/B summary", having("settings", "comparisons"), single(readSummary)},
	{"concurrency sweep", having("concurrency_sweep"), single(readSweep)},
	{"phased bench", isPhased, single(readPhased)},
	{"optimum-benchmark", having("prefill", "decode"), single(readOptimum)},
	{"guidellm", isGuidellm, single(readGuidellm)},
	{"vllm bench serve", having("num_prompts", "completed", "duration"), readVLLM},
	{"aiperf", isAiperfSummary, single(readAiperfSummary)},
	{"aiperf", isAiperfRecord, readAiperfRecords},
}

var errUnknown = errors.New("it is not a result file that inferpair reads; those are the JSON results of " +
	"vllm bench serve, guidellm, aiperf and optimum-benchmark, A/B summaries, concurrency sweeps and phased benches")

func having(keys ...string) func(*document) bool {
	return func(d *document) bool { return d.has(keys...) }
}

func single(read func(*document) (*File, error)) func([]*document) (*File, error) {
	return func(documents []*document) (*File, error) {
		if len(documents) > 1 {
			return nil, fmt.Errorf("a second result begins on line %d; keep one in each file", documents[1].line)
		}
		return read(documents[0])
	}
}

// Parse recognises and reads the content of a result file.
func Parse(content []byte) (*File, error) {
	documents, err := splitDocuments(content)
	if err != nil {
		return nil, err
	}
	first := documents[0]
	switch {
	case first.has("schema_version", "settings"), first.has("schema_version", "ranking"):
		// A report has every key of an A/B summary, but not the evidence that its verdict rests on.
		return nil, errors.New("it is a report that inferpair wrote; give the capture folders that it was made from")
	case first.has("format_version", "passes"):
		return nil, errors.New("it is the manifest of a capture; give the folder that holds it")
	}
	at := slices.IndexFunc(formats, func(f format) bool { return f.recognises(first) })
	if at < 0 {
		return nil, errUnknown
	}
	file, err := formats[at].parse(documents)
	if err != nil {
		return nil, fmt.Errorf("as a result of %s: %w", formats[at].tool, err)
	}
	return file, nil
}

func (f format) parse(documents []*document) (*File, error) {
	for _, d := range documents {
		if !f.recognises(d) {
			return nil, fmt.Errorf("line %d holds something else; keep one tool's results in each file", d.line)
		}
	}
	file, err := f.read(documents)
	if err != nil {
		return nil, err
	}
	file.Tool = f.tool
	for _, side := range file.Sides {
		if !slices.ContainsFunc(side.Levels, (*Level).measured) {
			return nil, errors.New("it holds no measurement of text generation; give the results of a finished benchmark")
		}
		if err := side.nameLevelsApart(); err != nil {
			return nil, err
		}
	}
	return file, nil
}

// maxLevels bounds the columns of a report.
const maxLevels = 1000

// nameLevelsApart numbers the phases of levels that would otherwise share a name.
func (s *Side) nameLevelsApart() error {
	if len(s.Levels) > maxLevels {
		return fmt.Errorf("it has %d load levels, and at most %d are read; split the file", len(s.Levels), maxLevels)
	}
	taken := map[Load]bool{}
	for _, level := range s.Levels {
		if level.Concurrency < 1 {
			return errors.New("a load level has no concurrency of 1 or more")
		}
		prefix := level.Phase
		if prefix != "" {
			prefix += "-"
		}
		for repeat := 2; taken[level.Load()]; repeat++ {
			level.Phase = prefix + "again" + strconv.Itoa(repeat)
		}
		taken[level.Load()] = true
	}
	return nil
}

// mentions reports whether the value of key has that text anywhere in it.
func (d *document) mentions(key, text string) bool {
	return bytes.Contains(d.fields[key], []byte(text))
}
