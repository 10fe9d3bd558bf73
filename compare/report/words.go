package report

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var plainFirstWord = regexp.MustCompile(`^[a-z]+ `)

// asSentence closes a remark, and opens it with a capital unless it starts with a name such as nvidia-smi.
func asSentence(remark string) string {
	if plainFirstWord.MatchString(remark) {
		remark = capitalised(remark)
	}
	return strings.TrimSuffix(remark, ".") + "."
}

func capitalised(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// named puts a word before a value, if there is one.
func named(word, value string) string {
	if value == "" {
		return ""
	}
	return word + " " + value
}

func joinKnown(separator string, parts ...string) string {
	return strings.Join(distinct(parts), separator)
}

// words turns a label such as within_noise into its words.
func words[T ~string](label T) string { return strings.ReplaceAll(string(label), "_", " ") }

func quoted(text string) string {
	if text == "" {
		return ""
	}
	return strconv.Quote(text)
}

// dated is empty for a time that is not known.
func dated(at time.Time, layout string) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(layout)
}
