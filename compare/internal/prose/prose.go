// Package prose words numbers and lists the same way in verdicts, findings and reports.
package prose

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// Plural is a count with its noun: "1 prompt", "2 prompts".
func Plural(count int, noun string) string {
	return strconv.Itoa(count) + " " + english.PluralWord(count, noun, "")
}

// Have is Plural followed by "has" or "have".
func Have(count int, noun string) string {
	return Plural(count, noun) + " " + english.PluralWord(count, "has", "have")
}

// List joins items as a sentence would: "a, b and c".
func List(items []string) string { return english.WordSeries(items, "and") }

// Numbers lists the distinct numbers in rising order.
func Numbers(numbers []int) string {
	var names []string
	for _, number := range slices.Compact(slices.Sorted(slices.Values(numbers))) {
		names = append(names, strconv.Itoa(number))
	}
	return List(names)
}

// Contexts names a band of context lengths, of which both ends are included.
func Contexts(from, to int) string {
	if from == 0 {
		return fmt.Sprintf("contexts under %d tokens", to+1)
	}
	return fmt.Sprintf("contexts of %d to %d tokens", from, to)
}

// Duration is a time to the nearest unit that suits it: "40 seconds", "22 minutes", "3.5 hours".
func Duration(seconds float64) string {
	switch {
	case seconds < 90:
		return Plural(max(int(math.Round(seconds)), 1), "second")
	case seconds < 2*3600:
		return Plural(int(math.Round(seconds/60)), "minute")
	}
	return strconv.FormatFloat(math.Round(seconds/1800)/2, 'f', -1, 64) + " hours"
}

// Nats gives a KL to two digits.
func Nats(value float64) string {
	if value != 0 && math.Abs(value) < 1e-4 {
		return strings.Replace(fmt.Sprintf("%.1e", value), "e-0", "e-", 1)
	}
	if value >= 10 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.2g", value)
}
