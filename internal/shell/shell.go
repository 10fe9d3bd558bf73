// Package shell writes command lines.
package shell

import (
	"regexp"
	"slices"
	"strings"
)

var safe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Line quotes words for a POSIX shell.
func Line(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !safe.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
