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

// see takes an entry's fields, and where it is in the file.
func (n *numerals) see(fields object, unit string, line int) {
	value := fields.get("expected")
	if value == nil {
		value = fields.get("answer")
	}
	if check := scalar(fields.get("check")); !isText(value) || check != "" && !strings.EqualFold(check, "number") {
		return
	}
	answer := finalAnswer(scalar(value))
	plain := plainNumber.MatchString(answer)
	local := !plain && localNumber.MatchString(answer)
	n.local, n.wordy = n.local || local, n.wordy || !plain && !local
	if (local || twoWayNumber.MatchString(answer)) && len(n.doubtful) <= namesShown {
		n.doubtful = append(n.doubtful, fmt.Sprintf("%.40q on %s %d", answer, unit, line))
	}
}

// check is for the end of the file. Spreadsheets write semicolons between cells where the comma is the decimal mark.
func (n *numerals) check(separator rune) error {
	if len(n.doubtful) == 0 || separator != ';' && (!n.local || n.wordy) {
		return nil
	}
	places := strings.Join(n.doubtful[:min(len(n.doubtful), namesShown)], ", ")
	if len(n.doubtful) > namesShown {
		places += " and more"
	}
	return fmt.Errorf("cannot tell the number format of the answers (%s): "+
		`write them like 1250 and 3.5, with no semicolons between cells, or have them compared as text with a `+
		`"check" of "contains"`, places)
}
