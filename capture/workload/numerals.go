package workload

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	// localNumber has a decimal comma, groups of digits that are set off by something other than commas, or the
	// exponent with which a spreadsheet shortens a number.
	localNumber = regexp.MustCompile(
		`^[-+]?(\d+,\d+|\d([.,]\d+)?E[-+]\d+|\d{1,3}([.'’ \x{a0}\x{202f}]\d{3})+([.,]\d+)?)$`)
	// twoWayNumber is a thousand times larger in some countries than in others.
	twoWayNumber = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
)

// numerals watches a file's answers for numbers in a format that cannot be told. One answer alone does not show it:
// "3,5" may be a pair of roots, and 1.250 is plain where nothing hints at decimal commas.
type numerals struct {
	doubtful     []string // places and values
	local, wordy bool     // some answer is written in a local format; some answer is no number at all
}

// see looks at the answer of one entry.
func (n *numerals) see(fields object, at place) {
	value := fields.get("expected", "answer")
	if check := scalar(fields.get("check")); !isText(value) || check != "" && !strings.EqualFold(check, "number") {
		return
	}
	answer := finalAnswer(scalar(value))
	plain := plainNumber.MatchString(answer)
	local := !plain && localNumber.MatchString(answer)
	n.local, n.wordy = n.local || local, n.wordy || !plain && !local
	if (local || twoWayNumber.MatchString(answer)) && len(n.doubtful) <= namesShown {
		n.doubtful = append(n.doubtful, fmt.Sprintf("%.40q on %v", answer, at))
	}
}

// check refuses doubtful answers once the whole file has been read. Semicolons between a table's cells are a warning
// sign, because spreadsheets write them where the comma is the decimal mark.
func (n *numerals) check(table *header) error {
	hasSemicolons := table != nil && table.separator == ';'
	if len(n.doubtful) == 0 || !hasSemicolons && (!n.local || n.wordy) {
		return nil
	}
	return fmt.Errorf("cannot tell the number format of the answers (%s): "+
		`write them like 1250 and 3.5, with no semicolons between cells, or have them compared as text with a `+
		`"check" of "contains"`, listFirst(namesShown, n.doubtful))
}
