package report

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/result"
)

// public is a copy that is fit to be pasted anywhere: its commands and addresses show only what is known to be
// harmless. With redaction it also holds no prompt, no output and nothing that a server wrote about them.
func (s subject) public() subject {
	screen := new(record.Screen)
	s.entries = each(s.entries, func(entry Entry) Entry {
		if entry.Error != "" {
			entry.Variant = Variant{}
			if s.options.Redact {
				redact(&entry.Error) // any part of it may quote a server's log, and so a prompt
			}
			return entry
		}
		entry.Variant, entry.Reproduce = entry.public(screen, s.options.Redact), screen.Command(entry.Reproduce)
		entry.Name = cmp.Or(entry.Name, orZero(entry.Result.Patched).Label)
		return entry
	})
	s.options.Reproduce = screen.Command(s.options.Reproduce)
	return s
}

func (v Variant) public(screen *record.Screen, redacting bool) Variant {
	v.Result = screened(*v.Result, screen)
	// Only now is it known which values a server's words must not repeat.
	echoes := screen.Echoes()
	whole := v.settings()
	v = rewrite(v, reflect.String, func(text reflect.Value) {
		text.SetString(ScreenQuotation(text.String(), echoes, redacting))
	})
	// The copy lacks what the JSON report leaves out, but the charts need the percentiles.
	for i, side := range v.settings() {
		side.setting.Percentiles = whole[i].setting.Percentiles
	}
	if redacting {
		v.redactTexts()
	} else {
		v.eachServerText(func(text *string) { *text = echoes(*text) })
	}
	return v
}

// screened hides the values in commands and addresses. It copies only the parts that it changes.
func screened(measured result.Result, screen *record.Screen) *result.Result {
	measured.Stock = screenedSide(measured.Stock, screen)
	measured.Patched = screenedSide(measured.Patched, screen)
	measured.Reference = screenedSide(measured.Reference, screen)
	measured.Differences = each(measured.Differences, func(difference result.Difference) result.Difference {
		show := screen.URLsIn
		switch difference.Name {
		case "command":
			show = screen.Command
		case "extra body":
			show = screen.JSON
		}
		difference.Stock, difference.Patched = show(difference.Stock), show(difference.Patched)
		return difference
	})
	measured.Warnings = each(measured.Warnings, screen.URLsIn)
	return &measured
}

func screenedSide(side *result.Side, screen *record.Screen) *result.Side {
	if side == nil {
		return nil
	}
	side = rewrite(side, reflect.String, func(reflect.Value) {})
	if side.Server != nil {
		side.Server.Screen(screen)
	}
	if side.Invocation != nil {
		side.Invocation = screen.Arguments(side.Invocation)
	}
	for _, notes := range [][]string{side.Notes, orZero(side.Hardware).Notes} {
		copy(notes, each(notes, screen.URLsIn))
	}
	return side
}

// ScreenQuotation treats a server's words, which inferpair's sentences put between « and ». It passes them through
// echoes, which comes from record.Screen, or with redacting drops them.
func ScreenQuotation(sentence string, echoes func(string) string, redacting bool) string {
	before, quoted, found := strings.Cut(sentence, "«")
	// The server's words can hold those marks too, so the quotation runs from the first « to the last ».
	switch end := strings.LastIndex(quoted, "»"); {
	case !found:
		return sentence
	case !redacting:
		return before + "«" + echoes(quoted)
	case end < 0:
		return before + redactedText
	default:
		return before + redactedText + quoted[end+len("»"):]
	}
}

// eachServerText visits the fields that hold nothing but a server's errors and logs.
func (v Variant) eachServerText(visit func(*string)) {
	for _, side := range v.sides() {
		for i := range side.Crashes {
			visit(&side.Crashes[i])
		}
	}
	for _, side := range v.settings() {
		for i := range side.setting.Failures {
			visit(&side.setting.Failures[i].Message)
		}
		for i := range side.setting.PerRequest {
			visit(&side.setting.PerRequest[i].Error)
		}
	}
}
