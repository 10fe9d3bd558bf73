// Package foreign reads the result files of other benchmark tools, recognised by their content,
// and restates them in inferpair's definitions. A nil value is one that the file lacks.
package foreign

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// File is what one result file holds.
type File struct {
	Tool  string
	Sides []*Side // one, or stock and then patched
	// comparisons have, by concurrency, what a file with two sides says of their agreement.
	comparisons map[int]result.Comparison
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
	{"SGLang bench_serving", having("total_output_tokens_retokenized", "completed", "duration"), readSGLang},
	{llamaBench, having("avg_ts", "n_prompt", "n_gen"), readLlamaJSON},
	{"aiperf", isAiperfSummary, single(readAiperfSummary)},
	{"aiperf", isAiperfRecord, readAiperfRecords},
}

var errUnknown = errors.New("it is not a result file that inferpair reads; those are llama-bench's output, the JSON " +
	"results of vllm bench serve, SGLang's bench_serving, guidellm, aiperf and optimum-benchmark, A/B summaries, " +
	"concurrency sweeps and phased benches")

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
	text, err := asUTF8(content)
	if err != nil {
		return nil, err
	}
	if file, err := parseLlamaText(text); file != nil || err != nil {
		return finish(llamaBench, file, err)
	}
	documents, err := splitDocuments(text)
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
	return finish(formats[at].tool, file, err)
}

func (f format) parse(documents []*document) (*File, error) {
	for _, d := range documents {
		if !f.recognises(d) {
			return nil, fmt.Errorf("line %d holds something else; keep one tool's results in each file", d.line)
		}
	}
	return f.read(documents)
}

// finish checks and names what a tool's reader returned.
func finish(tool string, file *File, err error) (*File, error) {
	for i := 0; err == nil && i < len(file.Sides); i++ {
		err = file.Sides[i].check()
	}
	if err != nil {
		return nil, fmt.Errorf("as a result of %s: %w", tool, err)
	}
	file.Tool = tool
	NameLevels(file.Sides...)
	return file, nil
}

const (
	maxLevels   = 1000 // bounds the columns of a report
	maxSettings = 200  // llama-bench has about 45
)

func (s *Side) check() error {
	switch {
	case !slices.ContainsFunc(s.Levels, (*Level).measured):
		return errors.New("it holds no measurement of text generation; give the results of a finished benchmark")
	case len(s.Levels) > maxLevels:
		return fmt.Errorf("it has %d load levels, and at most %d are read; split the file", len(s.Levels), maxLevels)
	case len(settingNames(s.Levels)) > maxSettings:
		return fmt.Errorf("its tests have over %d different fields; give the file as the tool wrote it", maxSettings)
	case slices.ContainsFunc(s.Levels, func(l *Level) bool { return l.Concurrency < 1 }):
		return errors.New("a load level has no concurrency of 1 or more")
	}
	return nil
}

// mentions reports whether the value of key has that text anywhere in it.
func (d *document) mentions(key, text string) bool {
	return bytes.Contains(d.fields[key], []byte(text))
}
