package compare

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/inferpair/inferpair/capture/record"
	"github.com/inferpair/inferpair/compare/internal/stat"
)

// cellTally gathers the numerical evidence of one phase at one level.
type cellTally struct {
	*pair
	key   record.PassKey // only its phase and level are set
	views []*viewTally   // the free view first
	gross phaseGross

	stockFaults, patchedFaults faultLog
	untimedTexts               texts
	evidence                   Evidence
	firstRunPositions          int
	worst                      []suspect
	logprobDifferences         []float64
}

func (c *cellTally) passKey(view record.View, run int) record.PassKey {
	return record.PassKey{View: view, Phase: c.key.Phase, Level: c.key.Level, Run: run}
}

func (c *cellTally) newView(name record.View) *viewTally {
	view := &viewTally{name: name, cross: c.newTally()}
	c.views = append(c.views, view)
	return view
}

// addStockRepeat counts a repeat of stock's free runs as noise, in the other views too:
// their passes are batched in other ways than the run that they are compared with.
func (c *cellTally) addStockRepeat(repeat *tally) {
	for _, view := range c.views {
		view.stockRepeats = append(view.stockRepeats, repeat)
	}
}

// compare reads every pass of the cell, and returns stock's first free run.
func (c *cellTally) compare() (responses, error) {
	firstRun, betweenRuns, err := c.compareFree()
	if mismatch := (*promptTokensError)(nil); errors.As(err, &mismatch) {
		return nil, mismatch
	}
	if err != nil {
		return nil, err
	}
	if !c.stock.Schedule.TimingLogprobs {
		if err := c.compareTimedTexts(); err != nil {
			return nil, err
		}
	}
	if c.patchedFollowsStock() {
		if err := c.compareForced(record.Followed, firstRun, 1); err != nil {
			return nil, err
		}
		if err := c.compareScored(); err != nil {
			return nil, err
		}
	}
	c.addStockRepeat(betweenRuns)
	return firstRun, nil
}

// eachUsable logs the faults of a pass and hands on the responses that can be compared.
func (c *cellTally) eachUsable(side *source, key record.PassKey, visit func(*request, *record.Response) error) error {
	log := c.patchedFaults
	if side == c.stock {
		log = c.stockFaults
	}
	if pass := side.Pass(key); pass != nil {
		for _, failed := range pass.Unrecorded {
			if request := c.requests.byID[failed.Request]; request != nil && failed.Error != nil {
				log.addError(request, &failed)
			}
		}
	}
	return side.scan(key, func(request *request, response *record.Response) error {
		if !side.inspect(log, request, response) || visit == nil {
			return nil
		}
		return visit(request, response)
	})
}

// readRun reads one free run and compares it with the side's previous one, which it releases as it goes.
func (c *cellTally) readRun(side *source, run int, previous responses, noise *tally, visit func(*request, *record.Response) error) error {
	repeats := make([]*alignment, len(c.requests.all))
	err := c.eachUsable(side, c.passKey(side.Schedule.FreeView(), run), func(request *request, response *record.Response) error {
		if !side.Schedule.TimingLogprobs {
			c.untimedTexts.add(side, request, response)
		}
		if earlier := previous[request.index]; earlier != nil {
			repeats[request.index] = c.scorer.align(request, earlier, response, false)
			previous[request.index] = nil
		}
		return visit(request, response)
	})
	noise.add(repeats, false)
	return err
}

func (c *cellTally) compareFree() (firstRun responses, betweenRuns *tally, err error) {
	count := len(c.requests.all)
	stockRuns, patchedRuns := c.stock.Schedule.FreeRuns(), c.patched.Schedule.FreeRuns()
	paired := min(stockRuns, patchedRuns)
	c.evidence.Pairs = paired * c.requests.sentIn(c.key)
	view, betweenRuns := c.newView(c.stock.Schedule.FreeView()), c.newTally()
	view.patchedNoise = []*tally{c.newTally()}

	stock, patched := make(responses, count), make(responses, count)
	for run := 1; run <= max(stockRuns, patchedRuns); run++ {
		previousStock, previousPatched := stock, patched
		stock, patched = make(responses, count), make(responses, count)
		err := c.readRun(c.stock, run, previousStock, betweenRuns, func(request *request, response *record.Response) error {
			stock[request.index] = response
			return nil
		})
		if err != nil {
			return nil, nil, err
		}
		if run == 1 {
			firstRun = slices.Clone(stock)
		}
		against := stock
		if run > stockRuns {
			against = firstRun // the patched side's further runs are evidence too
		}
		cross := make([]*alignment, count)
		err = c.readRun(c.patched, run, previousPatched, view.patchedNoise[0], func(request *request, response *record.Response) (err error) {
			if run < patchedRuns {
				patched[request.index] = response
			}
			if against[request.index] != nil {
				cross[request.index], err = c.comparePair(request, against[request.index], response, run <= paired)
			}
			return err
		})
		if err != nil {
			return nil, nil, err
		}
		view.addCross(cross, run == patchedRuns)
	}
	for _, response := range firstRun {
		if response != nil {
			c.firstRunPositions += generatedPositions(response)
		}
	}
	return firstRun, betweenRuns, nil
}

