package foreign

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// A phased bench repeats one request, or one wave of requests, in each named phase.
type phasedFile struct {
	Phases map[string]phase `json:"phases"`
}

type phase struct {
	Start           string       `json:"start"`
	End             string       `json:"end"`
	DecodeRate      phaseSummary `json:"decode_tps"`
	OutputRate      phaseSummary `json:"e2e_tps"`
	TTFT            phaseSummary `json:"ttft_s"`
	OutputTokens    []count      `json:"completion_tokens"`
	DistinctOutputs amount       `json:"distinct_outputs"`
	Errors          []problem    `json:"errors"`
	Waves           []struct {
		Wall        amount    `json:"wall_s"`
		Tokens      count     `json:"tokens"`
		DecodeRates []amount  `json:"per_stream_decode"`
		Errors      []problem `json:"errors"`
	} `json:"waves"`
}

type phaseSummary struct {
	N                       count
	Median, Min, Max, Stdev amount
}

func (s phaseSummary) distribution() *stat.Distribution {
	return summary{N: s.N, P50: s.Median, Min: s.Min, Max: s.Max, Stdev: s.Stdev}.scaled(1)
}

var phaseKey = regexp.MustCompile(`^c([1-9][0-9]{0,8})(?:-(.+))?$`)

func isPhased(d *document) bool {
	return d.mentions("phases", `"decode_tps"`) || d.mentions("phases", `"agg_tps"`)
}

func readPhased(d *document) (*parsedFile, error) {
	var in phasedFile
	if err := d.decode(&in); err != nil {
		return nil, err
	}
	side := &fileSide{}
	side.note("Decode rates are the file's own, and it does not say whether they count the first token.")
	names := slices.SortedFunc(maps.Keys(in.Phases), func(a, b string) int {
		return cmp.Or(strings.Compare(in.Phases[a].Start, in.Phases[b].Start), strings.Compare(a, b))
	})
	for _, name := range names {
		parts := phaseKey.FindStringSubmatch(name)
		if parts == nil {
			return nil, fmt.Errorf("phase %.60q is not named cCONCURRENCY or cCONCURRENCY-NAME; rename it", name)
		}
		level, stated := &loadLevel{phase: parts[2]}, in.Phases[name]
		level.concurrency, _ = strconv.Atoi(parts[1]) // the pattern has at most nine digits
		if len(stated.Waves) == 0 {
			stated.fillRepeats(level)
			side.note("A phase without waves has medians but no means, " +
				"and its throughput is its tokens over the time from its start to its end.")
			if level.WallS == nil {
				side.note("A phase has no ISO 8601 start and later end, so its throughput is not known.")
			}
		} else if err := stated.fillWaves(level); err != nil {
			return nil, fmt.Errorf("phase %.60q: %w", name, err)
		}
		level.addErrors(stated.Errors)
		side.levels = append(side.levels, level.derive())
	}
	return oneSide(side), nil
}

func (l *loadLevel) addErrors(problems []problem) {
	if problems != nil {
		l.Errors = sum(cmp.Or(l.Errors, new(0)), new(len(problems)))
	}
	if len(problems) > 0 {
		l.firstError = cmp.Or(l.firstError, string(problems[0]))
	}
}

func (p phase) fillRepeats(level *loadLevel) {
	level.DecodeTokensS, level.OutputTokensS, level.TTFTS = p.DecodeRate.distribution(), p.OutputRate.distribution(),
		p.TTFT.distribution()
	level.DistinctOutputs = stat.Describe(stat.AppendKnown(nil, p.DistinctOutputs.value))
	if p.OutputTokens != nil {
		var tokens []*int
		for _, n := range p.OutputTokens {
			tokens = append(tokens, n.value)
		}
		level.completed, level.OutputTokens = new(len(tokens)), sum(tokens...)
	}
	if start, end := parseTime(p.Start), parseTime(p.End); !start.IsZero() && end.After(start) {
		level.WallS = new(end.Sub(start).Seconds())
	}
}

// parseTime reads the forms of ISO 8601 that Python writes. It is the zero time for any other text.
func parseTime(text string) time.Time {
	for _, zone := range []string{"Z07:00", "Z0700", ""} {
		if at, err := time.Parse("2006-01-02T15:04:05"+zone, strings.Replace(text, " ", "T", 1)); err == nil {
			return at
		}
	}
	return time.Time{}
}

// fillWaves takes each wave for a run.
func (p phase) fillWaves(level *loadLevel) error {
	var decodeRates []float64
	level.WallS, level.OutputTokens, level.completed = new(0.0), new(0), new(0)
	for i, stated := range p.Waves {
		rate := ratio(stated.Tokens.value, stated.Wall.value)
		if rate == nil {
			return fmt.Errorf("wave %d lacks its tokens or wall_s; give the file as the tool wrote it", i+1)
		}
		wave := result.Wave{
			WallS: *stated.Wall.value, OutputTokens: *stated.Tokens.value, OutputTokensS: *rate,
			StreamDecodeTokensS: append([]float64{}, known(stated.DecodeRates, 1)...), Errors: len(stated.Errors),
		}
		*level.WallS += wave.WallS
		*level.OutputTokens += wave.OutputTokens
		*level.completed += max(level.concurrency-wave.Errors, 0)
		level.addErrors(stated.Errors)
		level.Waves, level.runs.throughput = append(level.Waves, wave), append(level.runs.throughput, *rate)
		decodeRates = append(decodeRates, wave.StreamDecodeTokensS...)
	}
	level.DecodeTokensS = stat.Describe(decodeRates)
	return nil
}
