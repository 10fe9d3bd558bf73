package workload

import (
	"cmp"
	"errors"
	"fmt"
	"io"
)

const maxPhases = 64

var (
	// errEnough ends the reading of a large data set of which only the start is wanted.
	errEnough          = errors.New("enough requests")
	errTooManyRequests = fmt.Errorf("the file has over %d requests, which is the limit: keep fewer", maxRequests)
)

// A quota decides which of a file's requests are kept.
type quota struct {
	mostPerPhase int // 0 is all
	perPhase     map[string]int
	kept         int
	phased, cut  bool // some request named its phase; some request was left out
}

func newQuota(mostPerPhase int) quota {
	return quota{mostPerPhase: mostPerPhase, perPhase: map[string]int{}}
}

// admit counts the next request, whose phase is empty if it names none.
func (q *quota) admit(phase string) (wanted bool, err error) {
	q.phased, phase = q.phased || phase != "", cmp.Or(phase, filePhase)
	switch earlier := q.perPhase[phase]; {
	case q.mostPerPhase > 0 && earlier == q.mostPerPhase:
		if q.cut = true; !q.phased {
			return false, errEnough
		}
		return false, nil
	case q.kept == maxRequests:
		return false, errTooManyRequests
	case earlier == 0 && len(q.perPhase) == maxPhases:
		return false, fmt.Errorf("the file has over %d phases, which is the limit: merge some", maxPhases)
	}
	q.perPhase[phase]++
	q.kept++
	return true, nil
}

// countRequests refuses a file of too many requests before any of them is built or kept. It reads of each entry
// only what decides whether it counts, and leaves every other fault to the reading that follows. The count is 0 where
// it was not needed or could not be taken.
func countRequests(raw io.Reader, source Source) (int, error) {
	if source.Count > 0 && source.Count*maxPhases <= maxRequests {
		return 0, nil
	}
	finder, err := newFinder(source)
	if err != nil {
		return 0, err
	}
	in := newInput(raw, source.Encoding)
	in.skimming = true
	counted := newQuota(source.Count)
	_, err = readEntries(in, source.File, finder, func(_ int, fields object) error {
		if turns := takeTurns(&fields); turns != nil && !humanSpeaks(turns) {
			return nil
		}
		phase, err := parseName(fields.get("phase"))
		if err == nil {
			_, err = counted.admit(phase)
		}
		return err
	})
	switch {
	case errors.Is(err, errTooManyRequests):
		return 0, in.inOwnUnit(err)
	case err != nil && !errors.Is(err, errEnough):
		return 0, nil
	}
	return counted.kept, nil
}
