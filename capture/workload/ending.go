package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/capture/record"
)

const maxStopStrings = 64

// takeEnding reads the body fields that say where an answer ends. It returns the file's ignore_eos, if there is one.
func (it *item) takeEnding(body *object) (ignoreEOS *bool, err error) {
	if it.Stop, err = parseStop(body.take("stop")); err != nil {
		return nil, fmt.Errorf("stop: %w", err)
	}
	if ignoreEOS, err = parseSwitch(body.take("ignore_eos")); err != nil {
		return nil, fmt.Errorf("ignore_eos: %w", err)
	}
	if body.get("stop") != nil || body.get("ignore_eos") != nil {
		return nil, errors.New("stop or ignore_eos is given twice: keep one")
	}
	return ignoreEOS, nil
}

// setMayEnd needs the request's other fields. A grammar that is complete allows no token but end-of-sequence, and
// a task's answer is spoilt by whatever follows it, so these are never of a fixed length.
func (it *item) setMayEnd(ignoreEOS *bool) {
	fixed := *cmp.Or(ignoreEOS, new(len(it.Stop) == 0))
	mustEnd := it.Task != nil || record.Constrains(it.Extra)
	if it.MayEnd = mustEnd || !fixed; mustEnd && ignoreEOS != nil && *ignoreEOS {
		it.overridden = append(it.overridden, "ignore_eos")
	}
}

func parseStop(value []byte) (stop []string, err error) {
	values := [][]byte{value}
	if len(value) > 0 && value[0] == '[' {
		values = slices.Collect(elements(value))
	}
	if len(values) > maxStopStrings {
		return nil, fmt.Errorf("there are over %d strings, which is the limit", maxStopStrings)
	}
	for _, value := range values {
		if len(value) > 0 && value[0] != '"' {
			return nil, fmt.Errorf("want text or an array of texts, found %s", excerpt(value))
		}
		if text, _ := parseText(value); text != "" { // a string is valid JSON by now
			stop = append(stop, text)
		}
	}
	return stop, nil
}

// parseSwitch reads true or false, also as a table spells them. It is nil for an absent value.
func parseSwitch(value []byte) (*bool, error) {
	switch strings.ToLower(strings.Trim(string(value), `"`)) {
	case "true", "yes", "1":
		return new(true), nil
	case "false", "no", "0":
		return new(false), nil
	case "":
		return nil, nil
	}
	return nil, fmt.Errorf("want true or false, found %s", excerpt(value))
}
