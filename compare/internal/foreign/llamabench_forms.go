package foreign

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

func newLlamaRow(line int, names, values []string) (llamaRow, error) {
	const longestName = 100
	row := llamaRow{line: line, fields: map[string]string{}}
	if len(names) != len(values) {
		return row, fmt.Errorf("line %d has %d values for %d fields; give the file as the tool wrote it",
			line, len(values), len(names))
	}
	for i, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		if _, twice := row.fields[name]; twice || i >= maxSettings || len(name) > longestName {
			return row, fmt.Errorf("line %d has the field %.40q twice, or fields that are too many or too long; "+
				"give the file as the tool wrote it", line, name)
		}
		if name != "" { // a spreadsheet's empty columns and row numbers
			row.fields[name] = strings.TrimSpace(values[i])
		}
	}
	return row, nil
}

func readLlamaJSON(documents []*document) (*parsedFile, error) {
	var rows []llamaRow
	for _, d := range documents {
		var names, values []string
		for name, text := range d.fields {
			names, values = append(names, name), append(values, scalarText(text))
		}
		var samples struct {
			Rates []amount `json:"samples_ts"`
		}
		row, err := newLlamaRow(d.line, names, values)
		if err = cmp.Or(err, d.decode(&samples)); err != nil {
			return nil, err
		}
		row.rates = known(samples.Rates, 1)
		rows = append(rows, row)
	}
	return readLlamaRows(rows)
}

// llamaTextForms are the output forms that are not JSON. Each is known by a line that only it has.
var llamaTextForms = []struct {
	sign *regexp.Regexp
	rows func(lines []string) ([]llamaRow, error)
}{
	{regexp.MustCompile(`(?m)^\s*avg_ts REAL|^INSERT INTO .*\bavg_ts\b`), llamaSQLRows},
	{markdownHeading, llamaMarkdownRows},
	{csvHeading, llamaCSVRows},
}

// parseLlamaText gives no file and no error for text that is not llama-bench's.
func parseLlamaText(text []byte) (*parsedFile, error) {
	const searchedBytes = 1 << 20 // far more than the log lines that may come before the results
	if bytes.HasPrefix(bytes.TrimLeft(text, blank+"["), []byte("{")) {
		return nil, nil
	}
	// A table that was copied from a web page has no-break spaces.
	plain := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\u00a0", " ").Replace(string(text))
	for _, form := range llamaTextForms {
		if !form.sign.MatchString(plain[:min(len(plain), searchedBytes)]) {
			continue
		}
		const mostLines = 1_000_000
		lines := strings.SplitN(plain, "\n", mostLines+1)
		if len(lines) > mostLines {
			return nil, fmt.Errorf("it has over %d lines; split the file", mostLines)
		}
		rows, err := form.rows(lines)
		if err != nil {
			return nil, err
		}
		file, err := readLlamaRows(rows)
		if line := firstPassedOver(lines, rows, form.sign); err == nil && line > 0 {
			file.sides[0].note(fmt.Sprintf("A table or other results that begin on line %d were passed over, and so "+
				"were any more of them: only llama-bench's own are read, in one output form a file.", line))
		}
		return file, err
	}
	return nil, nil
}

// resultLine tells a line of some tool's results from one of a log.
var resultLine = regexp.MustCompile(`^\s*(\|.*[\pL\d]|\{\s*("|$)|INSERT INTO)|` + csvHeading.String())

// firstPassedOver is the number of the first line of results that is neither a row nor the heading of one, or 0.
func firstPassedOver(lines []string, rows []llamaRow, heading *regexp.Regexp) int {
	for i, line := range lines {
		if len(rows) > 0 && rows[0].line == i+1 {
			rows = rows[1:]
		} else if resultLine.MatchString(line) && !heading.MatchString(line) {
			return i + 1
		}
	}
	return 0
}

var sqlInsert = regexp.MustCompile(`^INSERT INTO \w+ \(([^)]*)\) VALUES \('(.*)'\);$`)

