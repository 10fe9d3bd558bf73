// Package numerics measures how far the patched side's next-token distributions are from stock's, and how far each side
// is from itself. It is stock's tokens that are followed, and stock's distribution that KL is taken under.
package numerics

import (
	"cmp"
	"maps"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/source"
	"github.com/inferpair/inferpair/compare/internal/stat"
	"github.com/inferpair/inferpair/compare/result"
)

// Pair walks two captures pass by pass, keeping only the few passes that later ones are compared with.
type Pair struct {
	stock, patched *source.Source
	reference      *source.Source // nil if there is none
	requests       *source.Requests
	scorer         scorer
	noise          map[string]stockNoise // of the phases so far
}

// NewPair prepares the comparison of two captures of one workload.
// The reference, which may be nil, must have followed stock.
func NewPair(stock, patched, reference *source.Source) *Pair {
	vocabulary := maps.Clone(patched.Vocabulary)
	maps.Copy(vocabulary, stock.Vocabulary)
	return &Pair{
		stock: stock, patched: patched, reference: reference, requests: stock.Sent, noise: map[string]stockNoise{},
		scorer: scorer{k: stock.Workload.TopLogprobs, vocabulary: vocabulary},
	}
}

// Reader supplies the responses of one cell, and sees each pair of them, so that other checks share the one reading.
type Reader interface {
	// Usable reads those responses of a pass that can be compared.
	Usable(side *source.Source, key record.PassKey) source.Answers
	// SeePair is told of each two freely generated answers that were aligned. It says whether they can be compared.
	SeePair(request *source.Request, stock, patched *record.Response, agreed int, sameRun bool) bool
}

// phaseReading is the comparison of one phase at all its levels.
type phaseReading struct {
	name  string
	cells []*cellReading // in the order of the levels
	// grossSightings counts, by prompt, the comparisons with stock in which the patched side has a gross event.
	grossSightings map[int]int
	stockNoise

	probed    []*alignment
	reference references // the lowest level's, while the higher ones share it
}

// stockNoise is what a phase shows of stock against itself.
type stockNoise struct {
	// stockWorst is at any level. Rare events are weighed against this, because one level alone may have too few to
	// show that stock has them too.
	stockWorst     extremes
	rounding       rounding
	roundingEvents []events   // in the probe or else in twins
	twinNoise      *twinRates // of the highest level that has twins
	borrowed       bool       // it began with another phase's
}

// extremes are the largest events of some comparisons.
type extremes struct {
	compared   bool    // there was at least one
	grossNats  float64 // 0 if there is no gross event
	positionKL float64
	totalKL    float64 // of one answer
}

func (e *extremes) include(other extremes) {
	e.compared, e.grossNats = e.compared || other.compared, max(e.grossNats, other.grossNats)
	e.positionKL, e.totalKL = max(e.positionKL, other.positionKL), max(e.totalKL, other.totalKL)
}

// ComparePhase compares a phase, with a reader for each of its cells. It fills in their comparisons, which must have an
// Evidence.
func (p *Pair) ComparePhase(name string, cells []*result.Cell, readers []Reader) {
	phase := &phaseReading{name: name, grossSightings: map[int]int{}}
	var lowest *source.Shelf
	for i := range cells {
		cell := &cellReading{pair: p, phase: phase, reader: readers[i], out: cells[i], repeats: map[twinKey][]float32{}}
		firstRun := cell.compare(lowest)
		phase.cells = append(phase.cells, cell)
		if i == 0 {
			lowest = firstRun
			continue
		}
		// Another batch size reorders sums just as a harmless kernel does, so stock's difference between a
		// level and the lowest is noise. The lowest level has none below it, and borrows that of the next.
		acrossLevels := p.tallyOf(p.alignAll(lowest, firstRun, false))
		cell.addStockRepeat(acrossLevels)
		if i == 1 {
			phase.cells[0].addStockRepeat(acrossLevels)
		}
	}
	phase.reference = references{}
	phase.conclude(p)
	for _, cell := range phase.cells {
		cell.describe()
	}
}

// conclude finds stock's worst, now that all of its own noise is known, and tallies the patched side's positions.
func (p *phaseReading) conclude(pair *Pair) {
	if lender := pair.stock.Workload.NoiseFrom[p.name]; lender != "" {
		p.stockNoise = pair.noise[lender]
		p.roundingEvents, p.borrowed = slices.Clone(p.roundingEvents), true
	} else if p.rounding = pair.newRounding(p.probed); p.rounding.steady() {
		p.stockWorst, p.roundingEvents = p.rounding.changed.worst, p.rounding.changed.events
	}
	for _, cell := range p.cells {
		for _, view := range cell.views {
			for _, repeat := range view.stockRepeats {
				p.stockWorst.include(repeat.worst)
			}
		}
	}
	for _, cell := range p.cells {
		if pair.scorer.k > 0 {
			cell.out.Comparison.CommonPrefixLogprobAbsDif = stat.Describe(cell.logprobDifferences)
		}
		cell.logprobDifferences = nil
		for i, view := range cell.views {
			view.tally(i == 0)
			if view.Name == record.Twin {
				p.learnFromTwins(cell, view)
			}
			for _, comparison := range view.cross.events {
				for prompt := range comparison.prompts[grossEvent] {
					p.grossSightings[prompt]++
				}
			}
		}
		if p.borrowed && cell.out.Evidence().Media > 0 {
			cell.twinNoise = cmp.Or(cell.twinNoise, p.twinNoise) // an encoder of pictures adds rounding of its own
		} else if p.borrowed {
			cell.twinNoise = cmp.Or(p.twinNoise, cell.twinNoise) // its own twins are few
		} else {
			p.twinNoise = cmp.Or(cell.twinNoise, p.twinNoise)
		}
	}
	pair.noise[p.name] = p.stockNoise
}

// Followed reports whether the patched side's forced passes saw this stock's tokens.
func (p *Pair) Followed() bool { return p.patched.Schedule.Baseline == p.stock.ID }

func (p *Pair) newTally() *tally {
	return &tally{prompts: len(p.requests.Prompts), differing: source.PromptSet{}}
}

func (p *Pair) tallyOf(alignments []*alignment) *tally {
	tally := p.newTally()
	tally.add(alignments)
	return tally
}

// byRequest is an empty list of alignments, with a place for each request.
func (p *Pair) byRequest() []*alignment { return make([]*alignment, len(p.requests.All)) }

// alignAll compares two kept passes. If forced, the second was given the tokens of the first.
func (p *Pair) alignAll(first, second *source.Shelf, forced bool) []*alignment {
	alignments := p.byRequest()
	for i, request := range p.requests.All {
		a, b := first.Get(request), second.Get(request)
		if a != nil && b != nil && (!forced || sameScript(a, b)) {
			alignments[i] = p.scorer.align(request, a, b, forced)
		}
	}
	return alignments
}