func (c *cellTally) comparePair(request *request, stock, patched *record.Response, counted bool) (*alignment, error) {
	if a, b := stock.PromptTokens, patched.PromptTokens; a != nil && b != nil && *a != *b {
		return nil, &promptTokensError{request.ID, *a, *b}
	}
	if generatedPositions(stock)+generatedPositions(patched)+len(stock.Text)+len(patched.Text) == 0 {
		return nil, nil // two empty answers are no evidence
	}
	aligned := c.scorer.align(request, stock, patched, false)
	aligned.paired = counted
	inspectPair(c.patchedFaults, request, stock, patched, aligned.prefix)
	c.worst = consider(c.worst, suspect{aligned, stock, patched})
	c.evidence.Sampled = c.evidence.Sampled || request.Sampling != nil
	if !counted {
		return aligned, nil
	}
	c.evidence.UsablePairs++
	if stock.Text == patched.Text {
		c.evidence.SameTextPairs++
	}
	for i := range aligned.prefix {
		c.logprobDifferences = append(c.logprobDifferences, math.Abs(float64(stock.Logprobs[i])-float64(patched.Logprobs[i])))
	}
	return aligned, nil
}

// compareForced sets a teacher-forced pass against reference. Stock's pass numbered noiseRun is its noise.
func (c *cellTally) compareForced(name record.View, reference responses, noiseRun int) error {
	if c.patched.Pass(c.passKey(name, 1)) == nil {
		return nil
	}
	alignPass := func(side *source, run int) ([]*alignment, error) {
		alignments := make([]*alignment, len(reference))
		return alignments, c.eachUsable(side, c.passKey(name, run), func(request *request, response *record.Response) error {
			if stock := reference[request.index]; stock != nil && (name != record.Scored || slices.Equal(stock.IDs, response.IDs)) {
				alignments[request.index] = c.scorer.align(request, stock, response, true)
				if side == c.patched {
					c.worst = consider(c.worst, suspect{alignments[request.index], stock, response})
				}
			}
			return nil
		})
	}
	cross, err := alignPass(c.patched, 1)
	if err != nil {
		return err
	}
	view := c.newView(name)
	view.addCross(cross, false)
	if c.stock.Schedule.Baseline != "" {
		return nil // stock's own teacher-forced passes saw another capture's tokens
	}
	repeat, err := alignPass(c.stock, noiseRun)
	view.stockRepeats = []*tally{c.newTally()}
	view.stockRepeats[0].add(repeat, false)
	return err
}

func (c *cellTally) compareScored() error {
	key := c.passKey(record.Scored, 1)
	if c.stock.Schedule.Baseline != "" || c.stock.Pass(key) == nil {
		return nil
	}
	reference := make(responses, len(c.requests.all))
	err := c.eachUsable(c.stock, key, func(request *request, response *record.Response) error {
		reference[request.index] = response
		return nil
	})
	if err != nil {
		return err
	}
	return c.compareForced(record.Scored, reference, 2)
}

// fill puts the cell's numerical results into its comparison.
func (c *cellTally) fill(comparison *Comparison) {
	evidence, free := &c.evidence, c.views[0]
	comparison.Evidence, evidence.Views = evidence, []*View{}
	evidence.Faults = compareFaults(c.requests, c.stockFaults, c.patchedFaults)
	prompts := promptSet{}
	for _, request := range c.requests.all {
		if request.SentIn(c.key) {
			prompts[request.prompt] = true
		}
	}
	evidence.Prompts = len(prompts)
	if c.scorer.k == 0 {
		comparison.Scope = "Text and speed only: no logprob was compared, so equal text does not show equal arithmetic."
		return
	}

	var prefixes []float64
	identical, freePositions := 0, 0
	for _, a := range free.alignments {
		freePositions += a.possible
		if a.paired {
			prefixes = append(prefixes, float64(a.prefix))
			if a.identical {
				identical++
			}
		}
	}
	if len(prefixes) > 0 {
		comparison.IdenticalRequests = &identical
	}
	comparison.CommonPrefixTokens, comparison.CommonPrefixLogprobAbsDif = stat.Describe(prefixes), stat.Describe(c.logprobDifferences)
	evidence.StillIdentical, evidence.StockStillIdentical = free.cross.stillIdentical(), free.stockRepeats[0].stillIdentical()
	for _, suspect := range c.worst {
		evidence.Worst = append(evidence.Worst, c.tokenDiff(suspect))
	}
	for _, tally := range c.views {
		possible := c.firstRunPositions
		if tally == free {
			possible = freePositions
		}
		view := tally.finish(c.requests, c.scorer.k, possible, c.gross)
		evidence.Views = append(evidence.Views, view)
		if len(view.Slices) == 0 {
			continue
		}
		if kl := &view.Slices[0].All.ObservedKL; comparison.ObservedKL == nil || kl.Positions > comparison.ObservedKL.Positions {
			comparison.ObservedKL = kl
		}
	}
	comparison.Scope = fmt.Sprintf("The top %d logprobs at positions where both sides had the same context. "+
		"Observed KL is a lower bound on the KL over the whole vocabulary.", c.scorer.k)
}

func generatedPositions(response *record.Response) int {
	if response.OutputTokens == nil {
		return len(response.IDs)
	}
	return max(len(response.IDs), *response.OutputTokens)
}
