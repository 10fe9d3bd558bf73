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

// parsedFile is what one result file holds.
type parsedFile struct {
	tool  string
	sides []*fileSide // one, or stock and then patched
	// comparisons have, by concurrency, what a file with two sides says of their agreement.
	comparisons map[int]result.Comparison
}

// fileSide is one server's results.
type fileSide struct {
	label      string // empty unless the file names its sides
	model      string
	incomplete bool
	loadS      *stat.Distribution
	levels     []*loadLevel
	notes      []string // where the tool's definitions are not ours
}

func (s *fileSide) note(text string) {
	if !slices.Contains(s.notes, text) {
		s.notes = append(s.notes, text)
	}
}

func oneSide(side *fileSide) *parsedFile { return &parsedFile{sides: []*fileSide{side}} }

type format struct {
	tool       string
	recognises func(*document) bool
	read       func([]*document) (*parsedFile, error)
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

func single(read func(*document) (*parsedFile, error)) func([]*document) (*parsedFile, error) {
	return func(documents []*document) (*parsedFile, error) {
		if len(documents) > 1 {
			return nil, fmt.Errorf("a second result begins on line %d; keep one in each file", documents[1].line)
		}
		return read(documents[0])
	}
}

// parse recognises and reads the content of a result file.
func parse(content []byte) (*parsedFile, error) {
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

func (f format) parse(documents []*document) (*parsedFile, error) {
	for _, d := range documents {
		if !f.recognises(d) {
			return nil, fmt.Errorf("line %d holds something else; keep one tool's results in each file", d.line)
		}
	}
	return f.read(documents)
}

// finish checks and names what a tool's reader returned.
func finish(tool string, file *parsedFile, err error) (*parsedFile, error) {
	for i := 0; err == nil && i < len(file.sides); i++ {
		err = file.sides[i].check()
	}
	if err != nil {
		return nil, fmt.Errorf("as a result of %s: %w", tool, err)
	}
	file.tool = tool
	nameLevels(file.sides...)
	return file, nil
}

const (
	maxLevels   = 1000 // bounds the columns of a report
	maxSettings = 200  // llama-bench has about 45
)

func (s *fileSide) check() error {
	switch {
	case !slices.ContainsFunc(s.levels, (*loadLevel).measured):
		return errors.New("it holds no measurement of text generation; give the results of a finished benchmark")
	case len(s.levels) > maxLevels:
		return fmt.Errorf("it has %d load levels, and at most %d are read; split the file", len(s.levels), maxLevels)
	case len(settingNames(s.levels)) > maxSettings:
		return fmt.Errorf("its tests have over %d different fields; give the file as the tool wrote it", maxSettings)
	case slices.ContainsFunc(s.levels, func(l *loadLevel) bool { return l.concurrency < 1 }):
		return errors.New("a load level has no concurrency of 1 or more")
	}
	return nil
}

// mentions reports whether the value of key has that text anywhere in it.
func (d *document) mentions(key, text string) bool {
	return bytes.Contains(d.fields[key], []byte(text))
}
