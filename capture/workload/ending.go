package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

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
	if body.has("stop", "ignore_eos") {
		return nil, errors.New("stop or ignore_eos is given twice: keep one")
	}
	return ignoreEOS, nil
}

// setMayEnd decides whether the answer may end by itself, once the request's other fields are set. Two kinds always
// may: a finished grammar allows no token but end-of-sequence, and a task's answer is spoilt by whatever follows it.
func (it *item) setMayEnd(ignoreEOS *bool) {
	fixed := *cmp.Or(ignoreEOS, new(len(it.Stop) == 0))
	mustEnd := it.Task != nil || record.Constrains(it.Extra)
	if it.MayEnd = mustEnd || !fixed; mustEnd && ignoreEOS != nil && *ignoreEOS {
		it.overridden = append(it.overridden, "ignore_eos")
	}
}

func parseStop(value []byte) (stop []string, err error) {
	values := [][]byte{value}
	if isArray(value) {
		values = slices.Collect(elements(value))
	}
	if len(values) > maxStopStrings {
		return nil, fmt.Errorf("there are over %d strings, which is the limit", maxStopStrings)
	}
	for _, value := range values {
		if value != nil && !isText(value) {
			return nil, fmt.Errorf("want text or an array of texts, found %s", excerpt(value))
		}
		if text := unquote(value); text != "" {
			stop = append(stop, text)
		}
	}
	return stop, nil
}
