package compare

import (
	"fmt"
	"maps"

	"github.com/inferpair/inferpair/capture/record"
)

// pair walks two captures pass by pass, keeping only the few passes that later ones are compared with.
type pair struct {
	stock, patched *source
	requests       *requestSet
	scorer         scorer
}

// responses are a pass's usable responses, by request index.
type responses []*record.Response

// shareTokenKeys keys both sides' tokens by their bytes when only one server gives ids.
func (p *pair) shareTokenKeys() {
	if p.stock.Server.Supports.TokenIDs != p.patched.Server.Supports.TokenIDs {
		p.stock.keyByBytes()
		p.patched.keyByBytes()
	}
	p.scorer = scorer{k: p.stock.Workload.TopLogprobs, vocabulary: maps.Clone(p.patched.vocabulary)}
	maps.Copy(p.scorer.vocabulary, p.stock.vocabulary)
}

func (s *source) keyByBytes() {
	keys, vocabulary := map[int32]int32{}, map[int32]string{}
	for id, text := range s.vocabulary {
		if keys[id] = id; id >= 0 {
			keys[id] = record.BytesID([]byte(text))
		}
		vocabulary[keys[id]] = text
	}
	unknown := record.BytesID(nil) // ambiguous, so it is never scored
	rekey := func(ids []int32) {
		for i, id := range ids {
			if key, known := keys[id]; known {
				ids[i] = key
			} else if id >= 0 {
				ids[i] = unknown
			}
		}
	}
	s.vocabulary, s.rekey = vocabulary, func(response *record.Response) {
		rekey(response.IDs)
		rekey(response.TopIDs)
	}
}

// patchedFollowsStock says that the patched capture's teacher-forced views saw this stock's tokens.
func (p *pair) patchedFollowsStock() bool { return p.patched.Schedule.Baseline == p.stock.ID }

func (p *pair) newTally() *tally { return &tally{prompts: len(p.requests.prompts)} }

func (p *pair) comparePhase(phase string) ([]*cellTally, error) {
	var cells []*cellTally
	var lowest responses
	levels := p.stock.Schedule.Levels
	for i, level := range levels {
		cell := &cellTally{pair: p, key: record.PassKey{Phase: phase, Level: level}, stockFaults: faultLog{}, patchedFaults: faultLog{}, untimedTexts: texts{}}
		firstRun, err := cell.compare()
		if err != nil {
			return nil, err
		}
		if i == 0 {
			lowest = firstRun
		} else {
			// Another batch size reorders sums as a harmless patch does, so it is noise at both levels.
			acrossLevels := p.newTally()
			acrossLevels.add(p.alignAll(lowest, firstRun), false)
			cell.addStockRepeat(acrossLevels)
			if i == 1 {
				cells[0].addStockRepeat(acrossLevels)
			}
		}
		cells = append(cells, cell)
	}

	gross := phaseGross{sightings: map[int]int{}}
	for _, cell := range cells {
		for _, view := range cell.views {
			for _, repeat := range view.stockRepeats {
				gross.stockWorstNats = max(gross.stockWorstNats, repeat.worstNats)
				if repeat.pairs > 0 && (gross.stockSustainedKL == nil || repeat.sustainedKL > *gross.stockSustainedKL) {
					gross.stockSustainedKL = &repeat.sustainedKL
				}
			}
			for _, prompts := range view.cross.gross {
				for prompt := range prompts {
					gross.sightings[prompt]++
				}
			}
		}
	}
	for _, cell := range cells {
		cell.gross = gross
	}
	return cells, nil
}

func (p *pair) alignAll(first, second responses) []*alignment {
	alignments := make([]*alignment, len(first))
	for i := range first {
		if first[i] != nil && second[i] != nil {
			alignments[i] = p.scorer.align(p.requests.all[i], first[i], second[i], false)
		}
	}
	return alignments
}

// promptTokensError says that the servers tokenised a prompt differently, so they were not asked the same thing.
type promptTokensError struct {
	request        string
	stock, patched int
}

func (e *promptTokensError) Error() string {
	return fmt.Sprintf("request %q has %d prompt tokens on stock and %d on the patched server, so they did not see the same context; "+
		"check the tokenizer and chat template, or send token-id prompts", e.request, e.stock, e.patched)
}
