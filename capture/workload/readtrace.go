package workload

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// traceRow is one request of a trace.
type traceRow struct {
	at             time.Duration // after the first
	prompt, output int           // tokens
	blocks         []string      // the ids of the prompt's blocks; two prompts share a prefix as far as these agree
}

// The names that the traces of Mooncake, Azure and BurstGPT give their columns.
var (
	promptLengthNames = []string{"input_length", "contexttokens", "context_tokens", "request_tokens"}
	outputLengthNames = []string{"output_length", "generatedtokens", "generated_tokens", "response_tokens"}
	// The first two state their unit, for a file in which it cannot be told.
	timeNames = []string{"timestamp_s", "timestamp_ms", "timestamp"}
)

const (
	mostBlocks    = 1 << 24 // of a whole trace
	longestTrace  = 366 * 24 * time.Hour
	traceExamples = `JSON Lines of {"timestamp": milliseconds, "input_length", "output_length", "hash_ids"}, ` +
		"or CSV with the columns TIMESTAMP, ContextTokens and GeneratedTokens"
)

// readTrace gives the rows in the order of their times. It stops when enough returns true, to which it passes the
// number of rows so far and the next row's time.
func readTrace(raw io.Reader, encoding string, enough func(rows int, at time.Duration) bool) ([]traceRow, error) {
	var rows []traceRow
	var first time.Time
	var dated bool
	var clock traceClock
	blocks := 0
	add := func(e entry) error {
		stamp, isDate, err := clock.parseStamp(e.fields)
		if err = cmp.Or(err, refuseUnused(e.fields, media, adapter)); err != nil {
			return err
		} else if len(rows) == 0 {
			first, dated = stamp, isDate
		}
		row := traceRow{at: stamp.Sub(first)}
		switch {
		case isDate != dated || row.at.Abs() > longestTrace:
			return errors.New("its timestamp is of another kind than the first, or over a year from it")
		case enough(len(rows), row.at):
			return errEnough
		case len(rows) == maxRequests || blocks > mostBlocks:
			return fmt.Errorf("the trace has over %d requests or %d hash ids: take its beginning with --duration",
				maxRequests, mostBlocks)
		}
		err = row.parseLengths(e.fields)
		rows, blocks = append(rows, row), blocks+len(row.blocks)
		return err
	}
	if err := (entryReader{encoding: encoding, findTable: findTraceTable}).read(raw, add); err != nil {
		return nil, err
	} else if len(rows) == 0 {
		return nil, errNoTrace
	}
	slices.SortStableFunc(rows, func(a, b traceRow) int { return cmp.Compare(a.at, b.at) })
	for i := len(rows) - 1; i >= 0; i-- {
		rows[i].at -= rows[0].at
	}
	return rows, clock.check(rows)
}

var errNoTrace = errors.New("it holds no trace: give " + traceExamples)

func findTraceTable(head string, _ bool) (*header, error) {
	if table := findHeader(head, header.timeColumn); table != nil {
		return table, nil
	}
	return nil, errNoTrace
}

func (h header) timeColumn() string {
	if len(h.columns) > 1 {
		return h.firstColumn(timeNames...)
	}
	return ""
}

var dateLayouts = []string{
	time.RFC3339Nano, "2006-01-02T15:04:05.999999999", "2006-01-02 15:04:05.999999999Z07:00",
	"2006-01-02 15:04:05.999999999",
}

// A traceClock reads time stamps. Tools borrow each other's column names but not always their unit, so it remembers
// enough about the numbers to check afterwards whether the unit that it assumed is plausible.
type traceClock struct {
	assumed    string // the unit of the numbers, unless the file states it
	fractional bool
	largest    float64
}

// check refuses numbers that fit the other unit better than the assumed one.
func (c *traceClock) check(rows []traceRow) error {
	const (
		// A date of this century is about 1e9 seconds or 1e12 milliseconds from 1970.
		leastDateS, leastDateMS = 1e9, 1e11
		// Milliseconds are nearly always whole, and few services get a request every few of them for long.
		leastFractionalGap, leastWholeGap = 20 * time.Millisecond, 2 * time.Millisecond
		telltaleRows                      = 10
	)
	span := rows[len(rows)-1].at
	gap := span / time.Duration(max(len(rows)-1, 1))
	crowded := c.fractional && gap < leastFractionalGap || len(rows) >= telltaleRows && gap < leastWholeGap
	if c.assumed == "seconds" && c.largest >= leastDateMS ||
		c.assumed == "milliseconds" && (span > 0 && crowded || leastDateS <= c.largest && c.largest < leastDateMS) {
		return fmt.Errorf(`cannot tell the unit of "timestamp": this format counts %s, which its numbers do not `+
			`look like (%d requests in %v): rename it to "timestamp_s" or "timestamp_ms"`, c.assumed, len(rows), span)
	}
	return nil
}

// parseStamp reads a date, or a number. That counts milliseconds beside Mooncake's name for a length, and otherwise
// seconds. Qwen-Bailian's traces, which name a parent chat, have Mooncake's names and count seconds.
func (c *traceClock) parseStamp(fields object) (stamp time.Time, isDate bool, err error) {
	given := fields.first(timeNames...)
	if given.value == nil {
		return stamp, false, errors.New("it has no timestamp: give " + traceExamples)
	}
	text := scalar(given.value)
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(seconds) < 1e15 {
		c.fractional, c.largest = c.fractional || seconds != math.Trunc(seconds), max(c.largest, seconds)
		switch isMooncake := fields.has(promptLengthNames[0]) && !fields.has("parent_chat_id"); {
		case given.name == "timestamp_s":
		case given.name == "timestamp_ms":
			seconds /= 1000
		case isMooncake:
			c.assumed, seconds = "milliseconds", seconds/1000
		default:
			c.assumed = "seconds"
		}
		whole, fraction := math.Modf(seconds)
		return time.Unix(int64(whole), int64(math.Round(fraction*1e6))*1e3), false, nil
	}
	for _, layout := range dateLayouts {
		if stamp, err := time.Parse(layout, text); err == nil {
			return stamp, true, nil
		}
	}
	return stamp, false, fmt.Errorf("the timestamp %.40q is neither a number nor like 2025-02-01 09:00:00.1", text)
}

var blockName = regexp.MustCompile(`[^\s,\[\]"']+`)

func (r *traceRow) parseLengths(fields object) (err error) {
	length := func(what string, names []string) (int, error) {
		value := fields.take(names...)
		if value == nil {
			return 0, fmt.Errorf("it has no %s length: give %s", what, traceExamples)
		}
		tokens, err := parseCount(value, 0, maxTokenCount)
		if err != nil || isBlank(value) {
			return 0, fmt.Errorf("the length %.40q is not a whole number of tokens up to %d",
				scalar(value), maxTokenCount)
		}
		return max(tokens, 1), nil // a request that failed in the trace has 0
	}
	if r.prompt, err = length("prompt", promptLengthNames); err != nil {
		return err
	}
	if ids := fields.get("hash_ids"); ids != nil {
		r.blocks = blockName.FindAllString(scalar(ids), r.prompt+1)
	}
	r.output, err = length("output", outputLengthNames)
	return err
}
