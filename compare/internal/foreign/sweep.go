package foreign

import (
	"cmp"

	"github.com/inferpair/inferpair/compare/result"
)

// A concurrency sweep has one burst of requests at each level.
type sweepFile struct {
	Model  string       `json:"model"`
	Levels []sweepLevel `json:"concurrency_sweep"`
}

type sweepLevel struct {
	Concurrency  count          `json:"concurrency"`
	OK           count          `json:"ok"`
	Errors       count          `json:"errors"`
	Wall         amount         `json:"total_wall_s"`
	MeanTTFT     amount         `json:"avg_ttft_s"`
	InputTokens  count          `json:"total_prompt_tokens"`
	OutputTokens count          `json:"total_completion_tokens"`
	Requests     []sweepRequest `json:"per_request"`
}

type sweepRequest struct {
	OK           *bool             `json:"ok"`
	Error        problem           `json:"error"`
	Wall         amount            `json:"wall_s"`
	TTFT         amount            `json:"ttft_s"`
	InputTokens  count             `json:"prompt_tokens"`
	OutputTokens count             `json:"completion_tokens"`
	Milestones   map[string]amount `json:"milestone_s"`
}

func readSweep(d *document) (*parsedFile, error) {
	var in sweepFile
	if err := d.decode(&in); err != nil {
		return nil, err
	}
	side := &fileSide{model: in.Model}
	side.note("Decode rates are recomputed as (N - 1) / (end - first token); the file's own divide N by that time, " +
		"so they are a little higher.")
	for _, stated := range in.Levels {
		level := &loadLevel{
			concurrency: stated.Concurrency.or(0), completed: stated.OK.value,
			Setting: result.Setting{
				Errors: stated.Errors.value, WallS: stated.Wall.value, InputTokens: stated.InputTokens.value,
				OutputTokens: stated.OutputTokens.value, TTFTS: summary{N: stated.OK, Mean: stated.MeanTTFT}.latency(1),
			},
		}
		var requests []timedRequest
		for _, request := range stated.Requests {
			requests = append(requests, request.timed())
		}
		if len(requests) > 0 {
			totals := *level
			level.setRequests(requests)
			// The totals also count requests that have no row.
			level.completed = cmp.Or(totals.completed, level.completed)
			level.Errors = new(max(stated.Errors.or(0), *level.Errors))
			level.InputTokens = cmp.Or(totals.InputTokens, level.InputTokens)
			level.OutputTokens = cmp.Or(totals.OutputTokens, level.OutputTokens)
		}
		side.levels = append(side.levels, level.derive())
	}
	return oneSide(side), nil
}

func (r sweepRequest) timed() timedRequest {
	if r.OK != nil && !*r.OK || r.Error != "" {
		return failedRequest(r.Error)
	}
	row := result.RequestRow{
		PromptTokens: r.InputTokens.value, OutputTokens: r.OutputTokens.value, E2ES: r.Wall.value, TTFTS: r.TTFT.value,
		TimeToTokenS: map[string]float64{},
	}
	for nth, at := range r.Milestones {
		if at.value != nil {
			row.TimeToTokenS[nth] = *at.value
		}
	}
	return timedRequest{row: row}
}
