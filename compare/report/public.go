package report

import (
	"reflect"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare"
)

// public is a copy that is fit to be pasted anywhere: its commands and addresses show only what is known to be
// harmless. With redaction it also holds no prompt, no output and nothing that a server wrote about them.
func (v Variant) public(screen *record.Screen, options Options) Variant {
	v = rewrite(v, reflect.String, func(reflect.Value) {})
	for _, side := range v.tested() {
		screenSide(screen, side)
	}
	for i, difference := range v.Result.Differences {
		show := screen.URLsIn
		switch difference.Name {
		case "command":
			show = screen.Command
		case "extra body":
			show = screen.JSON
		}
		v.Result.Differences[i].Stock, v.Result.Differences[i].Patched = show(difference.Stock), show(difference.Patched)
	}
	screenEach(v.Result.Warnings, screen.URLsIn)
	if options.Redact {
		return v.redacted()
	}
	// Only now is it known which values a server's words must not repeat.
	echoes := screen.Echoes()
	v = rewrite(v, reflect.String, func(text reflect.Value) {
		if before, quoted, found := strings.Cut(text.String(), "«"); found {
			text.SetString(before + "«" + echoes(quoted))
		}
	})
	v.eachServerText(func(text *string) { *text = echoes(*text) })
	return v
}

func screenSide(screen *record.Screen, side *compare.Side) {
	if side.Server != nil {
		side.Server.Screen(screen)
	}
	if side.Invocation != nil {
		side.Invocation = screen.Arguments(side.Invocation)
	}
	screenEach(side.Notes, screen.URLsIn)
	screenEach(orZero(side.Hardware).Notes, screen.URLsIn)
}

func screenEach(texts []string, show func(string) string) {
	for i, text := range texts {
		texts[i] = show(text)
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