func llamaSQLRows(lines []string) (rows []llamaRow, err error) {
	for i, line := range lines {
		if line = strings.TrimSpace(line); !strings.Contains(line, "INSERT") && !strings.Contains(line, "VALUES") {
			continue
		}
		parts := sqlInsert.FindStringSubmatch(line)
		if parts == nil {
			return nil, fmt.Errorf("line %d is cut short, or is not an INSERT as llama-bench -o sql writes it", i+1)
		}
		// llama-bench does not escape a quote in a value, so this is not always SQL that a parser would take.
		row, err := newLlamaRow(i+1, strings.Split(parts[1], ","), strings.Split(parts[2], "', '"))
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// csvHeading allows for the separators that a spreadsheet may have put in place of commas.
var csvHeading = regexp.MustCompile(`(?im)(?:^|[,;\t]) *"?avg_ts"? *(?:[,;\t]|$)`)

// llamaCSVRows reads line by line, because a file that was appended to has further headings, with other columns if
// they are from another version.
func llamaCSVRows(lines []string) (rows []llamaRow, err error) {
	var names []string
	var separator rune
	for i, line := range lines {
		at := strings.IndexAny(line, ",;\t")
		heading := at >= 0 && csvHeading.MatchString(line)
		if heading {
			separator = rune(line[at])
		} else if names == nil || strings.Trim(line, ` ",;`+"\t") == "" {
			continue
		}
		reader := csv.NewReader(strings.NewReader(strings.TrimRight(line, " ")))
		reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t'
		values, err := reader.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			err = syntax.Err // its own line number is always 1
		}
		if err != nil {
			return nil, fmt.Errorf("line %d is cut short or is not CSV (%w); give the file as the tool wrote it", i+1,
				err)
		}
		if heading {
			names = values
			continue
		}
		row, err := newLlamaRow(i+1, names, values)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

var (
	markdownHeading = regexp.MustCompile(`\|\s*test\s*\|\s*t/s\s*\|`)
	markdownRuler   = regexp.MustCompile(`^\s*\|[ :]*--[-|: ]*$`)
	markdownFooter  = regexp.MustCompile(`^build: (\S+) \(\d+\)$`)
	// Older versions write "pp 512".
	markdownTest = regexp.MustCompile(`^(?:pp ?(\d+))?\+?(?:tg ?(\d+))?(?: @ d(\d+))?$`)
	// A Windows console turns the ± into other characters.
	markdownRate = regexp.MustCompile(`^(\d+\.\d\d) +[^\d\s]+ +(\d+\.\d\d)$`)
)

// llamaMarkdownRows passes over the lines around the tables, since a terminal shows the log among them, and over the
// tables of other tools, such as llama-batched-bench.
func llamaMarkdownRows(lines []string) (rows []llamaRow, err error) {
	var names []string
	withVersion := 0 // rows that a footer has followed
	inOtherTable := false
	for i, line := range lines {
		line = strings.TrimSpace(line)
		switch footer := markdownFooter.FindStringSubmatch(line); {
		case markdownHeading.MatchString(line):
			names, withVersion, inOtherTable = markdownCells(line, "|"), len(rows), false
		case footer != nil:
			for ; withVersion < len(rows); withVersion++ {
				rows[withVersion].fields["build_commit"] = footer[1]
			}
		case strings.Trim(line, "|-: ") == "", inOtherTable:
		case !strings.Contains(line, "±") && i+1 < len(lines) && markdownRuler.MatchString(lines[i+1]):
			inOtherTable = true
		case strings.Contains(line, "±") || names != nil && strings.HasPrefix(line, "|"):
			row, err := llamaMarkdownRow(i+1, names, line)
			if err != nil {
				return nil, err
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func markdownCells(line, separator string) []string {
	return strings.Split(strings.Trim(line, "|"), separator)
}

func llamaMarkdownRow(number int, names []string, line string) (llamaRow, error) {
	cells := markdownCells(line, "|")
	if len(cells) > len(names) { // a pattern given to -ot may have a | of its own, without spaces around it
		cells = markdownCells(line, " | ")
	}
	row, err := newLlamaRow(number, names, cells)
	if err != nil {
		return row, err
	}
	test := markdownTest.FindStringSubmatch(row.fields["test"])
	rate := markdownRate.FindStringSubmatch(row.fields["t/s"])
	if test == nil || rate == nil {
		return row, fmt.Errorf("line %d has %.40q and %.40q, where a test such as pp512 and a speed such as "+
			"1234.50 ± 6.70 belong; give the file as the tool wrote it", number, row.fields["test"], row.fields["t/s"])
	}
	delete(row.fields, "test")
	delete(row.fields, "t/s")
	for i, name := range []string{"n_prompt", "n_gen", "n_depth"} {
		row.fields[name] = cmp.Or(test[i+1], "0")
	}
	row.fields["avg_ts"], row.fields["stddev_ts"], row.table = rate[1], rate[2], true
	return row, nil
}
