package workload

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/inferpair/inferpair/capture/record"
)

// trace is as much of a file as is to be replayed, with its times scaled.
type trace struct {
	name    string
	rows    []traceRow
	hasMore bool
}

func (t Traffic) loadTrace(source Source) (trace, error) {
	hasMore := false
	scaled := func(at time.Duration) time.Duration { return time.Duration(float64(at) / cmp.Or(t.TraceSpeed, 1)) }
	enough := func(rows int, at time.Duration) bool {
		hasMore = source.Count > 0 && rows == source.Count || t.Duration > 0 && scaled(at) >= t.Duration
		return hasMore
	}
	rows, err := withFile("trace", t.Trace, func(raw io.Reader) ([]traceRow, error) {
		return readTrace(raw, source.Encoding, enough)
	})
	for i := range rows {
		if rows[i].at = scaled(rows[i].at); rows[i].at < 0 || rows[i].at > longestTrace {
			return trace{}, fmt.Errorf("%s would take over a year to replay: raise --trace-speed", t.Trace)
		}
	}
	return trace{t.Trace, rows, hasMore}, err
}

// blockSizes are those that a trace's hash ids may stand for, Mooncake's first.
var blockSizes = []int{512, 256, 128, 64, 32, 16, 1024}

// blockSizeOf finds the size at which each prompt has an id for every block, the last perhaps excepted. Failing that,
// the ids are taken to name only the beginnings of the prompts.
func blockSizeOf(rows []traceRow) (size int, found bool) {
	for _, whole := range []bool{true, false} {
		for _, size := range blockSizes {
			misfit := func(row traceRow) bool {
				ids := len(row.blocks)
				return ids > (row.prompt+size-1)/size || whole && ids > 0 && ids < row.prompt/size
			}
			if !slices.ContainsFunc(rows, misfit) {
				return size, true
			}
		}
	}
	return 0, false
}

// replay writes a prompt for each row, of its length and with the prefix that it shares with others.
func (t trace) replay(source Source, tokenize Tokenizer) (Set, error) {
	name, rows := t.name, t.rows
	size, found := blockSizeOf(rows)
	if !found {
		return Set{}, fmt.Errorf("%s: a request has more hash ids than its length has blocks of 16 tokens", name)
	}
	writer := traceWriter{newAuthor(source.Seed, traceStream, tokenize), size, map[string]passage{}}
	phase, set := record.TrafficPhase(0), Set{}
	total, cut := 0, 0
	for i := range rows {
		row := source.fitted(rows[i])
		if row.prompt < rows[i].prompt || row.output < rows[i].output {
			cut++
		}
		if total += row.prompt; total > maxSyntheticTokens {
			return Set{}, fmt.Errorf("%s: its prompts hold over %d tokens, which is the limit: "+
				"take its beginning with --duration", name, maxSyntheticTokens)
		}
		// The first request with a given prefix may not use the cache, since a server whose cache cannot be cleared
		// would still hold that prefix from the run before.
		reuses := len(row.blocks) > 0 && writer.has(row.blocks[0])
		request := writer.write(row).request(fmt.Sprintf("%s/%d", phase, i+1))
		request.Phase, request.MaxTokens, request.AtS = phase, row.output, row.at.Seconds()
		if request.ReuseCache = reuses; len(row.blocks) > 0 {
			request.CacheGroup = phase
		}
		set.Requests = append(set.Requests, request)
	}
	note := fmt.Sprintf("The trace has %d requests over %v, with generated prompts", len(rows),
		rows[len(rows)-1].at.Round(time.Millisecond))
	if len(writer.blocks) > 0 {
		note += fmt.Sprintf(" that share prefixes in blocks of %d tokens", size)
	}
	if t.hasMore {
		note += "; --count or --duration left out the rest of the file"
	}
	if cut > 0 {
		note += fmt.Sprintf("; %d were cut to --max-context or --max-tokens", cut)
	}
	set.Notes = append(writer.author.notes(phase), note+".")
	return set, writer.author.err
}

// fitted cuts a row to the limits that the user has named. Rows are never cut to the server's own limit, since a
// lighter load would then pass for the one that was asked about.
func (s Source) fitted(row traceRow) traceRow {
	if s.ForceMaxTokens {
		row.output = min(row.output, s.MaxTokens)
	}
	if s.MaxContext > 0 && row.prompt+row.output > s.MaxContext {
		row.output = max(min(row.output, s.MaxContext/2), 1)
		row.prompt = max(min(row.prompt, s.MaxContext-row.output), 1)
	}
	return row
}

// A traceWriter gives each block of a trace a text of its own.
type traceWriter struct {
	author *author
	size   int
	blocks map[string]passage
}

func (w *traceWriter) has(block string) bool {
	_, written := w.blocks[block]
	return written
}

// spareTokens are added to each passage, because one that is text ends with a whole word, and so a little short.
const spareTokens = 16

// block is the text of a block, which is written when it is first needed.
func (w *traceWriter) block(name string) passage {
	if !w.has(name) {
		w.blocks[name] = w.author.write(w.size + spareTokens)
	}
	return w.blocks[name]
}

func (w *traceWriter) write(row traceRow) passage {
	var ids []int32
	var texts []string
	for done, i := 0, 0; done < row.prompt && w.author.err == nil; i++ {
		var part passage
		tokens := row.prompt - done
		if i < len(row.blocks) {
			tokens, part = min(tokens, w.size), w.block(row.blocks[i])
		} else {
			part = w.author.write(tokens + spareTokens)
		}
		if w.author.err != nil {
			break
		} else if done > 0 && part.ids != nil {
			part.ids = part.ids[1:] // the first may be the beginning-of-sequence token
		}
		if part, done = part.head(tokens), done+tokens; part.ids == nil {
			texts = append(texts, part.text)
		}
		ids = append(ids, part.ids...)
	}
	return passage{text: strings.Join(texts, "\n"), ids: ids}
}
